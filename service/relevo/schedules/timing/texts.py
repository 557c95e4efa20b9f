"""Reads the clock times, weekdays and dates of a timing."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from relevo.schedules.timing.model import WEEKDAYS
from relevo.schedules.timing.refusals import check_choice, check_length, refusal
from relevo.schedules.timing.zones import DAY, Zone, instant_of

EVERY_WEEKDAY = frozenset(range(7))
_CLOCK = re.compile(r"([01][0-9]|2[0-3]):([0-5][0-9])")
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}[0-9:.+Z-]{0,24})?")


def read_clock(text: str, field: str) -> int:
    """Seconds since midnight."""
    found = _CLOCK.fullmatch(text)
    if not found:
        raise refusal(field, text, "is not a clock time; write HH:MM, from 00:00 to 23:59.")
    return int(found[1]) * 3600 + int(found[2]) * 60


def read_clocks(texts: list[str], field: str) -> list[int]:
    check_length(field, texts, 1440)
    return sorted({read_clock(text, f"{field}[{index}]") for index, text in enumerate(texts)})


def read_span(from_: str, to: str, field: str) -> tuple[int, int]:
    """Both ends in seconds since the midnight before `from`."""
    first = read_clock(from_, f"{field}.from")
    last = DAY if to == "24:00" else read_clock(to, f"{field}.to")
    if first == last:
        raise refusal(f"{field}.to", to, "equals `from`; make them differ (a whole day is 00:00 to 24:00).")
    return first, last if first < last else last + DAY


def read_weekday(name: str, field: str) -> int:
    check_choice(field, name, WEEKDAYS)
    return WEEKDAYS.index(name)


def read_weekdays(names: list[str] | None, field: str) -> frozenset[int]:
    if names is None:
        return EVERY_WEEKDAY
    check_length(field, names, 100)
    return frozenset(read_weekday(name, f"{field}[{index}]") for index, name in enumerate(names))


class WrittenMoment(NamedTuple):
    """The first and last whole second that a text covers, and the local clock at the first."""

    first: int
    last: int
    wall: int


def read_moment(text: str, zone: Zone, field: str) -> WrittenMoment:
    written = None
    if shape := _MOMENT.fullmatch(text.upper()):
        with suppress(ValueError):
            written = datetime.fromisoformat(shape[0])
    if not shape or not written:
        raise refusal(field, text, "is not a date or time; write 2030-01-31, 2030-01-31T08:30 or 2030-01-31T08:30Z.")
    fraction = bool(written.microsecond)  # Runs fall on whole seconds, and never early.
    if written.tzinfo:
        instant = instant_of(written)
        return WrittenMoment(instant + fraction, instant, zone.wall(instant + fraction))
    wall = instant_of(written.replace(tzinfo=UTC))
    last = zone.resolve(wall) if shape[1] else zone.resolve(wall + DAY) - 1
    return WrittenMoment(zone.resolve(wall + fraction), last, wall + fraction)
