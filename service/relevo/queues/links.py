"""A queue in several folders is one queue with one set of items."""

from typing import Annotated

import asyncpg
from msgspec import Meta

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.access.changes import changing
from relevo.access.folders import Folder, FolderPath, list_folders, read_folder
from relevo.base.database import Connection
from relevo.base.documents import Body
from relevo.base.errors import Conflict, Forbidden, NotFound
from relevo.base.fields import Name
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.queues.catalog import OpenQueue, open_queue, reopen_queue
from relevo.queues.manage import remove_queue

# A schedule reaches a queue only with permissions over its items, and those are checked.
_NOT_OVER_A_QUEUE = ("queues.create", "schedules.")


class Links(Body):
    folder: FolderPath
    queues: Annotated[list[Name], Meta(min_length=1, max_length=1_000)]


class QueueFolders(Body):
    folders: Annotated[list[FolderPath], Meta(max_length=1_000)]


async def list_queue_folders(store: Store, caller: Caller, name: str, page: PageRequest) -> Page[Folder]:
    """Those that the caller sees."""
    queue = await open_queue(store, caller, name, "queues.view")
    return await list_folders(store, caller, page, queue.folders)


async def link_queues(store: Store, caller: Caller, links: Links) -> None:
    """All of them or none. A link that is already there is left alone."""
    queues = [await open_queue(store, caller, name, "queues.view") for name in links.queues]
    async with changing(store) as conn:
        folder = await read_folder(conn, caller, links.folder, "queues.create")
        for queue in queues:
            await _link(conn, caller, await reopen_queue(store, conn, queue), folder)


async def set_queue_folders(store: Store, caller: Caller, name: str, wanted: QueueFolders) -> None:
    """Links in folders that the caller does not see stay."""
    queue = await open_queue(store, caller, name, "queues.view")
    async with changing(store) as conn:
        queue = await reopen_queue(store, conn, queue)
        folders = [await read_folder(conn, caller, path) for path in wanted.folders]
        by_id = {folder.id: folder for folder in folders}
        for folder in by_id.values():
            await _link(conn, caller, queue, folder)
        for folder_id, path in queue.folders.items():
            if folder_id not in by_id and caller.sees([folder_id]):
                await _unlink(conn, caller, queue, await _folder_of(conn, caller, queue, path))


async def unlink_queue(store: Store, caller: Caller, name: str, path: str) -> None:
    queue = await open_queue(store, caller, name, "queues.delete")
    async with changing(store) as conn:
        queue = await reopen_queue(store, conn, queue)
        await _unlink(conn, caller, queue, await _folder_of(conn, caller, queue, path))


async def delete_in_folder(store: Store, caller: Caller, name: str, path: str, force: bool) -> bool:
    """Unlinks the queue there or, if that is its last folder, deletes it. True when it was deleted."""
    queue = await open_queue(store, caller, name, "queues.delete")
    async with changing(store) as conn:
        queue = await reopen_queue(store, conn, queue)
        folder = await _folder_of(conn, caller, queue, path)
        is_last = len(queue.folders) == 1
        await (remove_queue(conn, caller, queue, force) if is_last else _unlink(conn, caller, queue, folder))
    return is_last


async def _link(conn: Connection, caller: Caller, queue: OpenQueue, folder: Folder) -> None:
    if folder.id in queue.folders:
        return
    caller.require("queues.create", [folder.id], f"folder `{folder.path}`")
    for permission in sorted(caller.permissions[folder.id]):
        if not (permission.startswith(_NOT_OVER_A_QUEUE) or caller.can(permission, queue.folders)):
            raise Forbidden(
                "link_would_grant",
                f"A link in `{folder.path}` would give {caller.name} `{permission}` on `{queue.name}`; "
                "ask someone who already has it.",
            )
    await conn.execute("INSERT INTO queue_links (queue_id, folder_id) VALUES ($1, $2)", queue.id, folder.id)
    await audit(conn, caller, "queue.link", queue.name, folder=folder.path)


async def _folder_of(conn: Connection, caller: Caller, queue: OpenQueue, path: str) -> Folder:
    """A folder that the caller may take the queue out of."""
    folder = await read_folder(conn, caller, path, "queues.delete")
    if folder.id not in queue.folders:
        raise NotFound("link_not_found", f"`{queue.name}` is not in `{folder.path}`.")
    return folder


async def _unlink(conn: Connection, caller: Caller, queue: OpenQueue, folder: Folder) -> None:
    if await conn.fetchval("SELECT count(*) FROM queue_links WHERE queue_id = $1", queue.id) == 1:
        raise Conflict(
            "last_folder", f"`{folder.path}` is the last folder of `{queue.name}`; delete the queue instead."
        )
    try:
        await conn.execute("DELETE FROM queue_links WHERE (queue_id, folder_id) = ($1, $2)", queue.id, folder.id)
    except asyncpg.ForeignKeyViolationError as error:
        table = error.as_dict()["table_name"]
        held = "the SLA of" if table == "queues" else f"{table.replace('_', ' ')} that use"
        raise Conflict("link_in_use", f"`{folder.path}` holds {held} `{queue.name}`; change that first.") from None
    await audit(conn, caller, "queue.unlink", queue.name, folder=folder.path)
