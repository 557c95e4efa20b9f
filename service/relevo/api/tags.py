"""Routes for labels and properties. A key may hold a slash, so names travel in the query or the body."""

from litestar import delete, get, patch, post
from litestar.params import FromPath, FromQuery, JSONBody

from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.queues import tag_names, tags
from relevo.queues.definition import Queue
from relevo.queues.tag_names import Tag, TagEdit
from relevo.queues.tags import Property, TagChange, TagKind


@patch("/queues/{name:str}/tags")
async def tag_queue(call: ApiCall, name: FromPath[str], data: JSONBody[TagChange]) -> Queue:
    """Add, change or remove some tags, and leave the rest."""
    return await tags.tag_queue(call.engine, call.caller, name, data)


@get("/queues/{name:str}/properties")
async def list_properties(call: ApiCall, name: FromPath[str], page: Paging) -> Page[Property]:
    return await tags.list_properties(call.engine, call.caller, name, page)


@get("/tags")
async def list_tags(
    call: ApiCall, page: Paging, kind: FromQuery[TagKind | None] = None, prefix: FromQuery[str] = ""
) -> Page[Tag]:
    """The known labels and property keys. `prefix` ignores letter case."""
    return await tag_names.list_tags(call.engine, call.caller, page, kind, prefix)


@get("/tags/values")
async def list_values(call: ApiCall, page: Paging, key: FromQuery[str], prefix: FromQuery[str] = "") -> Page[str]:
    """The values that a property has on the caller's queues."""
    return await tag_names.list_values(call.engine, call.caller, page, key, prefix)


@post("/tags")
async def create_tag(call: ApiCall, data: JSONBody[Tag]) -> Tag:
    return await tag_names.create_tag(call.engine, call.caller, data)


@patch("/tags")
async def rename_tag(call: ApiCall, kind: FromQuery[TagKind], name: FromQuery[str], data: JSONBody[TagEdit]) -> Tag:
    """Rename a label or a property key on every queue."""
    return await tag_names.rename_tag(call.engine, call.caller, Tag(kind=kind, name=name), data)


@delete("/tags")
async def delete_tag(call: ApiCall, kind: FromQuery[TagKind], name: FromQuery[str]) -> None:
    """Remove a label or a property from every queue."""
    await tag_names.delete_tag(call.engine, call.caller, Tag(kind=kind, name=name))


ROUTES = [tag_queue, list_properties, list_tags, list_values, create_tag, rename_tag, delete_tag]
