"""Routes for batches."""

from litestar import Response, get, post
from litestar.params import FromPath, JSONBody

from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.items.adding import bulk
from relevo.items.adding.bulk import MAX_BULK_BYTES, BatchReport, BulkAdd
from relevo.uploads import batches
from relevo.uploads.batches import Batch


@post(
    "/queues/{name:str}/items/bulk", status_code=200, request_max_body_size=MAX_BULK_BYTES, check_body=bulk.check_body
)
async def add_bulk(call: ApiCall, name: FromPath[str], data: JSONBody[BulkAdd]) -> Response[BatchReport]:
    """Add up to 100,000 items as one batch. The report comes with 422 when bad rows meant that nothing was stored."""
    report = await bulk.add_bulk(call.engine, call.caller, name, data, call.request_key())
    return Response(report, status_code=422 if report.refused else 200)


@get("/queues/{name:str}/batches")
async def list_batches(call: ApiCall, page: Paging, name: FromPath[str]) -> Page[Batch]:
    """A queue's uploads and bulk adds, newest first."""
    return await batches.list_batches(call.engine, call.caller, name, page)


@get("/batches/{batch_id:int}")
async def get_batch(call: ApiCall, batch_id: FromPath[int]) -> Batch:
    """A batch, with its chains counted by the status of their last item."""
    return await batches.get_batch(call.engine, call.caller, batch_id)


@post("/batches/{batch_id:int}/cancel", status_code=200)
async def cancel_batch(call: ApiCall, batch_id: FromPath[int]) -> Batch:
    """Delete the items of a batch that still wait. Those in progress go on."""
    return await batches.cancel_batch(call.engine, call.caller, batch_id)


ROUTES = [add_bulk, list_batches, get_batch, cancel_batch]
