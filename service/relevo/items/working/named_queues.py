"""The queues that a claim names. A robot names the same ones each time, so they are opened once."""

from typing import NamedTuple

from relevo.access.callers import Caller
from relevo.base.store import Store
from relevo.queues.catalog import OpenQueue, open_queue

MAX_REMEMBERED = 500


class NamedQueues(NamedTuple):
    by_id: dict[int, OpenQueue]
    ids: tuple[int, ...]
    running_ids: tuple[int, ...]


async def named_queues(store: Store, caller: Caller, names: list[str]) -> NamedQueues:
    remembered = await store.cache.get("named queues", _none_yet)
    key = (caller.account_id, caller.config_version, *names)
    if not (found := remembered.get(key)):
        by_id = {queue.id: queue for queue in [await open_queue(store, caller, name, "work") for name in names]}
        running = [queue.id for queue in by_id.values() if not queue.settings.paused]
        if len(remembered) >= MAX_REMEMBERED:
            remembered.clear()
        found = remembered[key] = NamedQueues(by_id, tuple(by_id), tuple(sorted(running)))
    return found


async def _none_yet() -> dict[tuple[object, ...], NamedQueues]:
    return {}
