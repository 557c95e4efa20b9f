"""Dates and times as people and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import NamedTuple
from zoneinfo import ZoneInfo

from relevo.uploads.numbers import FULL_WIDTH

MAX_LETTERS = 60
ORDERS = ("dmy", "mdy", "ymd")
# A year of two digits is read as POSIX does: 69 is 1969 and 68 is 2068.
_PIVOT = 69
_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
)
_MONTHS = [(name, number) for names in _MONTH_NAMES for number, name in enumerate(names.split(), 1)]
_TIME = re.compile(
    r"(?:t|,?\s+)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?\s*(?:([ap])\.?\s?m\.?)?"
    r"\s*(z|utc|gmt)?(?:([-+])(\d\d):?([0-5]\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+")
_SEPARATOR = re.compile(r"(?:(?<=\d)(?:st|nd|rd|th))?(?:\s+(?:de|of)\s+|[-/.,\s年月日]+)")


class Moment(NamedTuple):
    day: date
    time: time | None

    def in_zone(self, zone: ZoneInfo) -> datetime:
        """A bare date is the start of that day."""
        if self.time is not None and self.time.tzinfo:
            return datetime.combine(self.day, self.time)
        local = datetime.combine(self.day, self.time or time(), zone)
        if self.time not in (None, time()) and local.utcoffset() != local.replace(fold=1).utcoffset():
            raise ValueError(f"falls in a change of the clocks in {zone.key}; add its offset, such as +01:00")
        return local


def date_readings(text: str) -> dict[str, Moment]:
    """The moment under each order of day, month and year that makes sense of the text."""
    if len(text) > MAX_LETTERS:
        return {}
    text = _WEEKDAY.sub("", text.translate(FULL_WIDTH).lower())
    clock = _TIME.search(text)
    try:
        at = _time(*clock.groups()) if clock else None
    except ValueError:
        return {}
    readings = {}
    for order, (year, month, day) in _arrangements(text[: clock.start()] if clock else text).items():
        if len(year) in (2, 4) and len(day) <= 2 and len(month) <= 2:
            with suppress(ValueError):
                century = 0 if len(year) == 4 else 1900 if int(year) >= _PIVOT else 2000
                readings[order] = Moment(date(century + int(year), int(month), int(day)), at)
    return readings


def _arrangements(text: str) -> dict[str, tuple[str, str, str]]:
    parts = [part for part in _SEPARATOR.split(text) if part]
    if len(text) == 8 and text.isdigit() and text.startswith(("19", "20")):
        parts = [text[:4], text[4:6], text[6:]]
    if len(parts) != 3:
        return {}
    first, second, third = parts
    if len(first) == 4 and first.isdigit():
        return dict.fromkeys(ORDERS, (first, _month(second), third))
    if first.isalpha():
        return dict.fromkeys(ORDERS, (third, _month(first), second))
    if second.isalpha():
        return dict.fromkeys(ORDERS, (third, _month(second), first))
    return {"dmy": (third, second, first), "mdy": (third, first, second), "ymd": (first, second, third)}


def _month(word: str) -> str:
    numbers = {number for name, number in _MONTHS if name.startswith(word)} if len(word) > 2 else set()
    return str(numbers.pop()) if len(numbers) == 1 else word


def _time(*parts: str) -> time:
    hours, minutes, seconds, fraction, half, utc, sign, offset_hours, offset_minutes = parts
    hour = int(hours)
    if half:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + (12 if half == "p" else 0)
    zone = UTC if utc else None
    if sign:
        zone = timezone(int(f"{sign}1") * timedelta(hours=int(offset_hours), minutes=int(offset_minutes or 0)))
    return time(hour, int(minutes), int(seconds or 0), int((fraction or "").ljust(6, "0")[:6]), zone)
