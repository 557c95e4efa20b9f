"""What the pages about items offer to whom. The floors below still check every request."""

from relevo.access.callers import Permission
from relevo.console.door import Visit
from relevo.queues.catalog import OpenQueue, queue_by_id, visible_queue_ids


def rights_in(visit: Visit, queue: OpenQueue) -> set[str]:
    """Which of `view`, `create`, `edit` and `delete` the visitor may do to this queue's items."""
    held = {permission for folder_id in queue.folders for permission in visit.caller.permissions.get(folder_id, ())}
    return {permission.removeprefix("items.") for permission in held if permission.startswith("items.")}


async def queues_with(visit: Visit, permission: Permission) -> dict[str, OpenQueue]:
    """By name, in order."""
    ids = await visible_queue_ids(visit.engine, visit.caller, permission)
    queues = [queue for queue_id in ids if (queue := await queue_by_id(visit.engine, queue_id))]
    return {queue.name: queue for queue in sorted(queues, key=lambda queue: queue.name.casefold())}
