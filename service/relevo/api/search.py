"""Routes for finding and counting items."""

from datetime import datetime
from typing import Annotated

from litestar import get
from litestar.params import FromPath, FromQuery, QueryParameter

from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.items.finding import counts, listing
from relevo.items.finding.counts import Counts, Minute
from relevo.items.finding.listing import Count, Order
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
    """A queue's items. `filter` can name any field, such as `status eq 'failed' and data/cost_centre eq '42'`."""
    return await listing.list_items(call.engine, call.caller, name, page, status, reference, order)


@get("/items")
async def search_items(
    call: ApiCall,
    page: Paging,
    status: FromQuery[Status | None] = None,
    reference: FromQuery[str | None] = None,
    order: FromQuery[Order] = "newest",
) -> Page[Item]:
    """The items of every queue that the caller may view."""
    return await listing.list_items(call.engine, call.caller, None, page, status, reference, order)


@get("/items/count")
async def count_items(
    call: ApiCall, queue: FromQuery[str | None] = None, filter: FromQuery[str | None] = None
) -> Count:
    """How many items match, up to 10,000."""
    return await listing.count_items(call.engine, await listing.open_search(call.engine, call.caller, queue, filter))


@get("/counts")
async def list_counts(call: ApiCall, page: Paging) -> Page[Counts]:
    """Exact counts by status, for each queue."""
    return await counts.list_counts(call.engine, call.caller, page)


@get("/queues/{name:str}/counts")
async def get_counts(call: ApiCall, name: FromPath[str]) -> Counts:
    """Exact counts by status."""
    return await counts.queue_counts(call.engine, call.caller, name)


@get("/queues/{name:str}/counts/minutes")
async def get_minute_counts(
    call: ApiCall,
    page: Paging,
    name: FromPath[str],
    since: Annotated[datetime | None, QueryParameter(name="from")] = None,
    until: Annotated[datetime | None, QueryParameter(name="to")] = None,
) -> Page[Minute]:
    """What happened in each minute; by default, of the last hour."""
    return await counts.minute_counts(call.engine, call.caller, name, page, since, until)


ROUTES = [list_items, search_items, count_items, list_counts, get_counts, get_minute_counts]
