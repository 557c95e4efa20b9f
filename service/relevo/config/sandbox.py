"""An engine whose every query runs in one transaction, so that ordinary capabilities commit together or not at all."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from typing import Any

from relevo.base.config_cache import ConfigCache
from relevo.base.database import Connection, Database
from relevo.items.engine import Engine


class _OneConnection(Database):
    """Transactions that are opened on it become savepoints."""

    def __init__(self, url: str, conn: Connection) -> None:
        self.url = url
        self._conn = conn

    def connection(self) -> Any:
        return nullcontext(self._conn)


@asynccontextmanager
async def in_one_transaction(engine: Engine) -> AsyncIterator[Engine]:
    """It has a cache of its own, so other requests never see what is not yet committed."""
    async with engine.db.transaction() as conn:
        db = _OneConnection(engine.db.url, conn)
        yield replace(engine, db=db, cache=ConfigCache(db))
