"""Routes for batches."""

from litestar import Response, post
from litestar.params import FromPath, JSONBody

from relevo.api.door import ApiCall
from relevo.items import bulk
from relevo.items.bulk import MAX_BULK_BYTES, BatchReport, BulkAdd


@post("/queues/{name:str}/items/bulk", status_code=200, request_max_body_size=MAX_BULK_BYTES)
async def add_bulk(call: ApiCall, name: FromPath[str], data: JSONBody[BulkAdd]) -> Response[BatchReport]:
    """Add up to 100,000 items as one batch. The report comes with 422 when bad rows meant that nothing was stored."""
    report = await bulk.add_bulk(call.engine, call.caller, name, data, call.request_key())
    return Response(report, status_code=422 if report.refused else 200)


ROUTES = [add_bulk]
