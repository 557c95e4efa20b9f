"""What robots call: start a transaction, tell its progress, set its result."""

from datetime import UTC, datetime

from msgspec import Raw
from msgspec.structs import astuple

from relevo.base.documents import NULL, OR_NULL, checked_document, with_halves_escaped
from relevo.base.errors import invalid_field
from relevo.items.reports import MAX_REASON, ErrorDraft, Result, fit_text
from relevo.items.tokenless.add_and_claim import add_and_claim
from relevo.items.tokenless.dossiers import Dossier, read_dossier
from relevo.items.tokenless.notes import Remark, remark, store_remarks
from relevo.orchestrator.adding import ItemData, Short
from relevo.orchestrator.bodies import Dto, instant, payload, read
from relevo.orchestrator.enums import EXCEPTION, MATCH, Written
from relevo.orchestrator.item_shape import check_shaping, item_entity
from relevo.orchestrator.requests import ONE, Json, Request, Route
from relevo.queues.catalog import OpenQueue

MAX_RESULT_BYTES = 64 * 1024 * 1024


class TransactionData(ItemData, kw_only=True):
    robot_identifier: Short = None
    reference_filter_option: Written = None


class StartBody(Dto, rename="camel"):
    transaction_data: TransactionData


class ProcessingException(Dto):
    type: Written = None
    reason: str | None = None
    details: str | None = None
    associated_image_file_path: str | None = None
    creation_time: str | None = None


class TransactionResult(Dto):
    is_successful: bool | None = None
    processing_exception: ProcessingException | None = None
    output: Raw = OR_NULL
    analytics: Raw = OR_NULL
    defer_date: str | None = None
    due_date: str | None = None
    progress: str | None = None
    operation_id: Short = None


class ResultBody(Dto, rename="camel"):
    transaction_result: TransactionResult


class ProgressBody(Dto, rename="camel"):
    progress: str


async def start(request: Request) -> Json | None:
    data = read(request.body, StartBody).transaction_data
    if not data.name:
        raise invalid_field("transactionData.Name", "is required: it names the queue.")
    if request.options:
        check_shaping(request)
    queue = await request.queue_named(data.name, "work")
    said = None
    if data.robot_identifier or data.parent_operation_id or data.progress or data.source:
        notes = {name: getattr(data, name) for name in ("robot_identifier", "parent_operation_id", "source")}
        said = remark(data.progress, **notes)
    if data.specific_content != NULL:
        return await item_entity(request, await _start_new(request, queue, data, said))
    if data.defer_date or data.due_date or data.risk_sla_date or data.priority is not None:
        raise invalid_field("SpecificContent", "is needed with dates or a priority: they describe a new item.")
    reference, prefix = data.reference or None, None
    if data.reference_filter_option and MATCH.read(data.reference_filter_option, "ReferenceFilterOption") == "prefix":
        reference, prefix = None, reference
    dossier = await request.work.claim(request.caller, queue, reference, prefix, said)
    return await item_entity(request, dossier) if dossier else None


async def _start_new(request: Request, queue: OpenQueue, data: TransactionData, said: Remark | None) -> Dossier:
    engine = request.engine
    dossier = await read_dossier(engine, await add_and_claim(engine, request.caller, queue, data.draft()))
    if said:
        await store_remarks(engine, request.caller, queue, [(dossier.item.id, dossier.item.key, said)])
        dossier.item.progress, dossier.notes = said.progress, dict(said.notes)
    return dossier


async def set_result(request: Request) -> Json:
    result, said = _translated(read(with_halves_escaped(request.body), ResultBody).transaction_result)
    await request.work.report(request.caller, request.folder, request.key, result, said)
    return {}  # The official client cannot read an empty reply.


def _translated(given: TransactionResult) -> tuple[Result, Remark | None]:
    """What the outcome has no use for becomes a note."""
    exception = given.processing_exception
    if exception and all(value in (None, "") for value in astuple(exception)):
        exception = None
    defer_until, due_at = instant(given.defer_date, "DeferDate"), instant(given.due_date, "DueDate")
    output, analytics = payload(given.output), payload(given.analytics)
    notes: dict[str, object] = {"operation_id": given.operation_id}
    if defer_until and not exception and (not given.is_successful or defer_until > datetime.now(UTC)):
        for name, document in ("output", output), ("analytics", analytics):
            if document != NULL:
                notes[name] = Raw(checked_document(document, name.title()))
        result = Result(lease="", outcome="postponed", defer_until=defer_until, due_at=due_at)
        return result, remark(given.progress, **notes)
    if given.is_successful and exception:
        raise invalid_field("IsSuccessful", "must be false when there is a `ProcessingException`.")
    if given.is_successful is None and not exception:
        raise invalid_field("IsSuccessful", "is required, unless there is a `ProcessingException` or a `DeferDate`.")
    result = Result(lease="", outcome="successful", output=output, analytics=analytics)
    if not given.is_successful:
        exception = exception or ProcessingException()
        kind = "application" if exception.type is None else EXCEPTION.read(exception.type, "ProcessingException.Type")
        result.outcome, result.error = (
            "failed",
            ErrorDraft(kind=kind, reason=exception.reason, details=exception.details),
        )
        for name, text in ("image_path", exception.associated_image_file_path), ("failed_at", exception.creation_time):
            notes[name] = text and fit_text(text, MAX_REASON)
    return result, remark(given.progress, defer_until=defer_until, due_at=due_at, **notes)


async def set_progress(request: Request) -> Json:
    progress = read(with_halves_escaped(request.body), ProgressBody).progress
    await request.work.show_progress(request.caller, request.folder, request.key, progress)
    return {}


ROUTES = [
    Route("POST Queues/StartTransaction", start, ONE, is_hot=True),
    Route("POST Queues()/SetTransactionResult", set_result, max_bytes=MAX_RESULT_BYTES, is_hot=True),
    Route("POST QueueItems()/SetTransactionProgress", set_progress),
]
