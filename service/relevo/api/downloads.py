"""Routes that answer with a spreadsheet."""

from typing import Any

from litestar import Response, get
from litestar.params import FromPath, FromQuery

from relevo.api.door import ApiCall
from relevo.items.model import Status
from relevo.uploads.exports import export_items
from relevo.uploads.model import FileFormat
from relevo.uploads.results import batch_results
from relevo.uploads.template import queue_template
from relevo.web.files import as_attachment

Format = FromQuery[FileFormat]


@get("/batches/{batch_id:int}/results", media_type="text/csv")
async def download_results(call: ApiCall, batch_id: FromPath[int], format: Format = "csv") -> Response[Any]:
    """Every row that was sent, in its order, with what became of it."""
    return as_attachment(await batch_results(call.engine, call.caller, batch_id, format))


@get("/queues/{name:str}/template", media_type="text/csv")
async def download_template(call: ApiCall, name: FromPath[str], format: Format = "csv") -> Response[Any]:
    """An empty table with the columns that the queue's schema asks for."""
    return as_attachment(await queue_template(call.engine, call.caller, name, format))


@get("/items/export", media_type="text/csv")
async def download_items(
    call: ApiCall,
    queue: FromQuery[str | None] = None,
    filter: FromQuery[str | None] = None,
    status: FromQuery[Status | None] = None,
    format: Format = "csv",
) -> Response[Any]:
    """The items that match, oldest first: of one queue, or of all that the caller may view."""
    return as_attachment(await export_items(call.engine, call.caller, queue, filter, status, format))


ROUTES = [download_results, download_template, download_items]
