"""An engine whose every query runs in one transaction, so that ordinary capabilities commit together or not at all."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from typing import Any

from relevo.base.config_cache import ConfigCache
from relevo.base.database import Connection, Database
from relevo.items.engine import Engine


class _Nested:
    """A connection whose transactions are savepoints, which cannot have an isolation level of their own."""

    def __init__(self, conn: Connection) -> None:
        self._conn = conn

    def __getattr__(self, name: str) -> Any:
        return getattr(self._conn, name)

    def transaction(self, isolation: str | None = None, readonly: bool = False) -> Any:
        return self._reading() if readonly else self._conn.transaction()

    @asynccontextmanager
    async def _reading(self) -> AsyncIterator[None]:
        """Rolled back, so that its time limit and other local settings end with it."""
        savepoint = self._conn.transaction()
        await savepoint.start()
        try:
            yield
        finally:
            await savepoint.rollback()


class _OneConnection(Database):
    def __init__(self, url: str, conn: Connection) -> None:
        self.url = url
        self._conn = _Nested(conn)

    def connection(self) -> Any:
        return nullcontext(self._conn)


class _OwnCache(ConfigCache):
    async def refresh(self) -> int:
        """Only this transaction changes what it sees, so it need not ask."""
        self._entries = {}
        return self.version


@asynccontextmanager
async def in_one_transaction(engine: Engine) -> AsyncIterator[Engine]:
    """It has a cache of its own, so other requests never see what is not yet committed."""
    async with engine.db.transaction() as conn:
        db = _OneConnection(engine.db.url, conn)
        yield replace(engine, db=db, cache=_OwnCache(db))
