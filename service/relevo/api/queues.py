"""Routes for queues."""

from typing import Any

from litestar import delete, get, patch, post
from litestar.params import FromPath, FromQuery, JSONBody

from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.queues import links, listing, manage
from relevo.queues.definition import Queue, QueueDraft


@post("/queues")
async def create_queue(call: ApiCall, data: JSONBody[QueueDraft]) -> Queue:
    """Create a queue. Only `name` is required."""
    return await manage.create_queue(call.engine, call.caller, data)


@get("/queues")
async def list_queues(
    call: ApiCall,
    page: Paging,
    folder: FromQuery[str | None] = None,
    label: FromQuery[list[str] | None] = None,
    property: FromQuery[list[str] | None] = None,
) -> Page[Queue]:
    """The queues in the caller's folders, by name. `label` and `property` (`key` or `key=value`) may be repeated."""
    return await listing.list_queues(call.engine, call.caller, page, folder, label or (), property or ())


@get("/queues/{name:str}")
async def get_queue(call: ApiCall, name: FromPath[str]) -> Queue:
    return await listing.get_queue(call.engine, call.caller, name)


@patch("/queues/{name:str}")
async def edit_queue(call: ApiCall, name: FromPath[str], data: JSONBody[dict[str, Any]]) -> Queue:
    """Edit, rename or pause a queue, with a JSON Merge Patch. A schema is replaced whole."""
    return await manage.patch_queue(call.engine, call.caller, name, call.body or b"{}")


@delete("/queues/{name:str}")
async def delete_queue(
    call: ApiCall, name: FromPath[str], force: FromQuery[bool] = False, folder: FromQuery[str | None] = None
) -> None:
    """Delete a queue and all its items. One with unfinished items needs `force`.

    With `folder`, a queue that is also in others is only unlinked there.
    """
    if folder is None:
        await manage.delete_queue(call.engine, call.caller, name, force)
    else:
        await links.delete_in_folder(call.engine, call.caller, name, folder, force)


ROUTES = [create_queue, list_queues, get_queue, edit_queue, delete_queue]
