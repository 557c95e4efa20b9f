"""Lists, counts and streams the items that match a filter."""

from collections.abc import AsyncIterator
from typing import Literal

from msgspec import Struct

from relevo.access.callers import Caller
from relevo.base.fields import MAX_ID, Id, check_text
from relevo.base.filters import limited, quoted
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.finding.search import Search, find_ids, prepare_query
from relevo.items.model import Item, Status
from relevo.items.reading import read_items
from relevo.queues.catalog import open_queue, visible_queue_ids

Order = Literal["newest", "oldest"]

COUNT_LIMIT = 10_000
STREAM_PAGE = 500
STREAM_WINDOW = 100_000

_NEXT_ID = """
    SELECT min(next.id) FROM unnest($1::int[]) AS queue, LATERAL (
        SELECT id FROM items WHERE queue_id = ANY(ARRAY[queue]) AND id > $2 ORDER BY queue_id, id LIMIT 1
    ) AS next
"""


class Count(Struct):
    count: int
    exact: bool  # False when there are more than `count`.


async def open_search(
    store: Store,
    caller: Caller,
    queue_name: str | None,
    filter: str | None = None,
    status: Status | None = None,
    reference: str | None = None,
) -> Search:
    """A search of one queue, or with None of every queue whose items the caller may view."""
    if queue_name is None:
        queue_ids = await visible_queue_ids(store, caller, "items.view")
    else:
        queue_ids = [(await open_queue(store, caller, queue_name, "items.view")).id]
    check_text(reference, "reference")
    named = {"status": status, "reference": reference}
    return Search(
        queue_ids, [filter, *(f"{name} eq {quoted(text)}" for name, text in named.items() if text is not None)]
    )


async def list_items(
    store: Store,
    caller: Caller,
    queue_name: str | None,
    page: PageRequest,
    status: Status | None = None,
    reference: str | None = None,
    order: Order = "newest",
) -> Page[Item]:
    search = await open_search(store, caller, queue_name, page.filter, status, reference)
    return await page_of_items(store, search, page, order)


async def page_of_items(store: Store, search: Search, page: PageRequest, order: Order = "newest") -> Page[Item]:
    """`search` already holds the page's filter."""
    low, high = 0, MAX_ID
    if after := page.after(Id):
        low, high = (0, after - 1) if order == "newest" else (min(after + 1, MAX_ID), MAX_ID)
    async with limited(store.db) as conn:
        query = await prepare_query(conn, search, low, high)
        ids = page.page(await find_ids(conn, query, page.limit + 1, newest_first=order == "newest"), lambda id: id)
        return Page(await read_items(store, conn, ids.items), ids.next_cursor)


async def count_items(store: Store, search: Search, at_most: int = COUNT_LIMIT) -> Count:
    async with limited(store.db) as conn:
        query = await prepare_query(conn, search)
        found = await conn.fetchval(
            f"SELECT count(*) FROM ({query.select('1')} LIMIT {query.parameters.bind(at_most + 1)}) AS counted",
            *query.parameters,
        )
    return Count(min(found, at_most), found <= at_most)


async def stream_items(store: Store, search: Search) -> AsyncIterator[list[Item]]:
    """Every match that existed at the start, oldest first, in pages. No connection is held between pages.

    Each query reads a bounded window of ids, so a filter that is too slow for a list still gets through. The window
    follows how dense the matches are, since a planner with stale statistics reads all of it for each page.
    """
    last: int = await store.db.fetchval("SELECT coalesce(max(id), 0) FROM items")
    done, window = 0, 2 * STREAM_PAGE
    while True:
        async with limited(store.db) as conn:
            low = await conn.fetchval(_NEXT_ID, search.queue_ids, done) or last + 1
            high = min(low + min(window, STREAM_WINDOW), last)
            ids = await find_ids(conn, await prepare_query(conn, search, low, high), STREAM_PAGE, newest_first=False)
            items = await read_items(store, conn, ids)
        if items:
            yield items
        done = ids[-1] if len(ids) == STREAM_PAGE else high
        window = 2 * (done - low + 1)
        if done == last:
            return
