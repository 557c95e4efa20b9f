"""Routes that put a queue in several folders."""

from litestar import delete, get, post, put
from litestar.params import FromPath, JSONBody

from relevo.access.folders import Folder
from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.queues import links
from relevo.queues.links import Links, QueueFolders


@get("/queues/{name:str}/folders")
async def list_queue_folders(call: ApiCall, name: FromPath[str], page: Paging) -> Page[Folder]:
    """The queue's folders that the caller sees."""
    return await links.list_queue_folders(call.engine, call.caller, name, page)


@put("/queues/{name:str}/folders", status_code=204)
async def set_queue_folders(call: ApiCall, name: FromPath[str], data: JSONBody[QueueFolders]) -> None:
    """Link and unlink in one step. Links in folders that the caller does not see stay."""
    await links.set_queue_folders(call.engine, call.caller, name, data)


@put("/queues/{name:str}/folders/{path:path}", status_code=204)
async def link_queue(call: ApiCall, name: FromPath[str], path: FromPath[str]) -> None:
    await links.link_queues(call.engine, call.caller, Links(folder=path, queues=[name]))


@delete("/queues/{name:str}/folders/{path:path}")
async def unlink_queue(call: ApiCall, name: FromPath[str], path: FromPath[str]) -> None:
    """Take the queue out of any folder but its last."""
    await links.unlink_queue(call.engine, call.caller, name, path)


@post("/links", status_code=204)
async def link_queues(call: ApiCall, data: JSONBody[Links]) -> None:
    """Link several queues into one folder: all of them or none."""
    await links.link_queues(call.engine, call.caller, data)


ROUTES = [list_queue_folders, set_queue_folders, link_queue, unlink_queue, link_queues]
