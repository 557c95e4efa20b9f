"""All of a queue's properties, for one that has more than its settings form shows."""

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery

from relevo.base.documents import convert
from relevo.base.filters import quoted
from relevo.console.choices import queue_rights
from relevo.console.door import SignedIn, done
from relevo.queues.listing import get_queue
from relevo.queues.tags import TagChange, list_properties, tag_queue


@get("/queues/{name:str}/properties")
async def properties_page(visit: SignedIn, name: FromPath[str], key: FromQuery[str] = "") -> Response[str]:
    page = await list_properties(
        visit.engine, visit.caller, name, visit.paging(key and f"startswith(key, {quoted(key)})")
    )
    queue = await get_queue(visit.engine, visit.caller, name)
    return visit.page("queues/properties.html", queue=queue, page=page, may=await queue_rights(visit, name))


@post("/queues/{name:str}/properties/remove")
async def remove_property(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    change = convert({"properties": {str((await visit.form()).get("key", "")): None}}, TagChange)
    await tag_queue(visit.engine, visit.caller, name, change)
    return done("The property is removed.")


ROUTES = [properties_page, remove_property]
