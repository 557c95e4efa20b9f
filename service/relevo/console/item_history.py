"""The entries of a timeline, in words."""

from dataclasses import dataclass
from datetime import datetime

from msgspec import Raw, Struct

from relevo.base.documents import NULL, decode, encode
from relevo.console.data_fields import NO_DATA, data_fields
from relevo.console.rendering import words
from relevo.review.timeline import TimelineEntry

# Each kind's words, icon and tone.
_KINDS = {
    "created": ("Added", "plus", "plain"),
    "started": ("Started", "play", "busy"),
    "successful": ("Succeeded", "check", "good"),
    "failed": ("Failed", "cross", "bad"),
    "abandoned": ("Abandoned", "warning", "warn"),
    "cancelled": ("Cancelled", "trash", "plain"),
    "postponed": ("Postponed", "clock", "plain"),
    "outage": ("Put back during an outage, at no cost in retries", "pause", "warn"),
    "late_result": ("A result came too late, and was refused", "warning", "warn"),
    "edit": ("Edited", "edit", "plain"),
    "retry": ("Retried", "retry", "plain"),
    "delete": ("Deleted", "trash", "plain"),
    "stop": ("Asked to stop", "stop", "warn"),
    "settle": ("Settled", "check", "plain"),
    "review": ("Review changed", "person", "plain"),
    "clone": ("Cloned", "copy", "plain"),
    "cloned": ("Made as a clone", "copy", "plain"),
    "attachment": ("File attached", "file", "plain"),
}
_TIMES = {"defer_until": "Not before", "due_at": "Deadline", "risk_at": "At risk from"}


class _Detail(Struct):
    """What any kind may hold that is worth showing."""

    reason: str | None = None
    name: str | None = None
    outcome: str | None = None
    resolution: str | None = None
    status: str | None = None
    reviewer: str | None = ""
    clone_id: int | None = None
    from_id: int | None = None
    before: dict[str, Raw] = {}
    after: dict[str, Raw] = {}


@dataclass
class Moment:
    entry: TimelineEntry
    title: str
    icon: str
    tone: str
    note: str
    other_item_id: int | None
    changes: list[tuple[str, str | datetime, str | datetime]]  # A field's label, and its value before and after.


def moment_of(entry: TimelineEntry) -> Moment:
    detail = _Detail() if entry.detail == NULL else decode(entry.detail, _Detail)
    title, icon, tone = _KINDS.get(entry.kind, (words(entry.kind), "circle", "plain"))
    if detail.resolution:
        title = f"Settled as {words(detail.resolution).lower()}"
    reviewer = "No reviewer" if detail.reviewer is None else detail.reviewer and f"Reviewer: {detail.reviewer}"
    notes = [words(detail.outcome or detail.status), reviewer, detail.reason, detail.name]
    note = " · ".join(filter(None, notes))
    return Moment(entry, title, icon, tone, note, detail.clone_id or detail.from_id, _changes(detail))


def _changes(detail: _Detail) -> list[tuple[str, str | datetime, str | datetime]]:
    before, after = _values(detail.before), _values(detail.after)
    return [
        (label, before.get((name, label), ""), after.get((name, label), ""))
        for name, label in before | after
        if before.get((name, label)) != after.get((name, label))
    ]


def _values(edited: dict[str, Raw]) -> dict[tuple[str, str], str | datetime]:
    """By name and label."""
    own = data_fields(Raw(encode({name: value for name, value in edited.items() if name != "data"})))
    values: dict[tuple[str, str], str | datetime] = {
        (field.name, field.label): field.text for field in data_fields(edited.get("data", NO_DATA))
    }
    for field in own:
        is_time = field.name in _TIMES and field.text
        value = datetime.fromisoformat(field.text) if is_time else words(field.text)
        values["", _TIMES.get(field.name, field.label)] = value
    return values
