"""Reads a cron expression into the clock times and days that it names."""

import re
from dataclasses import dataclass
from functools import lru_cache

from relevo.schedules.timing import cron_fields as fields
from relevo.schedules.timing.cron_fields import CronError, CronField
from relevo.schedules.timing.month_days import Month, at_positions
from relevo.schedules.timing.phrases import listed, nth_weekday_phrase, weekdays_phrase
from relevo.schedules.timing.refusals import refusal

MAX_EXPRESSION_LENGTH = 1000
_SHELL = re.compile(r"""[$`\[\]()|;&<>\\'"=]|\s[.~]*/[A-Z]""")
_MACROS = {
    "@HOURLY": "0 * * * *",
    "@DAILY": "0 0 * * *",
    "@MIDNIGHT": "0 0 * * *",
    "@WEEKLY": "0 0 * * 0",
    "@MONTHLY": "0 0 1 * *",
    "@YEARLY": "0 0 1 1 *",
    "@ANNUALLY": "0 0 1 1 *",
}


@dataclass(frozen=True, slots=True)
class CronExpression:
    """Weekdays count from Monday as 0, and negative days from the month's end. A bare `*` selects nothing."""

    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...]
    nearest_weekday: bool
    months: tuple[int, ...]
    weekdays: tuple[int, ...]
    nth_weekdays: tuple[tuple[int, int], ...]
    years: tuple[int, ...] | None

    def days_in(self, year: int, month_number: int) -> set[int]:
        if month_number not in self.months or (self.years and year not in self.years):
            return set()
        month = Month(year, month_number)
        if not (self.days or self.weekdays or self.nth_weekdays):
            return set(month.days)
        days = at_positions(month.days, self.days)
        if self.nearest_weekday:
            return set(map(month.nearest_weekday, days))
        return days.union(month.nth_weekdays(self.nth_weekdays), *map(month.on_weekday, self.weekdays))


@lru_cache(maxsize=1024)
def read_cron(expression: str, dialect: str | None) -> CronExpression:
    try:
        return _read(expression, dialect)
    except CronError as error:
        raise refusal("timing.expression", expression, str(error)) from None


def _read(expression: str, dialect: str | None) -> CronExpression:
    if len(expression) > MAX_EXPRESSION_LENGTH or "\0" in expression:
        raise CronError(f"must be at most {MAX_EXPRESSION_LENGTH:,} characters, with no NUL.")
    text = re.split(r"\s#", expression, maxsplit=1)[0].strip().upper()
    if _SHELL.search(text):
        raise CronError(
            "holds shell text, which is never run. Give only the time fields, with no quotes or command; "
            "for the last day of the month put L in the day field."
        )
    if text.startswith("@"):
        if text not in _MACROS:
            raise CronError(f"is not supported; use five fields or one of {', '.join(_MACROS).lower()}.")
        text, dialect = _MACROS[text], "unix"
    parts = text.split()
    if not 5 <= len(parts) <= 7:
        raise CronError(
            f"has {len(parts)} fields; give 5 (minute hour day month weekday), 6 with seconds first, or 7 with a "
            "year last, and no shell command."
        )
    if len(parts) == 5 and dialect == "quartz":
        raise CronError("has 5 fields, but the quartz `dialect` needs 6 or 7; put the seconds first.")
    second, minute, hour, day, month, weekday, year = (["0"] * (len(parts) == 5) + parts + ["*"])[:7]
    day, weekday = day.replace("?", "*"), weekday.replace("?", "*")
    if dialect is None and (len(parts) == 7 or (len(parts) == 6 and "?" in parts[3] + parts[5])):
        _refuse_ambiguous(weekday)
    weekdays, nth_weekdays = _weekdays(weekday, fields.QUARTZ_WEEKDAY if dialect == "quartz" else fields.UNIX_WEEKDAY)
    read = CronExpression(
        seconds=_sorted(fields.SECOND, second),
        minutes=_sorted(fields.MINUTE, minute),
        hours=_sorted(fields.HOUR, hour),
        days=_days(day),
        nearest_weekday=day.endswith("W"),
        months=_sorted(fields.MONTH, month),
        weekdays=weekdays,
        nth_weekdays=nth_weekdays,
        years=None if year == "*" else _sorted(fields.YEAR, year),
    )
    if "*" not in (day, weekday) and (dialect == "quartz" or nth_weekdays or read.nearest_weekday or "L-" in day):
        cause = "the quartz `dialect`" if dialect == "quartz" else "W, L-n, # or a last weekday"
        raise CronError(
            f"sets both the day field (`{day}`) and the weekday field (`{weekday}`), which does not go with {cause}; "
            "put ? in one of them."
        )
    return read


def _sorted(field: CronField, text: str) -> tuple[int, ...]:
    return tuple(sorted(field.values(text)))


def _days(text: str) -> tuple[int, ...]:
    field = fields.DAY_OF_MONTH
    if text == "*":
        return ()
    if found := re.fullmatch(r"L-([0-9]+)", text):
        if int(found[1]) > 30:
            raise field.error(text, "count back 30 days at most")
        return (-1 - int(found[1]),)
    if found := re.fullmatch(r"(L|[0-9]+)W", text):
        return (-1 if found[1] == "L" else field.value(found[1]),)
    if "W" in text or "L-" in text:
        raise field.error(text, "L-n, LW and nW must stand alone, as in 15W")
    days = {day for term in text.split(",") for day in ({-1} if term == "L" else field.values(term))}
    return tuple(sorted(days, key=lambda day: (day < 0, day)))


def _weekdays(text: str, field: CronField) -> tuple[tuple[int, ...], tuple[tuple[int, int], ...]]:
    """The plain weekdays, and the (weekday, nth) pairs."""
    plain: set[int] = set()
    nths: set[tuple[int, int]] = set()
    monday = field.value("MON")
    for term in text.split(",") if text != "*" else ():
        if term == "L":
            raise field.error(term, "say which weekday, as in FRIL for the last Friday, or put L in the day field")
        if found := re.fullmatch(r"(\w+)(?:L|#(.*))", term):
            if found[2] not in (None, "1", "2", "3", "4", "5"):
                raise field.error(term, "put 1 to 5 after the #")
            nths.add(((field.value(found[1]) - monday) % 7, int(found[2] or -1)))
        else:
            plain.update((value - monday) % 7 for value in field.values(term))
    if plain and nths:
        raise field.error(text, "# and L cannot share a list with plain weekdays, so use two schedules")
    return tuple(sorted(plain)), tuple(sorted(nths))


def _refuse_ambiguous(weekday: str) -> None:
    """Quartz numbers its weekdays one higher than Unix does, and a guess would fire on the wrong day."""
    if not re.search(r"(?<![#/0-9])[0-9]", weekday):
        return
    unix = _reading(weekday, fields.UNIX_WEEKDAY)
    try:
        quartz = _reading(weekday, fields.QUARTZ_WEEKDAY)
    except CronError:
        quartz = "not valid"
    raise CronError(
        f"is ambiguous: the weekday `{weekday}` is {unix} in unix cron, but {quartz} in quartz (UiPath). "
        'Set `dialect` to "unix" or "quartz", or write names such as MON-FRI.'
    )


def _reading(weekday: str, field: CronField) -> str:
    plain, nths = _weekdays(weekday, field)
    return weekdays_phrase(plain) if plain else listed(nth_weekday_phrase(*pair) for pair in nths)
