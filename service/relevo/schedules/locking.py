"""The transaction in which schedules and their slots change."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime

from relevo.base.database import Connection
from relevo.items.engine import Engine


@asynccontextmanager
async def lock_schedules(engine: Engine) -> AsyncIterator[tuple[Connection, datetime]]:
    """One at a time, over all servers. Gives the database's time once the lock is held."""
    async with engine.db.transaction() as conn:
        yield conn, await conn.fetchval("SELECT clock_timestamp() FROM lock_schedules()")
    engine.wakeups.changed()
