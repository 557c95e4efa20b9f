"""Routes for what is kept beside an item: its timeline, logs, steps and attachments."""

from typing import Any

from litestar import Request, delete, get, post
from litestar.params import FromPath, FromQuery
from litestar.response import Stream

from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.items.working.heartbeats import Step
from relevo.review import attaching, attachments, logs, timeline
from relevo.review.attaching import MAX_ATTACHMENT_BYTES
from relevo.review.attachments import Attachment, Kind, Label
from relevo.review.logs import LogEntry
from relevo.review.timeline import TimelineEntry
from relevo.web.attachment_responses import attachment_response
from relevo.web.calls import header


@get("/items/{id:int}/timeline")
async def get_timeline(call: ApiCall, page: Paging, id: FromPath[int]) -> Page[TimelineEntry]:
    """What happened to the item's chain, oldest first."""
    return await timeline.read_timeline(call.engine, call.caller, id, page)


@get("/items/{id:int}/logs")
async def list_logs(call: ApiCall, page: Paging, id: FromPath[int]) -> Page[LogEntry]:
    return await logs.list_logs(call.engine, call.caller, id, page)


@get("/items/{id:int}/steps")
async def list_steps(call: ApiCall, page: Paging, id: FromPath[int]) -> Page[Step]:
    return await logs.list_steps(call.engine, call.caller, id, page)


@post("/items/{id:int}/attachments", request_max_body_size=MAX_ATTACHMENT_BYTES)
async def add_attachment(
    call: ApiCall,
    request: Request[Any, Any, Any],
    id: FromPath[int],
    name: FromQuery[str],
    kind: FromQuery[Kind] = "file",
) -> Attachment:
    """Attach the body, up to 100 MiB, as a file. A robot sends its lease in the `Relevo-Lease` header."""
    label = Label(name, request.headers.get("content-type") or "application/octet-stream")
    lease = request.headers.get("relevo-lease")
    return await attaching.add_attachment(
        call.engine, call.caller, id, label, request.stream(), kind, lease, call.request_key
    )


@get("/items/{id:int}/attachments")
async def list_attachments(call: ApiCall, page: Paging, id: FromPath[int]) -> Page[Attachment]:
    return await attachments.list_attachments(call.engine, call.caller, id, page)


@get("/attachments/{id:int}", media_type="application/octet-stream")
async def download_attachment(call: ApiCall, id: FromPath[int]) -> Stream:
    """The file, or the part of it that a `Range` header asks for."""
    opened = await attachments.open_attachment(call.engine, call.caller, id)
    return attachment_response(opened, header(call.scope, b"range"))


@delete("/attachments/{id:int}")
async def delete_attachment(call: ApiCall, id: FromPath[int]) -> None:
    await attachments.delete_attachment(call.engine, call.caller, id)


ROUTES = [get_timeline, list_logs, list_steps, add_attachment, list_attachments, download_attachment, delete_attachment]
