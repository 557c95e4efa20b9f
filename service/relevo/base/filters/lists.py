"""Runs filtered queries, within a time limit."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from types import GenericAlias
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import asyncpg

from relevo.base.database import POOL_SIZE, WAIT_SECONDS, Connection, Database
from relevo.base.errors import Invalid, Unavailable
from relevo.base.filters.compiling import Parameters, where
from relevo.base.filters.fields import Fields
from relevo.base.paging import Page, PageRequest

T = TypeVar("T")

LIMIT_SECONDS = 10.0
AT_ONCE = POOL_SIZE // 2

_turns: WeakKeyDictionary[Database, asyncio.Semaphore] = WeakKeyDictionary()


@asynccontextmanager
async def _turn(db: Database) -> AsyncIterator[None]:
    """Slow searches must leave connections for robots' heartbeats."""
    turns = _turns.setdefault(db, asyncio.Semaphore(AT_ONCE))
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            await turns.acquire()
    except TimeoutError:
        raise Unavailable("busy", "Too many searches are running; try again shortly.") from None
    try:
        yield
    finally:
        turns.release()


@asynccontextmanager
async def limited(db: Database) -> AsyncIterator[Connection]:
    """A transaction on one snapshot, whose queries are planned for their values and cut off when they run long."""
    async with _turn(db), db.connection() as conn, conn.transaction(isolation="repeatable_read", readonly=True):
        await conn.execute(
            f"SET LOCAL statement_timeout = {int(LIMIT_SECONDS * 1000)}; SET LOCAL jit = off; "
            "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL max_parallel_workers_per_gather = 0"
        )
        try:
            yield conn
        except asyncpg.QueryCanceledError:
            raise Invalid(
                "filter_too_slow",
                f"The search was cut off after {LIMIT_SECONDS:g} seconds. Narrow `filter`, by a date or a status, say.",
                field="filter",
            ) from None


async def fetch_page(
    db: Database,
    page: PageRequest,
    fields: Fields,
    query: str,
    *arguments: object,
    order: Mapping[str, Any],
    to_entry: Callable[[asyncpg.Record], T],
    descending: bool = False,
) -> Page[T]:
    """One page of a query's rows.

    `fields` and `order` name the query's output columns. `order` gives the Python type of each column of the sort
    key, which must be unique and never null.
    """
    parameters = Parameters(arguments)
    condition = where(page.filter, fields, parameters)
    shape: Any = GenericAlias(tuple, tuple(order.values()))
    if after := page.after(shape):
        beyond = "<" if descending else ">"
        condition += f" AND ({', '.join(order)}) {beyond} ({', '.join(map(parameters.bind, after))})"
    sorting = ", ".join(f"{column} DESC" if descending else column for column in order)
    async with limited(db) as conn:
        rows = await conn.fetch(
            f"SELECT * FROM ({query}) AS listed WHERE {condition} ORDER BY {sorting} LIMIT {page.limit + 1}",
            *parameters,
        )
    found = page.page(rows, lambda row: [row[column] for column in order])
    return Page([to_entry(row) for row in found.items], found.next_cursor)
