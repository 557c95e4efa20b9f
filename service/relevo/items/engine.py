"""The running engine: the store, plus what one server keeps in order to be fast. None of it outlives a restart."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from relevo.base.config_cache import ConfigCache
from relevo.base.database import open_database
from relevo.base.group_commit import GroupCommit
from relevo.base.keys import unlock_service_key
from relevo.base.settings import Settings
from relevo.base.store import Store
from relevo.items.flushes import Add, Added, Exchange, Exchanged, flush_adds, flush_exchanges
from relevo.items.wakeups import Wakeups


@dataclass
class Engine(Store):
    adds: GroupCommit[Add, Added | tuple[()]]
    exchanges: GroupCommit[Exchange, Exchanged]
    wakeups: Wakeups
    sightings: set[tuple[int, tuple[int, ...]]] = field(default_factory=set)  # Accounts and the queues they asked of.


@asynccontextmanager
async def open_engine(settings: Settings) -> AsyncIterator[Engine]:
    """On a database that has been migrated."""
    url = settings.database_url
    assert url
    async with open_database(url) as db:
        cache = ConfigCache(db)
        await cache.refresh()
        yield Engine(
            settings=settings,
            db=db,
            cipher=await unlock_service_key(db, settings),
            cache=cache,
            adds=GroupCommit(flush_adds, db),
            exchanges=GroupCommit(flush_exchanges, db),
            wakeups=Wakeups(db),
        )
