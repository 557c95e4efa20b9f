"""Finds queues by folder and by id, for callers that work in one folder at a time."""

from relevo.access.callers import Caller, Permission
from relevo.access.folders import Folder
from relevo.base.errors import NotFound
from relevo.base.store import Store
from relevo.queues.catalog import OpenQueue, queue_by_id, visible_queue_ids

_MAX_QUEUE_ID = 2**31 - 1


def is_in(queue: OpenQueue, folder: Folder | None) -> bool:
    """No folder stands for any."""
    return folder is None or folder.id in queue.folders


async def queues_in(store: Store, caller: Caller, folder: Folder | None, permission: Permission) -> list[OpenQueue]:
    """Oldest first."""
    if folder:
        caller.require(permission, [folder.id], f"folder `{folder.path}`")
    ids = sorted(await visible_queue_ids(store, caller, permission))
    queues = [await queue_by_id(store, queue_id) for queue_id in ids]
    return [queue for queue in queues if queue and is_in(queue, folder) and caller.can(permission, queue.folders)]


async def open_queue_by_id(
    store: Store, caller: Caller, folder: Folder | None, queue_id: int, permission: Permission
) -> OpenQueue:
    queue = await queue_by_id(store, queue_id) if 0 < queue_id <= _MAX_QUEUE_ID else None
    if queue is None or not caller.sees(queue.folders) or not is_in(queue, folder):
        raise NotFound("queue_not_found", f"Queue {queue_id} does not exist.")
    queue.require(caller, permission)
    return queue
