"""Routes for reading one item and acting on it."""

from litestar import delete, get, patch, post
from litestar.params import FromPath, JSONBody
from msgspec import Raw

from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.items import reading
from relevo.items.changing import actions, editing
from relevo.items.changing.actions import RetryRequest, Settlement, StopRequest
from relevo.items.finding.chains import list_chain
from relevo.items.model import Item


@get("/items/{id:int}")
async def get_item(call: ApiCall, id: FromPath[int]) -> Item:
    return await reading.get_item(call.engine, call.caller, id)


@get("/items/{id:int}/chain")
async def get_chain(call: ApiCall, id: FromPath[int], page: Paging) -> Page[Item]:
    """The item and all its retries, oldest first."""
    return await list_chain(call.engine, call.caller, id, page)


@patch("/items/{id:int}")
async def edit_item(call: ApiCall, id: FromPath[int], data: JSONBody[dict[str, Raw]]) -> Item:
    """Edit `data`, `priority`, `defer_until`, `due_at` or `risk_at`, with a JSON Merge Patch.

    Send the item's `version` too, to get 409 if someone else has edited it since.
    """
    return await editing.patch_item(call.engine, call.caller, id, call.body)


@delete("/items/{id:int}")
async def delete_item(call: ApiCall, id: FromPath[int]) -> None:
    """Mark an item that is not in progress as deleted."""
    (await actions.delete_items(call.engine, call.caller, [id])).only()


@post("/items/{id:int}/retry")
async def retry_item(call: ApiCall, id: FromPath[int], data: JSONBody[RetryRequest | None] = None) -> Item:
    """Retry a failed or abandoned item, with corrected `data` if need be. Gives the new item."""
    return await actions.retry_item(call.engine, call.caller, id, data or RetryRequest())


@post("/items/{id:int}/stop", status_code=200)
async def stop_item(call: ApiCall, id: FromPath[int], data: JSONBody[StopRequest | None] = None) -> Item:
    """Ask the item's robot to stop. After `grace_seconds` the item fails without its word."""
    (await actions.stop_items(call.engine, call.caller, [id], data or StopRequest())).only()
    return await reading.read_item(call.engine, id)


@post("/items/{id:int}/settle", status_code=200)
async def settle_item(call: ApiCall, id: FromPath[int], data: JSONBody[Settlement]) -> Item:
    """Say that a failed or abandoned item was done by hand, or that an unknown outcome was not done."""
    (await actions.settle_items(call.engine, call.caller, [id], data)).only()
    return await reading.read_item(call.engine, id)


ROUTES = [get_item, get_chain, edit_item, delete_item, retry_item, stop_item, settle_item]
