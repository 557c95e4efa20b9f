"""Routes for finding items."""

from litestar import get
from litestar.params import FromPath, FromQuery

from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.items import listing
from relevo.items.listing import Order
from relevo.items.model import Item, Status


@get("/queues/{name:str}/items")
async def list_items(
    call: ApiCall,
    page: Paging,
    name: FromPath[str],
    status: FromQuery[Status | None] = None,
    reference: FromQuery[str | None] = None,
    order: FromQuery[Order] = "newest",
) -> Page[Item]:
    return await listing.list_items(call.engine, call.caller, name, page, status, reference, order)


ROUTES = [list_items]
