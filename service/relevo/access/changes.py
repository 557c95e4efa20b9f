"""Changes to configuration take turns, across all servers, so a rule that one has checked holds until it commits."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from relevo.base.database import Connection
from relevo.base.store import Store


@asynccontextmanager
async def changing(store: Store) -> AsyncIterator[Connection]:
    async with store.db.transaction() as conn:
        await conn.execute("SELECT FROM config_version FOR UPDATE")
        yield conn
    await store.cache.refresh()
