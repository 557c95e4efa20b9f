"""Connections to PostgreSQL, and what its failures mean to a caller."""

import errno
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import asyncpg

from relevo.base.errors import Invalid, Problem, Unavailable
from relevo.base.link import SERVER, Link

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.pool.PoolConnectionProxy[asyncpg.Record] | asyncpg.Connection[asyncpg.Record]
    Pool: TypeAlias = asyncpg.Pool[asyncpg.Record]
else:
    Connection, Pool = asyncpg.Connection, asyncpg.Pool

POOL_SIZE = 10
WAIT_SECONDS = 10

_UNREACHABLE = (
    OSError,
    asyncpg.InsufficientResourcesError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)


class Database:
    """A pool whose waits are bounded. JSON columns travel as text."""

    def __init__(self, link: Link, pool: Pool) -> None:
        self.link = link
        self.url = link.url
        self._pool = pool

    def connection(self) -> "asyncpg.pool.PoolAcquireContext[asyncpg.Record]":
        return self._pool.acquire(timeout=WAIT_SECONDS)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        async with self.connection() as conn, conn.transaction():
            yield conn

    async def execute(self, query: str, *args: object) -> str:
        async with self.connection() as conn:
            return await conn.execute(query, *args)

    async def fetch(self, query: str, *args: object) -> list[asyncpg.Record]:
        async with self.connection() as conn:
            return await conn.fetch(query, *args)

    async def fetchrow(self, query: str, *args: object) -> asyncpg.Record | None:
        async with self.connection() as conn:
            return await conn.fetchrow(query, *args)

    async def fetchval(self, query: str, *args: object) -> Any:
        async with self.connection() as conn:
            return await conn.fetchval(query, *args)


@asynccontextmanager
async def open_database(url: str, size: int = POOL_SIZE, purpose: str = SERVER) -> AsyncIterator[Database]:
    link = Link(url, purpose)
    pool = await asyncpg.create_pool(connect=link.connect, min_size=0, max_size=size, reset=_keep_session)
    try:
        yield Database(link, pool)
    finally:
        pool.terminate()
        link.drop_connections()


async def _keep_session(conn: object) -> None:
    """Nothing here outlives a transaction, so the pool's reset query would be a wasted round trip."""


def ends_session(error: BaseException) -> bool:
    """After such an error, nobody knows whether the statement was committed."""
    return getattr(error, "severity_en", None) in ("FATAL", "PANIC") or isinstance(
        error, asyncpg.PostgresConnectionError | asyncpg.OperatorInterventionError
    )


def database_problem(error: BaseException) -> Problem | None:
    """The refusal that stands for a database failure, or None when the failure is a bug."""
    if isinstance(error, asyncpg.CharacterNotInRepertoireError | asyncpg.UntranslatableCharacterError):
        return Invalid("invalid_text", "Text may not hold a NUL character; remove it.")
    if isinstance(error, asyncpg.DataError | asyncpg.ProgramLimitExceededError):
        return Invalid("invalid_value", "A number, date or text is outside the range that can be stored.")
    if isinstance(error, asyncpg.DiskFullError):
        return Unavailable("disk_full", "The database's disk is full. Nothing was changed; free some space.")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Unavailable("disk_full", "The server's disk is full. Nothing was changed; free some space.")
    if isinstance(error, asyncpg.LockNotAvailableError | asyncpg.TransactionRollbackError):
        return Unavailable("busy", "Another change to the same data is under way. Nothing was changed; try again.")
    if isinstance(error, _UNREACHABLE) or ends_session(error):
        return Unavailable("database_unavailable", "The database is not answering; try again shortly.")
    return None
