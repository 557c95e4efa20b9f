"""An alert as receivers get it: JSON for a webhook, and plain text for people."""

import re
from datetime import datetime
from textwrap import indent
from typing import Literal
from uuid import UUID

from msgspec import Raw, Struct

from relevo.alerts.definition import Urgency, When
from relevo.base.documents import NULL
from relevo.base.wording import utc_clock
from relevo.items.model import ErrorKind
from relevo.items.reports import fit_text

State = Literal["firing", "cleared"]

_LINE_BREAKS = re.compile(r"[\n\r\t\x0b\x0c\x1c-\x1e\x85\u2028\u2029]+")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class AttachedFile(Struct):
    id: int
    name: str
    size: int


class Event(Struct, kw_only=True, omit_defaults=True):
    """Only the first six fields are kept while events are gathered; the rest are read when the alert is worded."""

    at: datetime
    text: str = ""
    state: State | None = None
    item_id: int | None = None
    batch_id: int | None = None
    exceptions: int | None = None  # The batch's items that wait for a person.
    reference: str | None = None
    attempt: int | None = None
    error_kind: ErrorKind | None = None
    error_code: str | None = None
    reason: str | None = None
    error_log: str | None = None
    input: Raw = NULL
    attachments: list[AttachedFile] = []


class Message(Struct, kw_only=True):
    id: UUID
    rule: str | None
    when: When | Literal["test"]
    state: State | None = None  # Of a lasting condition.
    topic: str | None = None  # The same in a condition's alert and its all-clear.
    urgency: Urgency
    queue: str | None = None
    schedule: str | None = None
    title: str
    link: str | None = None  # To the console.
    count: int
    first_at: datetime
    events: list[Event]  # The latest of `count`, oldest first.


def one_line(text: str) -> str:
    return _CONTROL.sub("", _LINE_BREAKS.sub(" ", text))


def subject(message: Message) -> str:
    is_urgent = message.urgency in ("high", "critical") and message.state != "cleared"
    return one_line(f"[{message.urgency}] {message.title}" if is_urgent else message.title)


def body(message: Message, limit: int) -> str:
    """As many events as fit in `limit` characters, newest first."""
    footer = f"\n\nRule: {one_line(message.rule)}" if message.rule else ""
    room = limit - len(footer) - 80
    parts: list[str] = []
    for event in reversed(message.events):
        part = fit_text(_describe(event, "Run" if message.schedule else "Item"), max(limit // 3, 200))
        room -= len(part) + 1
        if room < 0 and parts:
            break
        parts.append(part)
    if more := message.count - len(parts):
        parts.append(f"And {more:,} more since {utc_clock(message.first_at)}.")
    return "\n".join(parts) + footer


def _describe(event: Event, noun: str) -> str:
    """Users' text is put on one line or indented, so that it cannot pass for the alert's own words."""
    words = [utc_clock(event.at)]
    if event.item_id:
        reference = f" ({event.reference})" if event.reference else ""
        words.append(f"{noun} {event.item_id}{reference}" + (f", attempt {event.attempt}" if event.attempt else ""))
    if event.error_kind:
        words.append(" ".join(filter(None, [event.error_kind, "error", event.error_code])))
    lines = [one_line(": ".join(filter(None, [*words, event.reason, event.text])))]
    extras = {
        "Error log": event.error_log,
        "Input": None if event.input == NULL else bytes(event.input).decode(),
        "Attachments": ", ".join(f"{one_line(file.name)} ({file.size:,} bytes)" for file in event.attachments),
    }
    for label, text in extras.items():
        if text:
            lines.append(f"  {label}:\n" + indent(_CONTROL.sub("", text), "    "))
    return "\n".join(lines)
