"""Uploading a file. It stays in the browser and is sent whole at each step, so the server keeps nothing between."""

from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery

from relevo.base.documents import convert
from relevo.base.errors import Invalid
from relevo.base.wording import plural
from relevo.console.data_fields import data_fields
from relevo.console.door import SignedIn, Visit, done
from relevo.console.item_rights import queues_with
from relevo.items.idempotency import request_key
from relevo.queues.catalog import open_queue
from relevo.uploads.columns import field_types
from relevo.uploads.model import MAX_CSV_BYTES, FileFormat, UploadOptions, UploadReport
from relevo.uploads.rejected import rejected_rows
from relevo.uploads.template import queue_template
from relevo.uploads.upload import upload
from relevo.web.files import as_attachment

COLUMN = "column:"  # Followed by a header, it names the answer to what that column is.
LEFT_OUT = "-"
_READING = ("encoding", "delimiter", "sheet", "header_row", "decimal", "date_order")


@dataclass
class _Sent:
    visit: Visit

    @property
    def answers(self) -> dict[str, str]:
        """What the person has said about how to read the file."""
        asked = self.visit.request.query_params
        answers = {name: text for name, text in asked.items() if text and (name in _READING or name.startswith(COLUMN))}
        return answers | ({COLUMN + header: "reference"} if (header := asked.get("reference_column")) else {})

    def options(self, **fixed: object) -> UploadOptions:
        asked, answers = self.visit.request.query_params, self.answers
        given: dict[str, object] = {name: asked[name] for name in ("mode", "on_duplicate") if name in asked}
        given |= {name: answers[name] for name in _READING if name in answers}
        if (row := answers.get("header_row", "")).isdecimal() and len(row) < 10:
            given["header_row"] = int(row)
        given["columns"] = {
            name.removeprefix(COLUMN): None if target == LEFT_OUT else target
            for name, target in answers.items()
            if name.startswith(COLUMN)
        }
        given |= {"filename": asked.get("filename", "")[:256] or None, "timezone": self.visit.timezone.key}
        return convert(given | fixed, UploadOptions)


@get("/upload")
async def show_upload(visit: SignedIn, queue: FromQuery[str] = "") -> Response[str]:
    queues = await queues_with(visit, "items.create")
    chosen = next(iter(queues.values())) if len(queues) == 1 else None
    if queue:
        chosen = await open_queue(visit.engine, visit.caller, queue, "items.create")
    return visit.page("uploads/upload.html", names=list(queues), chosen=chosen, max_bytes=MAX_CSV_BYTES)


@get("/queues/{name:str}/template")
async def send_template(visit: SignedIn, name: FromPath[str], format: FromQuery[FileFormat] = "xlsx") -> Response[Any]:
    return as_attachment(await queue_template(visit.engine, visit.caller, name, format))


@post("/queues/{name:str}/uploads/preview", request_max_body_size=MAX_CSV_BYTES)
async def preview_file(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    sent = _Sent(visit)
    try:
        options = sent.options(dry_run=True, mode="independent", on_duplicate="skip")
        report = await upload(visit.engine, visit.caller, name, visit.request.stream(), options)
    except Invalid as problem:
        return visit.page("uploads/question.html", problem=problem, answers=sent.answers)
    return await _preview(sent, name, report)


async def _preview(sent: _Sent, name: str, report: UploadReport) -> Response[str]:
    queue = await open_queue(sent.visit.engine, sent.visit.caller, name, "items.create")
    return sent.visit.page(
        "uploads/preview.html",
        queue=queue,
        report=report,
        rows=[(row, {field.name: field.text for field in data_fields(row.data)}) for row in report.preview],
        schema_fields=list(field_types(queue.settings.schemas.data)),
        answers=sent.answers,
        key=uuid4(),
    )


@post("/queues/{name:str}/uploads/rejected", status_code=200, request_max_body_size=MAX_CSV_BYTES)
async def send_rejected_rows(visit: SignedIn, name: FromPath[str]) -> Response[Any]:
    options = _Sent(visit).options(mode="independent", on_duplicate="skip")
    file_format: FileFormat = "csv" if (options.filename or "").lower().endswith((".csv", ".tsv", ".txt")) else "xlsx"
    content = visit.request.stream()
    return as_attachment(await rejected_rows(visit.engine, visit.caller, name, content, options, file_format))


@post("/queues/{name:str}/uploads", request_max_body_size=MAX_CSV_BYTES)
async def submit_file(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    """The preview's key makes a second click, or a second try after a lost reply, give the first one's batch."""
    sent, key = _Sent(visit), visit.request.query_params.get("key", "").encode() or None
    keyed = partial(request_key, visit.caller.account_id, visit.request.url.path, key)
    report = await upload(visit.engine, visit.caller, name, visit.request.stream(), sent.options(), keyed)
    if report.batch_id is None:  # The queue has changed since the preview.
        return await _preview(sent, name, report)
    return done(f"Added {plural(report.added, 'item')}.", f"/batches/{report.batch_id}")


ROUTES = [show_upload, send_template, preview_file, send_rejected_rows, submit_file]
