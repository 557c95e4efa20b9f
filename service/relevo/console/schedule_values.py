"""Between the schedule form's fields and the documents that the API takes."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from relevo.base.errors import invalid_field
from relevo.schedules.timing import Timing

Document = dict[str, Any]

_SHORT_CLOCK = re.compile(r"([0-9]{1,2})(?:[:.]([0-9]{2}))?")
_CLOCKS = ("times", "times_by_weekday", "from", "to")
_POSITIONS = {"day": "days", "working_day": "working_days"}
# For these kinds, one of these fields. The API's own refusals speak of fields that the form does not show.
_NEEDED = (
    (("daily", "weekly", "monthly", "yearly"), ("times", "times_by_weekday"), "must have a time, such as 08:30."),
    (("weekly",), ("weekdays", "times_by_weekday"), "must have at least one day ticked."),
    (("monthly", "yearly"), ("days", "working_days", "nth_weekdays"), "must have a day; add one."),
    (("once",), ("at", "in_seconds"), "must be filled in."),
)
_EXTRA_DATES = ("extra_holidays", "extra_working_days")


def schedule_document(form: Document) -> Document:
    form = dict(with_full_clocks(form))
    for only_for_the_form in ("starts", "calendar_choice", "weekly_choice", "once_choice", "back"):
        choice = form.pop(only_for_the_form, None)
        if choice == "own" and isinstance(form.get("timing"), dict):
            form["timing"]["calendar"] = calendar_document(form["timing"].get("calendar", {}))
    if isinstance(concurrency := form.get("concurrency"), dict):
        concurrency.setdefault("limit", None)
    if isinstance(timing := form.get("timing"), dict):
        _finish_timing(timing)
    return form


def calendar_document(form: Any) -> Any:
    """A date with no name is written bare."""
    for name in _EXTRA_DATES if isinstance(form, dict) else ():
        if name in form:
            form[name] = [row["date"] if list(row) == ["date"] else row for row in _rows(form, name)]
    return form


def _rows(document: Document, name: str) -> list[Document]:
    rows = document.pop(name, [])
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise invalid_field(name, "must be numbered rows; reload the page.")
    return rows


def _finish_timing(timing: Document) -> None:
    for name in ("at", "start", "end"):
        if isinstance(parts := timing.get(name), dict):
            del timing[name]
            if moment := _moment(parts, str(timing.get("timezone")), f"timing.{name}"):
                timing[name] = moment
    on: Document = {}
    for row in _rows(timing, "on"):
        what, nth = str(row.get("what")), row.get("nth")
        entry = nth if what in _POSITIONS else {"weekday": what, "nth": nth}
        on.setdefault(_POSITIONS.get(what, "nth_weekdays"), []).append(entry)
    timing |= on
    for kinds, (field, *others), mend in _NEEDED:
        if timing.get("kind") in kinds and timing.keys().isdisjoint([field, *others]):
            raise invalid_field(f"timing.{field}", mend)


def _moment(parts: Document, timezone: str, field: str) -> str | None:
    """One that was not touched stays as it was written, with its offset if it had one."""
    day, clock, written = (str(parts.get(name, "")) for name in ("date", "time", "written"))
    if clock and not day:
        raise invalid_field(field, "has a time but no date; add the date.")
    if day and written and moment_parts(written, timezone) == (day, clock):
        return written
    return f"{day}T{clock}" if clock else day


def moment_parts(text: str, timezone: str) -> tuple[str, str]:
    """The local date and time, for a date and a time input."""
    with suppress(ValueError, LookupError, OSError, OverflowError):
        moment = datetime.fromisoformat(text.upper())
        moment = moment.astimezone(ZoneInfo(timezone)) if moment.tzinfo else moment
        clock = moment.time().isoformat("seconds" if moment.second else "minutes")
        return moment.date().isoformat(), clock if len(text) > len("YYYY-MM-DD") else ""
    return text, ""


def with_full_clocks(value: Any, holds_clocks: bool = False) -> Any:
    """People type `8` or `8.30` for a time of day."""
    if isinstance(value, list):
        return [with_full_clocks(each, holds_clocks) for each in value]
    if isinstance(value, dict):
        return {name: with_full_clocks(each, holds_clocks or name in _CLOCKS) for name, each in value.items()}
    found = holds_clocks and isinstance(value, str) and _SHORT_CLOCK.fullmatch(value)
    return f"{found[1]:0>2}:{found[2] or '00'}" if found else value


def timing_fields(timing: Timing) -> Document:
    """What the form's fields start with."""
    fields: Document = msgspec.to_builtins(timing)
    for name in ("at", "start", "end"):
        if written := fields.get(name):
            fields[name] = (*moment_parts(written, timing.timezone), written)
    fields["on"] = [(nth, what) for what, name in _POSITIONS.items() for nth in fields.get(name, ())]
    fields["on"] += [(each["nth"], each["weekday"]) for each in fields.get("nth_weekdays", ())]
    return fields
