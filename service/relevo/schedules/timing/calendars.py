"""Working days: public holidays, a company's own days and bridges."""

import datetime as dt
import re
from contextlib import suppress
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from relevo.base.documents import decode, encode
from relevo.schedules.timing.model import Calendar, Calendars, NamedDate
from relevo.schedules.timing.phrases import WEEKDAY_NAMES
from relevo.schedules.timing.public_holidays import LAST_CONFIRMED_YEAR, Source, check_source, has_data, public_year
from relevo.schedules.timing.refusals import check_between, check_label, check_length, refusal
from relevo.schedules.timing.texts import read_weekdays
from relevo.schedules.timing.zones import date_of, day_of, weekday_of

MAX_EXTRA_DAYS = 2000
_DATE = re.compile(r"([0-9]{4}-)?[0-9]{2}-[0-9]{2}")

Reason = Literal["public_holiday", "market_holiday", "extra_holiday", "bridge", "weekend", "extra_working_day"]


class CalendarDay(Struct):
    date: dt.date
    working: bool
    reason: Reason
    name: str


class CalendarYear(Struct):
    year: int
    projected: bool  # Its public holidays are worked out from rules, not confirmed.
    has_holiday_data: bool  # False for a year that the country's or market's data does not reach.
    days: list[CalendarDay]


class WorkingDays:
    def __init__(self, calendar: Calendar, field: str) -> None:
        if calendar.subdivision is not None and calendar.country is None:
            raise refusal(f"{field}.subdivision", calendar.subdivision, "needs a `country`; add one.")
        self.sources = (
            [Source("country", calendar.country, calendar.subdivision)] if calendar.country is not None else []
        )
        if calendar.market is not None:
            self.sources.append(Source("market", calendar.market))
        for source in self.sources:
            check_source(source, field)
        self._holidays = _read_dates(calendar.extra_holidays, f"{field}.extra_holidays")
        self._working = _read_dates(calendar.extra_working_days, f"{field}.extra_working_days")
        self._weekdays: frozenset[int] | None = None if self.sources else frozenset(range(5))
        if calendar.working_weekdays is not None:
            self._weekdays = read_weekdays(calendar.working_weekdays, f"{field}.working_weekdays")
        self._bridges = calendar.bridge_days

    def __contains__(self, day: int) -> bool:
        first, flags = _working_flags(self, date_of(day).year)
        return bool(flags[day - first])

    def special_days(self, year: int) -> dict[int, tuple[Reason, str]]:
        """Every day of the year but the ordinary working ones."""
        days = _days_of(year)
        margin = int(self._bridges)
        found = {day: why for day in range(days.start - margin, days.stop + margin) if (why := self._reason(day))}
        if self._bridges:
            free = {day: reason for day, (reason, _) in found.items() if reason != "extra_working_day"}
            for day in days:
                sides = {free.get(day - 1), free.get(day + 1)}
                if day not in found and None not in sides and sides != {"weekend"}:
                    found[day] = ("bridge", "Bridge day")
        return {day: found[day] for day in days if day in found}

    def _reason(self, day: int) -> tuple[Reason, str] | None:
        civil = date_of(day)
        for text in (iso := civil.isoformat(), iso[5:]):
            if text in self._working:
                return "extra_working_day", self._working[text] or "Extra working day"
        if own_name := self._holidays.get(iso) or self._holidays.get(iso[5:]):
            return "extra_holiday", own_name
        for source in self.sources:
            if name := public_year(source, civil.year).names.get(day):
                return "public_holiday" if source.kind == "country" else "market_holiday", name
        if iso in self._holidays or iso[5:] in self._holidays:
            return "extra_holiday", "Holiday"
        if self._weekdays is None:
            free = day in public_year(self.sources[0], civil.year).weekend_days
        else:
            free = weekday_of(day) not in self._weekdays
        return ("weekend", WEEKDAY_NAMES[weekday_of(day)]) if free else None


def _days_of(year: int) -> range:
    return range(day_of(dt.date(year, 1, 1)), day_of(dt.date(year + 1, 1, 1)))


@lru_cache(maxsize=2048)
def _working_flags(working: WorkingDays, year: int) -> tuple[int, bytes]:
    special, days = working.special_days(year), _days_of(year)
    return days.start, bytes(day not in special or special[day][0] == "extra_working_day" for day in days)


def _read_dates(entries: list[str | NamedDate], field: str) -> dict[str, str]:
    check_length(field, entries, MAX_EXTRA_DAYS, may_be_empty=True)
    names = {}
    for index, entry in enumerate(entries):
        text, name = (entry, "") if isinstance(entry, str) else (entry.date, entry.name)
        check_label(f"{field}[{index}].name", name)
        if not _is_date(text):
            raise refusal(f"{field}[{index}]", text, "is not a date; write YYYY-MM-DD, or MM-DD for every year.")
        names[text] = name
    return names


def _is_date(text: str) -> bool:
    if found := _DATE.fullmatch(text):
        with suppress(ValueError):
            return bool(dt.date.fromisoformat(text if found[1] else f"2000-{text}"))
    return False


@lru_cache(maxsize=256)
def _working_days(document: bytes, field: str) -> WorkingDays:
    return WorkingDays(decode(document, Calendar), field)


def working_days_of(calendar: Calendar | str, calendars: Calendars) -> WorkingDays:
    if isinstance(calendar, str):
        if calendar not in calendars:
            raise refusal("timing.calendar", calendar, "is not a shared calendar; create it, or write it out here.")
        calendar = calendars[calendar]
    return _working_days(encode(calendar), "timing.calendar")


def check_calendar(calendar: Calendar, field: str = "calendar") -> None:
    _working_days(encode(calendar), field)


def calendar_year(calendar: Calendar, year: int) -> CalendarYear:
    """Each non-working or extra working date of a year, with its name and reason."""
    check_between("year", year, 1900, 9000)
    working = _working_days(encode(calendar), "calendar")
    return CalendarYear(
        year=year,
        projected=bool(working.sources) and year > LAST_CONFIRMED_YEAR,
        has_holiday_data=all(has_data(source, year) for source in working.sources),
        days=[
            CalendarDay(date_of(day), reason == "extra_working_day", reason, name)
            for day, (reason, name) in working.special_days(year).items()
        ],
    )
