"""Exact counts of items, from the feed's roll-ups. They cost the same however many items there are."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import get_args

from msgspec import Struct, field

from relevo.access.callers import Caller
from relevo.base.database import Connection, Database
from relevo.base.errors import invalid_field
from relevo.base.fields import in_utc, name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.model import Status
from relevo.queues.catalog import open_queue, visible_queue_ids

DEFAULT_PERIOD = timedelta(hours=1)


class Counts(Struct):
    """The items that a queue holds now. Each retry is an item."""

    queue: str
    new: int = 0
    in_progress: int = 0
    successful: int = 0
    failed: int = 0
    abandoned: int = 0
    retried: int = 0
    deleted: int = 0
    total: int = 0
    removed: dict[str, int] = field(default_factory=dict)  # By retention, by status; not part of the above.


class Minute(Struct):
    """What happened in one minute. From `successful` on, these are the items that took on that status."""

    minute: datetime
    added: int
    claimed: int
    postponed: int
    application_errors: int
    business_errors: int
    successful: int
    failed: int
    abandoned: int
    retried: int
    deleted: int
    work_seconds: float


_COUNTS = """
    SELECT q.id, q.name, q.name_key,
        ARRAY(SELECT (status::text, n) FROM item_counts WHERE queue_id = q.id AND batch_id = 0) AS held,
        ARRAY(SELECT (status::text, n) FROM removed_counts WHERE queue_id = q.id) AS removed
    FROM queues q WHERE q.id = ANY($1) AND q.deleted_at IS NULL
"""
_CHANGES = {
    "added": "was IS NULL",
    "claimed": "became = 'in_progress'",
    "postponed": "was = 'in_progress' AND became = 'new'",
    "application_errors": "error_kind = 'application'",
    "business_errors": "error_kind = 'business'",
} | {status: f"became = '{status}'" for status in get_args(Status)[2:]}
_MINUTES = f"""
    SELECT minute, sum(seconds) AS work_seconds,
        {", ".join(f"coalesce(sum(n) FILTER (WHERE {test}), 0)::bigint AS {name}" for name, test in _CHANGES.items())}
    FROM minute_counts
    WHERE queue_id = $1 AND minute < coalesce($3::timestamptz, 'infinity')
        AND minute >= date_bin('1 minute', coalesce($2, coalesce($3, now()) - $4::interval), 'epoch')
    GROUP BY minute
"""
_MINUTE_FIELDS = {name: Field(name, "instant" if name == "minute" else "number") for name in Minute.__struct_fields__}


def _to_counts(name: str, held: list[tuple[str, int]], removed: list[tuple[str, int]]) -> Counts:
    return Counts(name, **dict(held), total=sum(n for _, n in held), removed=dict(removed))


async def read_counts(source: Database | Connection, queue_ids: Sequence[int]) -> dict[int, Counts]:
    """By queue id, with no permission check."""
    rows = await source.fetch(_COUNTS, queue_ids)
    return {row["id"]: _to_counts(row["name"], row["held"], row["removed"]) for row in rows}


async def queue_counts(store: Store, caller: Caller, queue_name: str) -> Counts:
    queue = await open_queue(store, caller, queue_name, "queues.view")
    return (await read_counts(store.db, [queue.id])).get(queue.id, Counts(queue.name))


async def list_counts(store: Store, caller: Caller, page: PageRequest) -> Page[Counts]:
    return await fetch_page(
        store.db,
        page,
        {"queue": Field("name_key", "text", fold=name_key)},
        _COUNTS,
        await visible_queue_ids(store, caller, "queues.view"),
        order={"name_key": str},
        to_entry=lambda row: _to_counts(row["name"], row["held"], row["removed"]),
    )


async def minute_counts(
    store: Store, caller: Caller, queue_name: str, page: PageRequest, since: datetime | None, until: datetime | None
) -> Page[Minute]:
    """Oldest first, leaving out minutes in which nothing happened."""
    queue = await open_queue(store, caller, queue_name, "queues.view")
    for name, instant in ("from", since), ("to", until):
        if instant and instant.tzinfo is None:
            raise invalid_field(name, "needs a time zone, as in 2027-03-04T09:00:00Z.")
    return await fetch_page(
        store.db,
        page,
        _MINUTE_FIELDS,
        _MINUTES,
        queue.id,
        in_utc(since, "from"),
        in_utc(until, "to"),
        DEFAULT_PERIOD,
        order={"minute": datetime},
        to_entry=lambda row: Minute(**row),
    )
