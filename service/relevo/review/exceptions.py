"""Failed and abandoned items, grouped by cause so that each cause is dealt with once."""

from dataclasses import replace
from datetime import datetime

import asyncpg
from msgspec import Struct

from relevo.access.callers import Caller
from relevo.base.fields import Id
from relevo.base.filters import limited, quoted
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.finding.listing import open_search
from relevo.items.finding.search import prepare_query
from relevo.items.model import ErrorKind, Item
from relevo.items.reading import read_items
from relevo.review.reviewing import OPEN_EXCEPTIONS

_COLUMNS = "s.queue_id, s.item_id, s.finished_at, s.error_kind, s.error_code, s.cause, s.outcome_unknown"
_GROUPS = """
    SELECT queue_id, error_kind, error_code, encode(cause, 'hex') AS cause, outcome_unknown, count(*) AS count,
        min(finished_at) AS first_at, max(finished_at) AS last_at, max(item_id) AS item_id
    FROM ({matches}) AS matches GROUP BY queue_id, error_kind, error_code, matches.cause, outcome_unknown
    HAVING {beyond} ORDER BY count(*) DESC, max(item_id) DESC LIMIT {limit}
"""


class ExceptionGroup(Struct):
    """Items whose errors share a kind, a code and a reason, but for the numbers in it."""

    queue: str
    count: int
    kind: ErrorKind | None
    code: str | None
    reason: str  # That of the newest item.
    outcome_unknown: bool
    first_at: datetime
    last_at: datetime
    item_id: int  # The newest.
    filter: str  # Selects these items, in a list or a bulk action.


async def list_exceptions(
    store: Store, caller: Caller, queue_name: str | None, page: PageRequest
) -> Page[ExceptionGroup]:
    """The largest group first. The page's filter chooses among items, and verified ones are left out."""
    search = await open_search(store, caller, queue_name, page.filter)
    async with limited(store.db) as conn:
        query = await prepare_query(conn, replace(search, filters=[*search.filters, OPEN_EXCEPTIONS]))
        beyond = "true"
        if after := page.after(tuple[Id, Id]):
            beyond = f"(count(*), max(item_id)) < ({', '.join(map(query.parameters.bind, after))})"
        sql = _GROUPS.format(matches=query.select(_COLUMNS), beyond=beyond, limit=page.limit + 1)
        rows = page.page(await conn.fetch(sql, *query.parameters), lambda row: (row["count"], row["item_id"]))
        newest = {item.id: item for item in await read_items(store, conn, [row["item_id"] for row in rows.items])}
    groups = [_group(row, newest[row["item_id"]], page.filter) for row in rows.items if row["item_id"] in newest]
    return Page(groups, rows.next_cursor)


def _group(row: asyncpg.Record, newest: Item, narrowed_by: str | None) -> ExceptionGroup:
    conditions = [
        OPEN_EXCEPTIONS,
        f"queue_id eq {row['queue_id']}",
        "outcome_unknown" if row["outcome_unknown"] else "not outcome_unknown",
    ]
    for name, value in ("kind", row["error_kind"]), ("code", row["error_code"]), ("cause", row["cause"]):
        conditions.append(f"error/{name} eq {'null' if value is None else quoted(value)}")
    if narrowed_by and not narrowed_by.isspace():
        conditions.append(f"({narrowed_by})")
    return ExceptionGroup(
        queue=newest.queue,
        count=row["count"],
        kind=row["error_kind"],
        code=row["error_code"],
        reason=newest.error.reason if newest.error else "",
        outcome_unknown=row["outcome_unknown"],
        first_at=row["first_at"],
        last_at=row["last_at"],
        item_id=newest.id,
        filter=" and ".join(conditions),
    )
