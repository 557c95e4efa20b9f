"""Turns a cell's text into a value of its column's type. A ValueError says what is wrong with it."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, time
from functools import lru_cache
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Raw

from relevo.base.errors import Problem
from relevo.queues.definition import PRIORITIES
from relevo.uploads.dates import Moment, date_readings
from relevo.uploads.model import Column, Exact, UploadOptions, question, quoted
from relevo.uploads.numbers import number_readings

T = TypeVar("T")

MAX_SHORT_TEXT = 256
REMEMBERED_CELLS = 2_048

_TRUE = "true t yes y 1 verdadero sí si vrai oui wahr ja verdadeiro sim vero"
_FALSE = "false f no n 0 falso faux non falsch nein não"
_BOOLEANS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
_PRIORITIES = {name.replace("_", ""): name for name in PRIORITIES} | {"1": "low", "2": "normal", "3": "high"}
# What needs no thought: JSON's own spelling, with decimals that cannot be a group of thousands.
_plain_number = re.compile(r"-?(?:0|[1-9][0-9]{0,17})\.[0-9]{1,2}|-?[1-9][0-9]{0,17}").fullmatch


class Ambiguity(Exception):
    """Stops the whole upload, where a Problem would spoil only its row."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class CellReader:
    """For one column. `all_cells` is read only if a cell could mean two things, to see what the others say."""

    def __init__(self, column: Column, options: UploadOptions, all_cells: Callable[[], Iterable[str]]) -> None:
        self._column, self._options, self._all_cells, self._zone = (
            column,
            options,
            all_cells,
            ZoneInfo(options.timezone),
        )
        read: Callable[[str], Any] = getattr(self, f"_{column.type.replace('-', '_')}")
        repeats = column.type in ("date", "date-time", "instant", "priority")
        self.read = lru_cache(REMEMBERED_CELLS)(read) if repeats else read

    def _short_text(self, text: str) -> str:
        if len(text) > MAX_SHORT_TEXT:
            raise ValueError(f"is over {MAX_SHORT_TEXT} characters long")
        return str(text)

    def _priority(self, text: str) -> str:
        if priority := _PRIORITIES.get(re.sub(r"[-_ ]", "", text.lower())):
            return priority
        raise ValueError(f"is not a priority; use {', '.join(PRIORITIES)}, or 1 (low) to 3 (high)")

    def _boolean(self, text: str) -> bool:
        if (value := _BOOLEANS.get(text.lower())) is None:
            raise ValueError("is not true or false")
        return value

    def _json(self, text: str) -> Raw:
        try:
            return msgspec.json.decode(str(text), type=Raw)
        except (msgspec.DecodeError, RecursionError):
            raise ValueError('is not JSON, such as ["a", "b"]') from None

    def _integer(self, text: str) -> int:
        if len(text) < 19 and text.isascii() and text.isdigit():
            return int(text)
        number = self._spelt_number(text)
        if "e" in number:
            raise ValueError("may have lost digits; format the column as text and type the number in full")
        if "." in number:
            raise ValueError("is not a whole number")
        return int(number)

    def _number(self, text: str) -> Raw:
        if _plain_number(text) and self._options.decimal != ",":
            return Raw(text.rstrip("0").rstrip(".") if "." in text else str(text))
        return Raw(self._spelt_number(text))

    def _spelt_number(self, text: str) -> str:
        if not (readings := number_readings(text)):
            raise ValueError("is not a number")
        return readings["."] if isinstance(text, Exact) else self._choose("decimal", text, readings, number_readings)

    def _date(self, text: str) -> str:
        moment = self._moment(text)
        if moment.time is not None and moment.time.replace(tzinfo=None) != time():
            raise ValueError("has a time of day, and the queue wants only a date")
        return moment.day.isoformat()

    def _date_time(self, text: str) -> str:
        return self._instant(text).isoformat().replace("+00:00", "Z")

    def _instant(self, text: str) -> datetime:
        return self._moment(text).in_zone(self._zone)

    def _moment(self, text: str) -> Moment:
        if not (readings := date_readings(text)):
            raise ValueError("is not a date; write it as 2027-03-04 or 2027-03-04 16:30")
        if self._options.date_order != "ymd" and not (readings := _year_last(readings)):
            raise ValueError("is not a date, unless `date_order` is `ymd`")
        return self._choose("date_order", text, readings, _date_evidence)

    def _choose(self, option: str, text: str, readings: dict[str, T], read: Callable[[str], dict[str, T]]) -> T:
        if given := getattr(self._options, option):
            if given not in readings:
                raise ValueError(f"does not fit `{option}`, which is `{given}`")
            return readings[given]
        if len(values := set(readings.values())) == 1:
            return values.pop()
        if not getattr(self._column, option):
            setattr(self._column, option, self._settle(option, text, readings, read))
        return readings[getattr(self._column, option)]

    def _settle(self, option: str, text: str, readings: Mapping[str, T], read: Callable[[str], dict[str, T]]) -> str:
        """The one way of writing that the column's clear cells follow."""
        ways_of = lru_cache(REMEMBERED_CELLS)(lambda cell: tuple(read(cell)))
        witnesses: dict[str, str] = {}
        for cell in self._all_cells():
            if len(ways := ways_of(cell)) == 1:
                witnesses.setdefault(ways[0], cell)
        if len(witnesses) == 1:
            return next(iter(witnesses))
        header = self._column.header
        mixed = " and ".join(map(quoted, witnesses.values()))
        why = f"the column mixes {mixed}" if mixed else "no other cell settles it"
        detail = f"In the column {quoted(header)}, {quoted(text)} can be read in two ways, and {why}."
        choices = [(way, _in_words(value)) for way, value in readings.items()]
        raise Ambiguity(question(option, detail, choices, column=header, value=text))


def _year_last(readings: dict[str, Moment]) -> dict[str, Moment]:
    """A short year is taken to lead only when the user says so."""
    return {order: moment for order, moment in readings.items() if order != "ymd"}


def _date_evidence(text: str) -> dict[str, Moment]:
    return _year_last(date_readings(text))


def _in_words(value: object) -> str:
    return f"{value.day.day} {value.day:%B %Y}" if isinstance(value, Moment) else str(value)
