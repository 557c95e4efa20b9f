"""Routes for uploading a file."""

from typing import Any

from litestar import Request, Response, post
from litestar.params import FromPath, FromQuery

from relevo.api.door import ApiCall
from relevo.base.documents import convert, decode
from relevo.base.errors import Problem, invalid_field
from relevo.items.adding.batch_rows import Mode, OnDuplicate
from relevo.uploads.model import MAX_CSV_BYTES, DateOrder, DecimalMark, FileFormat, UploadOptions, UploadReport
from relevo.uploads.rejected import rejected_rows
from relevo.uploads.upload import upload
from relevo.web.files import MULTIPART_WRAPPING_BYTES, as_attachment, sent_file


@post("/queues/{name:str}/uploads", status_code=200, request_max_body_size=MAX_CSV_BYTES + MULTIPART_WRAPPING_BYTES)
async def upload_file(
    call: ApiCall,
    request: Request[Any, Any, Any],
    name: FromPath[str],
    mode: FromQuery[Mode] = "all_or_nothing",
    on_duplicate: FromQuery[OnDuplicate] = "reject",
    dry_run: FromQuery[bool] = False,
    filename: FromQuery[str | None] = None,
    delimiter: FromQuery[str | None] = None,
    encoding: FromQuery[str | None] = None,
    sheet: FromQuery[str | None] = None,
    header_row: FromQuery[int | None] = None,
    decimal: FromQuery[DecimalMark | None] = None,
    date_order: FromQuery[DateOrder | None] = None,
    timezone: FromQuery[str] = "UTC",
    columns: FromQuery[str] = "{}",
    rejected_as: FromQuery[FileFormat | None] = None,
) -> Response[UploadReport]:
    """Add a CSV file or a workbook as one batch. Send it as the body, or as a multipart form's only part.

    The report comes with 422 when bad rows meant that nothing was stored. With `rejected_as`, nothing is stored,
    and the reply is a file of all the rows that would be rejected.
    """
    sent_name, _, content = await sent_file(request)
    given = {
        "mode": mode,
        "on_duplicate": on_duplicate,
        "dry_run": dry_run,
        "filename": filename or sent_name,
        "delimiter": delimiter,
        "encoding": encoding,
        "sheet": sheet,
        "header_row": header_row,
        "decimal": decimal,
        "date_order": date_order,
        "timezone": timezone,
        "columns": _mapping(columns),
    }
    options = convert(given, UploadOptions)
    if rejected_as:
        return as_attachment(await rejected_rows(call.engine, call.caller, name, content, options, rejected_as))
    report = await upload(call.engine, call.caller, name, content, options, call.request_key)
    return Response(report, status_code=422 if report.refused else 200)


def _mapping(text: str) -> dict[str, str | None]:
    try:
        return decode(text, dict[str, str | None])
    except Problem:
        raise invalid_field("columns", 'must be a JSON object, such as {"Invoice no": "reference"}.') from None


ROUTES = [upload_file]
