"""Checks a schedule that is being saved, and finds what it names."""

from dataclasses import dataclass

from msgspec.structs import asdict

from relevo.access.callers import Caller, Permission
from relevo.access.folders import Folder, find_folder
from relevo.base.database import Connection
from relevo.base.errors import invalid_field
from relevo.base.fields import check_fields, check_name, name_key
from relevo.base.store import Store
from relevo.items.drafts import checked_data
from relevo.queues.catalog import OpenQueue, open_queue
from relevo.schedules.definition import ScheduleDraft

_STARTS = ("timing", "after", "backlog")
_FOLLOWS = """
    WITH RECURSIVE earlier (id) AS (SELECT $1::int UNION SELECT predecessor_id FROM schedules JOIN earlier USING (id))
    SELECT EXISTS (SELECT FROM earlier WHERE id = $2)
"""


@dataclass(frozen=True)
class Home:
    folder: Folder
    queue: OpenQueue
    watched_queue_id: int | None
    data: bytes


async def checked_home(store: Store, caller: Caller, draft: ScheduleDraft, permission: Permission) -> Home:
    _check_fields(draft)
    folder = await find_folder(store, caller, draft.folder, permission)
    caller.require("items.create", [folder.id], f"folder `{folder.path}`")

    async def queue_here(name: str, field: str) -> OpenQueue:
        queue = await open_queue(store, caller, name, "items.create")
        if folder.id not in queue.folders:
            raise invalid_field(field, f"must be in the schedule's folder; link `{queue.name}` to `{folder.path}`.")
        return queue

    queue = await queue_here(draft.queue, "queue")
    watched = await queue_here(draft.backlog.queue, "backlog.queue") if draft.backlog else None
    if watched and watched.id == queue.id:
        raise invalid_field("backlog.queue", "must differ from `queue`, or the runs would count as their own backlog.")
    return Home(folder, queue, watched.id if watched else None, checked_data(queue, draft.data))


def _check_fields(draft: ScheduleDraft) -> None:
    check_name(draft.name)
    if name_key(draft.name) == "preview":
        raise invalid_field("name", "may not be `preview`, which is a route; choose another.")
    starts = [name for name in _STARTS if getattr(draft, name)]
    if len(starts) != 1:
        found = f"this has {' and '.join(f'`{name}`' for name in starts) or 'none'}"
        raise invalid_field("timing", f"or `after` or `backlog` starts a schedule: give exactly one; {found}.")
    check_fields(asdict(draft) | {"data": None})


async def find_predecessor(conn: Connection, name: str, folder: Folder, schedule_id: int | None) -> int:
    found: int | None = await conn.fetchval(
        "SELECT id FROM schedules WHERE name_key = $1 AND folder_id = $2", name_key(name), folder.id
    )
    if found is None:
        raise invalid_field("after.schedule", f"must name a schedule in `{folder.path}`, which has no `{name}`.")
    if await conn.fetchval(_FOLLOWS, found, schedule_id):
        raise invalid_field("after.schedule", f"would make a cycle: `{name}` is this schedule, or comes after it.")
    return found
