"""What a robot says about an item, checked and sealed for the database."""

import binascii
import re
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Raw, Struct

from relevo.base.documents import NULL, OR_NULL, Body, checked_document, encode
from relevo.base.errors import Conflict, Problem, invalid_field
from relevo.base.fields import Id, Instant, in_utc
from relevo.items.model import ErrorKind
from relevo.items.reading import ErrorText
from relevo.queues.catalog import OpenQueue

TOKEN_BYTES = 36
MAX_CODE = 100
MAX_REASON = 4_000
MAX_DETAILS = 100_000

_VARYING = re.compile(r"\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\d+")


class ErrorDraft(Body):
    kind: ErrorKind = "application"
    code: str | int | None = None
    reason: str | None = None
    details: str | None = None


class Result(Body, gc=False):
    lease: str
    outcome: Literal["successful", "failed", "postponed"]
    output: Raw = OR_NULL
    analytics: Raw = OR_NULL
    error: ErrorDraft | None = None
    defer_until: Instant | None = None
    due_at: Instant | None = None
    checkpoint: Raw = OR_NULL


class ItemResult(Result, kw_only=True):
    id: Id


class Lease(Struct, gc=False):
    """A lease's token names its queue and chain, so a result is checked and sealed with no look-up.

    Neither part is trusted: the statement that writes compares the whole token with the stored one.
    """

    token: bytes
    queue_id: int
    chain: bytes


def parse_lease(text: str) -> Lease | None:
    try:
        token = binascii.a2b_base64(text, strict_mode=True)
    except ValueError:
        return None
    return Lease(token, int.from_bytes(token[:4], signed=True), token[4:20]) if len(token) == TOKEN_BYTES else None


def lease_text(token: bytes) -> str:
    return binascii.b2a_base64(token, newline=False).decode()


def lease_lost(item_id: int, why: str = "it ran out, or belongs to another claim") -> Conflict:
    return Conflict("lease_lost", f"This lease no longer holds item {item_id}: {why}.")


class Report(NamedTuple):
    """SQL's `report`."""

    item_id: int
    queue_id: int
    token: bytes
    outcome: Literal["successful", "application", "business", "postponed", "expired"]
    output: bytes | None = None
    analytics: bytes | None = None
    code: str | None = None
    error: bytes | None = None
    cause: bytes | None = None
    defer_until: datetime | None = None
    due_at: datetime | None = None
    checkpoint: bytes | None = None


def to_report(queue: OpenQueue, item_id: int, lease: Lease, result: Result) -> Report:
    if result.outcome == "failed":
        return _failure(queue, item_id, lease, result)
    if result.error is not None:
        raise invalid_field("error", "goes only with the outcome `failed`.")
    if result.outcome == "successful":
        if result.defer_until is not None:
            raise invalid_field("defer_until", "goes only with the outcome `postponed`.")
        output = _document(queue, lease, "output", result.output, required=True)
        analytics = _document(queue, lease, "analytics", result.analytics)
        return Report(item_id, queue.id, lease.token, "successful", output, analytics)
    if result.defer_until is None:
        raise invalid_field("defer_until", "is required with the outcome `postponed`.")
    return Report(
        item_id,
        queue.id,
        lease.token,
        "postponed",
        defer_until=in_utc(result.defer_until, "defer_until"),
        due_at=in_utc(result.due_at, "due_at"),
        checkpoint=sealed_checkpoint(queue, lease, result.checkpoint),
    )


def sealed_checkpoint(queue: OpenQueue, lease: Lease, checkpoint: Raw) -> bytes | None:
    if checkpoint == NULL:
        return None
    return queue.cipher.seal(
        checked_document(checkpoint, "checkpoint", must_be_object=False), lease.chain, b"checkpoint"
    )


def _document(queue: OpenQueue, lease: Lease, field: str, document: Raw, required: bool = False) -> bytes | None:
    schema = queue.schemas.get(field)
    if document == NULL:
        if schema and required:
            schema.check(b"{}")  # Leaving the output out does not get round its required fields.
        return None
    text = checked_document(document, field)
    if schema:
        schema.check(text)
    return text if field == "analytics" else queue.cipher.seal(text, lease.chain, field.encode())


def _failure(queue: OpenQueue, item_id: int, lease: Lease, result: Result) -> Report:
    """A failure is always recorded: text is escaped and cut, and a document that is refused is left out."""
    error = result.error or ErrorDraft()
    details = [fit_text(error.details, MAX_DETAILS)] if error.details else []
    kept: dict[str, bytes | None] = {}
    for field in ("output", "analytics", "checkpoint"):
        try:
            document = getattr(result, field)
            is_checkpoint = field == "checkpoint"
            kept[field] = (
                sealed_checkpoint(queue, lease, document) if is_checkpoint else _document(queue, lease, field, document)
            )
        except Problem as problem:
            kept[field] = None
            details.append(f"[The {field} was not kept: {problem.detail}]")
    text = ErrorText(fit_text(error.reason or "", MAX_REASON), "\n".join(details) or None)
    return Report(
        item_id,
        queue.id,
        lease.token,
        error.kind,
        kept["output"],
        kept["analytics"],
        code=None if error.code is None else fit_text(str(error.code), MAX_CODE),
        error=queue.cipher.seal(encode(text), lease.chain, b"error"),
        # Reasons that differ only in their numbers have one cause.
        cause=queue.cipher.digest(_VARYING.sub("#", text.reason.casefold()).encode())[:12],
        checkpoint=kept["checkpoint"],
    )


def fit_text(text: str, limit: int) -> str:
    """Escapes NUL, and cuts the middle out of a long text, since a trace matters most at its ends."""
    text = text.replace("\0", "\\u0000")
    if len(text) <= limit:
        return text
    mark = f" [cut: was {len(text):,} characters] "
    kept = (limit - len(mark)) // 2
    return text[:kept] + mark + text[-kept:]
