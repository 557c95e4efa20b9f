"""An item with the ids and notes around it, for a door that shows more than the item itself."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Raw, Struct, field

from relevo.base.database import Connection
from relevo.base.documents import decode
from relevo.base.errors import invalid_field
from relevo.base.fields import MAX_ID
from relevo.base.filters import Field, limited
from relevo.base.filters.slices import Slice, Sliced
from relevo.base.store import Store
from relevo.items.changing.locking import Matched
from relevo.items.events import EVENT
from relevo.items.finding.listing import count_items
from relevo.items.finding.search import Search, find_ids, prepare_query
from relevo.items.finding.search_fields import SEALED_FIELDS, names_of
from relevo.items.model import Item
from relevo.items.reading import STATE_JOINS, item_not_found, read_items
from relevo.items.tokenless.notes import NOTE
from relevo.queues.catalog import OpenQueue, queue_by_id

# Critical counts as high, and very low as low.
COARSE_PRIORITY = Field("least(greatest(i.priority, 1), 3)", "enum", {"high": 1, "normal": 2, "low": 3})

_AROUND = f"""
    SELECT i.id, i.queue_id, coalesce(l.account_id, r.account_id) AS robot_id, r.reviewer_id,
        (
            SELECT date_part('epoch', finished_at - started_at)::int FROM results
            WHERE (queue_id, item_id) = (i.queue_id, i.predecessor_id)
        ) AS previous_seconds,
        ARRAY(
            SELECT detail FROM item_events WHERE (queue_id, item_id, kind) = (i.queue_id, i.id, '{NOTE}') ORDER BY id
        ) AS notes
    FROM items i {STATE_JOINS} WHERE i.id = ANY($1)
"""


class Dossier(Struct, gc=False):
    item: Item
    queue: OpenQueue
    robot_id: int | None = None
    reviewer_id: int | None = None
    previous_seconds: int = 0  # How long the attempt before it took.
    notes: dict[str, Any] = field(default_factory=dict)  # The latest of each.


async def read_dossiers(store: Store, conn: Connection, ids: list[int]) -> list[Dossier]:
    """In the order of `ids`, leaving out those that are gone. With no permission check."""
    around = {row["id"]: row for row in await conn.fetch(_AROUND, ids)}
    dossiers = []
    for item in await read_items(store, conn, list(filter(around.__contains__, ids))):
        row = around[item.id]
        if queue := await queue_by_id(store, row["queue_id"], conn):
            dossier = Dossier(item, queue, row["robot_id"], row["reviewer_id"], row["previous_seconds"] or 0)
            for note in row["notes"]:
                # Only the texts: a user's document may hold a number that Python cannot.
                said = decode(queue.cipher.open(note, item.key.bytes, EVENT), dict[str, Raw])
                dossier.notes |= {name: decode(text, str) for name, text in said.items() if bytes(text)[:1] == b'"'}
            dossiers.append(dossier)
    return dossiers


async def read_dossier(store: Store, item_id: int) -> Dossier:
    async with store.db.connection() as conn:
        dossiers = await read_dossiers(store, conn, [item_id])
    if not dossiers:
        raise item_not_found(item_id)
    return dossiers[0]


async def slice_dossiers(store: Store, search: Search, wanted: Slice) -> Sliced[Dossier]:
    """Oldest first, unless another order is wanted. `search` already holds the slice's filter."""
    sort, newest_first = wanted.sort(search.fields), False
    if any(name in SEALED_FIELDS for name in names_of(frozenset(by for by, _ in sort))):
        raise invalid_field("$orderby", "cannot use text that a queue may encrypt; sort by another field.")
    if sort and names_of(frozenset([sort[0][0]])) <= ({"id", "created_at"} if len(sort) == 1 else {"id"}):
        sort, newest_first = [], sort[0][1]
    async with limited(store.db) as conn:
        query = await prepare_query(conn, search)
        ids = await find_ids(conn, query, wanted.top + 1, newest_first=newest_first, sort=sort, skip=wanted.skip)
        dossiers = await read_dossiers(store, conn, ids[: wanted.top])
    count = (await count_items(store, search, MAX_ID - 1)).count if wanted.counted else None
    return Sliced(dossiers, len(ids) > wanted.top, count)


def only_where(store: Store, ids: Sequence[int], holds: Callable[[Item], bool]) -> Matched:
    """Ids for an action that refuses an item unless `holds` is true of it once it is locked."""

    async def still_matching(conn: Connection, locked: list[int]) -> set[int]:
        return {item.id for item in await read_items(store, conn, locked) if holds(item)}

    return Matched(ids, still_matching)
