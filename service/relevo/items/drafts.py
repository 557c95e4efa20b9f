"""The one validation of a new item, whichever way it comes in."""

import random
import struct
import time
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import UUID

from asyncpg.pgproto.pgproto import UUID as FastUUID
from msgspec import Raw

from relevo.base.database import Connection, Database
from relevo.base.documents import Body, checked_document, encode
from relevo.base.errors import Conflict, Invalid, invalid_field
from relevo.base.fields import Instant, Seconds, ShortText, check_text, in_utc
from relevo.queues.catalog import OpenQueue
from relevo.queues.definition import LEVELS, Priority, PriorityRule, RetryPolicy
from relevo.queues.user_schemas import parse_document

_UUID_HALVES = struct.Struct(">QQ")


class ItemDraft(Body, gc=False):
    data: Raw
    reference: ShortText | None = None
    priority: Priority | None = None
    defer_until: Instant | None = None
    due_at: Instant | None = None
    risk_at: Instant | None = None
    group: ShortText | None = None
    retry: RetryPolicy | None = None
    timeout_seconds: Seconds | None = None


class NewItem(NamedTuple):
    """SQL's `new_item`: checked, sealed and ready to store."""

    queue_id: int
    key: UUID
    reference: str | None
    owns_reference: bool
    priority: int
    data: bytes
    defer_until: datetime | None
    due_at: datetime | None
    sla_seconds: int | None
    risk_seconds: int | None
    group_name: str | None
    retry: str | None
    timeout_seconds: int | None
    batch_row: int | None
    risk_at: datetime | None
    schedule_id: int | None = None
    schedule: str | None = None
    scheduled_for: datetime | None = None
    gates: list[str] | None = None


def prepare(queue: OpenQueue, draft: ItemDraft, batch_row: int | None = None) -> NewItem:
    settings = queue.settings
    data = checked_data(queue, draft.data)
    if settings.unique_references and draft.reference is None:
        raise Invalid(
            "reference_required", f"`reference` is required: `{queue.name}` has unique references.", field="reference"
        )
    check_text(draft.reference, "reference")
    if draft.group:
        check_text(draft.group, "group")
    if draft.retry:
        check_text("".join(draft.retry.only_codes + draft.retry.never_codes), "retry")
    key = _new_chain_key()
    sla = settings.sla
    defer_until = draft.defer_until and in_utc(draft.defer_until, "defer_until")
    if sla and defer_until and (datetime.max.replace(tzinfo=UTC) - defer_until).total_seconds() <= sla.seconds + 1:
        raise invalid_field("defer_until", "puts the SLA's deadline past the year 9999; choose an earlier time.")
    return NewItem(
        queue.id,
        FastUUID(key),
        draft.reference,
        settings.unique_references,
        LEVELS[draft.priority or _ruled_priority(settings.priority_rules, data)],
        queue.cipher.seal(data, key, b"data"),
        defer_until,
        draft.due_at and in_utc(draft.due_at, "due_at"),
        sla.seconds if sla else None,
        sla.risk_seconds if sla else None,
        draft.group,
        encode(draft.retry).decode() if draft.retry else None,
        draft.timeout_seconds,
        batch_row,
        draft.risk_at and in_utc(draft.risk_at, "risk_at"),
    )


def checked_data(queue: OpenQueue, document: Raw) -> bytes:
    data = checked_document(document, "data")
    if schema := queue.schemas.get("data"):
        schema.check(data)
    return data


def _new_chain_key() -> bytes:
    """A version 7 UUID, with the fraction of its millisecond. Keys so rise, and are inserted at the index's end."""
    milliseconds, fraction = divmod(time.time_ns(), 1_000_000)
    return _UUID_HALVES.pack(milliseconds << 16 | 0x7000 | fraction >> 8, random.getrandbits(62) | 1 << 63)


def _ruled_priority(rules: list[PriorityRule], data: bytes) -> Priority:
    if rules:
        document = parse_document(data, "data")
        for rule in rules:
            if _same_value(_value_at(document, rule.field), rule.equals):
                return rule.priority
    return "normal"


def _value_at(document: Any, path: str) -> Any:
    if path in document:
        return document[path]
    for step in path.split("/" if "/" in path else "."):
        document = document.get(step) if isinstance(document, dict) else None
    return document


def _same_value(value: object, wanted: object) -> bool:
    """A spreadsheet's cells are text, so the rule's 42 also matches "42". True is not 1."""
    if isinstance(value, str) and not isinstance(wanted, str):
        return value == encode(wanted).decode()
    return value == wanted and isinstance(value, bool) == isinstance(wanted, bool)


async def reference_owners(source: Database | Connection, queue_id: int, references: list[str]) -> dict[str, int]:
    rows = await source.fetch(
        "SELECT reference, item_id FROM item_references WHERE queue_id = $1 AND reference = ANY($2)",
        queue_id,
        references,
    )
    return {row["reference"]: row["item_id"] for row in rows}


def duplicate_reference(reference: str | None, item_id: int) -> Conflict:
    return Conflict(
        "duplicate_reference", f"The reference `{reference}` already belongs to item {item_id}.", item_id=item_id
    )
