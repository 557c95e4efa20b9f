"""Reads one field of a cron expression."""

import re
from dataclasses import dataclass

_TERM = re.compile(r"(?:(\*)|(\w+)(?:-(\w+))?)(?:/([0-9]+))?", re.ASCII)


class CronError(Exception):
    """What is wrong with an expression, as the rest of a sentence that starts with it."""


@dataclass(frozen=True)
class CronField:
    name: str
    lowest: int
    highest: int
    names: tuple[str, ...] = ()

    def error(self, text: str, mend: str) -> CronError:
        return CronError(f"has `{text[:40]}` in the {self.name} field; {mend}.")

    def value(self, text: str) -> int:
        if text in self.names:
            return self.lowest + self.names.index(text)
        if re.fullmatch("[0-9]{1,4}", text) and self.lowest <= int(text) <= self.highest:
            return int(text)
        raise self._unreadable(text)

    def values(self, text: str) -> set[int]:
        return {value for term in text.split(",") for value in self._term(term, text)}

    def _term(self, term: str, whole: str) -> list[int]:
        found = _TERM.fullmatch(term)
        if not found:
            raise self._unreadable(term or whole)
        star, first, last, step = found.groups()
        low = self.lowest if star else self.value(first)
        high = self.value(last) if last else low
        end = self.highest
        if self is UNIX_WEEKDAY:
            end = 6
            if low == 7:
                low, high = 0, high % 7
        if star or (step and not last):
            high = end
        if not step:
            return [*range(low, high + 1)] if low <= high else [*range(low, end + 1), *range(self.lowest, high + 1)]
        if not 1 <= int(step) <= self.highest:
            raise self.error(term, f"a step must be 1 to {self.highest}. For other periods use an interval timing")
        if low > high:
            raise self.error(term, "a reversed range takes no step, so list the values instead")
        return [*range(low, high + 1, int(step))]

    def _unreadable(self, text: str) -> CronError:
        names = f" or {self.names[0]} to {self.names[-1]}" if self.names else ""
        dialect = " in the quartz dialect, where 1 is Sunday" if self is QUARTZ_WEEKDAY else ""
        return self.error(text, f"use {self.lowest} to {self.highest}{names}{dialect}, with * , - or /")


_WEEKDAY_NAMES = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")

SECOND = CronField("second", 0, 59)
MINUTE = CronField("minute", 0, 59)
HOUR = CronField("hour", 0, 23)
DAY_OF_MONTH = CronField("day", 1, 31)
MONTH = CronField("month", 1, 12, _MONTH_NAMES)
UNIX_WEEKDAY = CronField("weekday", 0, 7, _WEEKDAY_NAMES)
QUARTZ_WEEKDAY = CronField("weekday", 1, 7, _WEEKDAY_NAMES)
YEAR = CronField("year", 1970, 2099)
