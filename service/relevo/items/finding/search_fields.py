"""The fields of an item that filters can name.

Their SQL reads `q` (its queue), `i` (items), `s` (its state: see search_sources.py), `robot` and `reviewer`.
A door that has other names or spellings makes its own map from these, keeping each field's `sql`.
"""

from typing import get_args

from relevo.base.fields import name_key
from relevo.base.filters import Field, enum_field, quoted
from relevo.items.model import ErrorKind, ReviewStatus, Status
from relevo.items.reading import SERVICE_REASONS
from relevo.queues.definition import LEVELS

_SERVICE_REASON = " ".join(f"WHEN {quoted(code)} THEN {quoted(reason)}" for code, reason in SERVICE_REASONS.items())

QUEUE_FIELDS = {
    "queue": Field("q.name_key", "text", fold=name_key),
    "queue_id": Field("q.id", "number"),
    "encrypted": Field("q.encrypted", "boolean"),
}
STATE_FIELDS = {
    "status": enum_field("s.status", get_args(Status)),
    "output": Field("s.output", "json"),
    "analytics": Field("s.analytics", "json"),
    "error": Field("s.error_kind::text", "text"),
    "error/kind": enum_field("s.error_kind", get_args(ErrorKind)),
    "error/code": Field("s.error_code", "text"),
    "error/cause": Field("encode(s.cause, 'hex')", "text"),
    "error/reason": Field(
        f"coalesce(json_text(s.error, '{{reason}}'), CASE s.error_code {_SERVICE_REASON} END)", "text"
    ),
    "error/details": Field("json_text(s.error, '{details}')", "text"),
    "started_at": Field("s.started_at", "instant"),
    "finished_at": Field("s.finished_at", "instant"),
    "robot": Field("robot.name_key", "text", fold=name_key),
    "robot_id": Field("s.account_id", "number"),
    "lease_until": Field("s.until", "instant"),
    "stop_requested": Field("s.stop_requested", "boolean"),
    "no_return": Field("s.no_return", "boolean"),
    "review_status": enum_field("s.review_status", get_args(ReviewStatus)),
    "reviewer": Field("reviewer.name_key", "text", fold=name_key),
    "reviewer_id": Field("s.reviewer_id", "number"),
    "outcome_unknown": Field("s.outcome_unknown", "boolean"),
    "resolution": enum_field("s.resolution", ["done", "not_done"]),
}
ITEM_FIELDS = {
    "id": Field("i.id", "number"),
    "reference": Field("i.reference", "text"),
    "priority": enum_field("i.priority", dict(reversed(LEVELS.items()))),
    "group": Field("i.group_name", "text"),
    "data": Field("i.data", "json"),
    "progress": Field("plain_text(i.progress)", "text"),
    "checkpoint": Field("i.checkpoint", "json"),
    "key": Field("i.key", "uuid"),
    "unique_key": Field("coalesce(i.unique_key, i.key)", "uuid"),
    "retry_number": Field("i.retry_number", "number"),
    "ancestor_id": Field("CASE WHEN i.retry_number > 0 THEN i.predecessor_id END", "number"),
    "ancestor_unique_key": Field("CASE WHEN i.retry_number > 0 THEN i.predecessor_unique_key END", "uuid"),
    "manual_retry_number": Field("i.manual_retry_number", "number"),
    "manual_ancestor_id": Field("CASE WHEN i.retry_number = 0 THEN i.predecessor_id END", "number"),
    "manual_ancestor_unique_key": Field("CASE WHEN i.retry_number = 0 THEN i.predecessor_unique_key END", "uuid"),
    "created_at": Field("i.created_at", "instant"),
    "defer_until": Field("i.defer_until", "instant"),
    "due_at": Field("i.due_at", "instant"),
    "risk_at": Field("i.risk_at", "instant"),
    "batch_id": Field("i.batch_id", "number"),
    "batch_row": Field("i.batch_row", "number"),
    "schedule": Field("i.schedule", "text"),
    "scheduled_for": Field("i.scheduled_for", "instant"),
    "retry": Field("convert_to(i.retry::text, 'UTF8')", "json"),
    "timeout_seconds": Field("i.timeout_seconds", "number"),
    "version": Field("i.version", "number"),
    **STATE_FIELDS,
    **QUEUE_FIELDS,
}
SEALED_FIELDS = ("data", "output", "checkpoint", "progress", "error/reason", "error/details")

_NAMES = {field.sql: name for name, field in ITEM_FIELDS.items()}


def names_of(fields: frozenset[Field]) -> set[str]:
    """The names here of fields that may come from a door's own map."""
    return {_NAMES.get(field.sql, "") for field in fields}
