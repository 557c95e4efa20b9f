"""What a caller may watch, and the snapshot that figures are read in."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from relevo.access.callers import Caller
from relevo.base.database import Connection
from relevo.base.store import Store
from relevo.queues.catalog import OpenQueue, open_queue, visible_queue_ids
from relevo.schedules.catalog import OpenSchedule, open_schedule


async def watched_queue(store: Store, caller: Caller, name: str) -> OpenQueue:
    queue = await open_queue(store, caller, name, "queues.view")
    queue.require(caller, "monitoring.view")
    return queue


async def watched_queue_ids(store: Store, caller: Caller) -> list[int]:
    seen = set(await visible_queue_ids(store, caller, "queues.view"))
    return list(seen.intersection(await visible_queue_ids(store, caller, "monitoring.view")))


async def watched_schedule(store: Store, caller: Caller, name: str) -> OpenSchedule:
    schedule = await open_schedule(store, caller, name, "schedules.view")
    schedule.require(caller, "monitoring.view")
    return schedule


def schedule_folder_ids(caller: Caller) -> list[int]:
    """The folders whose schedules the caller may watch."""
    return list(set(caller.folders_with("schedules.view")).intersection(caller.folders_with("monitoring.view")))


@asynccontextmanager
async def snapshot(store: Store) -> AsyncIterator[Connection]:
    """Several reads that agree with each other, while items move on."""
    async with store.db.transaction() as conn:
        await conn.execute(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; "
            "SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_custom_plan"
        )
        yield conn
