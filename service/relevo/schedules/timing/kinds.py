"""Checks each kind of timing and turns it into a rule."""

from array import array
from calendar import monthrange
from collections.abc import Callable, Sequence
from datetime import date
from functools import lru_cache

from relevo.base.errors import invalid_field
from relevo.schedules.timing.calendars import WorkingDays
from relevo.schedules.timing.cron import read_cron
from relevo.schedules.timing.model import CHOICES, Cron, Daily, Interval, Monthly, Once, Timing, Weekly, Yearly
from relevo.schedules.timing.month_days import Month, at_positions
from relevo.schedules.timing.phrases import month_name
from relevo.schedules.timing.refusals import check_between, check_choice, check_length, check_position, refusal
from relevo.schedules.timing.rules import ClockRule, IntervalRule, OnceRule, RoundTheClockRule
from relevo.schedules.timing.texts import (
    WrittenMoment,
    read_clocks,
    read_moment,
    read_span,
    read_weekday,
    read_weekdays,
)
from relevo.schedules.timing.zones import DAY, Zone, date_of, day_of, weekday_of

MAX_EVERY = 1000
MAX_SECONDS = 40 * 365 * DAY

TimesOn = Callable[[int], Sequence[int]]


def read_rule(timing: Timing, zone: Zone, start: WrittenMoment | None, working: WorkingDays | None) -> ClockRule:
    if isinstance(timing, Cron):
        return _cron(timing, zone)
    if isinstance(timing, Once):
        if timing.at is None:
            raise invalid_field("timing.at", "is missing; give `at` or `in_seconds`.")
        return OnceRule(zone, read_moment(timing.at, zone, "timing.at"))
    if isinstance(timing, Interval):
        return _interval(timing, zone, start)
    check_between("timing.every", timing.every, 1, MAX_EVERY)
    if timing.every > 1 and start is None:
        raise refusal("timing.every", timing.every, "needs a `start` to count from; add one.")
    origin = min(max(start.wall // DAY, day_of(date.min)), day_of(date.max)) if start else 0
    if isinstance(timing, Daily):
        return ClockRule(zone, _daily(timing, origin))
    if isinstance(timing, Weekly):
        return ClockRule(zone, _weekly(timing, origin))
    return ClockRule(zone, _monthly(timing, date_of(origin), working))


def _cron(timing: Cron, zone: Zone) -> ClockRule:
    check_choice("timing.dialect", timing.dialect, CHOICES["dialect"])
    cron = read_cron(timing.expression, timing.dialect)
    times_on = _on_days_of_month(cron.days_in, _cron_times(cron.hours, cron.minutes, cron.seconds))
    rule = (RoundTheClockRule if len(cron.hours) == 24 else ClockRule)(zone, times_on)
    if cron.years:
        rule.first_day, rule.last_day = day_of(date(cron.years[0], 1, 1)), day_of(date(cron.years[-1], 12, 31))
    return rule


@lru_cache(maxsize=32)
def _cron_times(hours: tuple[int, ...], minutes: tuple[int, ...], seconds: tuple[int, ...]) -> Sequence[int]:
    in_an_hour = [minute * 60 + second for minute in minutes for second in seconds]
    return array("i", [hour * 3600 + time for hour in hours for time in in_an_hour])


def _on_days_of_month(days_in: Callable[[int, int], set[int]], times: Sequence[int]) -> TimesOn:
    remembered = lru_cache(maxsize=4)(days_in)

    def times_on(day: int) -> Sequence[int]:
        civil = date_of(day)
        return times if civil.day in remembered(civil.year, civil.month) else ()

    return times_on


def _interval(timing: Interval, zone: Zone, start: WrittenMoment | None) -> ClockRule:
    check_between("timing.every_seconds", timing.every_seconds, 1, MAX_SECONDS)
    if timing.on_holiday in ("previous", "next"):
        raise refusal("timing.on_holiday", timing.on_holiday, "does not suit an interval; use skip or run.")
    span = None
    if timing.from_ is not None and timing.to is not None:
        span = read_span(timing.from_, timing.to, "timing")
    elif timing.from_ is not None:
        raise refusal("timing.from", timing.from_, "needs `to`; give both or neither.")
    elif timing.to is not None:
        raise refusal("timing.to", timing.to, "needs `from`; give both or neither.")
    weekdays = read_weekdays(timing.weekdays, "timing.weekdays")
    return IntervalRule(zone, timing.every_seconds, start.first if start else 0, weekdays, span)


def _daily(timing: Daily, origin: int) -> TimesOn:
    times, weekdays = read_clocks(timing.times, "timing.times"), read_weekdays(timing.weekdays, "timing.weekdays")
    return lambda day: times if (day - origin) % timing.every == 0 and weekday_of(day) in weekdays else ()


def _weekly(timing: Weekly, origin: int) -> TimesOn:
    by_weekday, monday = weekly_times(timing), origin - weekday_of(origin)
    return lambda day: by_weekday.get(weekday_of(day), ()) if (day - monday) // 7 % timing.every == 0 else ()


def weekly_times(timing: Weekly) -> dict[int, list[int]]:
    field = "timing.times_by_weekday"
    if timing.times_by_weekday is not None:
        if timing.weekdays is not None or timing.times is not None:
            raise invalid_field(field, "clashes with `weekdays` and `times`; give one form or the other.")
        check_length(field, timing.times_by_weekday, 100)
        return {
            read_weekday(name, field): read_clocks(times, f"{field}.{name}")
            for name, times in timing.times_by_weekday.items()
        }
    if timing.weekdays is None or timing.times is None:
        missing = "timing.weekdays" if timing.weekdays is None else "timing.times"
        raise invalid_field(missing, "is missing; give `weekdays` with `times`, or `times_by_weekday`.")
    return dict.fromkeys(read_weekdays(timing.weekdays, "timing.weekdays"), read_clocks(timing.times, "timing.times"))


def _monthly(timing: Monthly | Yearly, origin: date, working: WorkingDays | None) -> TimesOn:
    nth_weekdays = _check_selectors(timing, working)
    period, anchor = timing.every, origin.year * 12 + origin.month
    if isinstance(timing, Yearly):
        _check_yearly(timing)
        period, anchor = timing.every * 12, origin.year * 12 + timing.month

    def days_in(year: int, month_number: int) -> set[int]:
        if (year * 12 + month_number - anchor) % period:
            return set()
        month = Month(year, month_number)
        days = at_positions(month.days, timing.days) if timing.missing_day == "skip" else month.clamped(timing.days)
        if working and timing.working_days:
            eve = day_of(date(year, month_number, 1)) - 1
            days |= at_positions([day for day in month.days if eve + day in working], timing.working_days)
        return days | month.nth_weekdays(nth_weekdays)

    return _on_days_of_month(days_in, read_clocks(timing.times, "timing.times"))


def _check_selectors(timing: Monthly | Yearly, working: WorkingDays | None) -> list[tuple[int, int]]:
    """Returns the (weekday, nth) pairs."""
    check_choice("timing.missing_day", timing.missing_day, CHOICES["missing_day"])
    if not (timing.days or timing.nth_weekdays or timing.working_days):
        raise invalid_field("timing.days", "is missing; give `days`, `nth_weekdays` or `working_days`.")
    if timing.working_days and working is None:
        raise refusal("timing.working_days", timing.working_days, "needs a `calendar`; {} is Monday to Friday.")
    for field, positions in (("timing.days", timing.days), ("timing.working_days", timing.working_days)):
        check_length(field, positions, 100, may_be_empty=True)
        for index, position in enumerate(positions):
            check_position(f"{field}[{index}]", position, 31)
    check_length("timing.nth_weekdays", timing.nth_weekdays, 100, may_be_empty=True)
    pairs = []
    for index, entry in enumerate(timing.nth_weekdays):
        check_position(f"timing.nth_weekdays[{index}].nth", entry.nth, 5)
        pairs.append((read_weekday(entry.weekday, f"timing.nth_weekdays[{index}].weekday"), entry.nth))
    return pairs


def _check_yearly(timing: Yearly) -> None:
    check_between("timing.month", timing.month, 1, 12)
    longest = monthrange(2000, timing.month)[1]
    for index, day in enumerate(timing.days):
        if abs(day) > longest:
            fault = f"never exists in `month` {timing.month} ({month_name(timing.month)}); use -1 for its last day."
            raise refusal(f"timing.days[{index}]", day, fault)
