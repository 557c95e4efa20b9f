"""A timing in words."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from relevo.schedules.timing.cron import CronExpression, read_cron
from relevo.schedules.timing.kinds import weekly_times
from relevo.schedules.timing.model import (
    WEEKDAYS,
    Calendar,
    Cron,
    Daily,
    Interval,
    Monthly,
    Once,
    Timing,
    Weekly,
    Window,
    Yearly,
)
from relevo.schedules.timing.phrases import (
    every_phrase,
    listed,
    month_name,
    nth_weekday_phrase,
    ordinal,
    position_phrase,
    ranges_phrase,
    weekdays_phrase,
)
from relevo.schedules.timing.public_holidays import place_name
from relevo.schedules.timing.texts import read_clocks, read_moment
from relevo.schedules.timing.zones import DAY, FIRST_INSTANT, LAST_INSTANT, datetime_of, zone_named

_ON_HOLIDAY = {
    "skip": "Skips non-working days",
    "previous": "Moves from a non-working day to the previous working day",
    "next": "Moves from a non-working day to the next working day",
    "run": "Runs on non-working days too",
}


def describe(timing: Timing) -> str:
    """For a timing that `check_timing` has accepted."""
    rule = f"{_rule(timing)} ({timing.timezone})"
    if timing.start:
        rule += f", from {_moment(timing.start, timing)}"
    if timing.end:
        rule += f"{'' if timing.start else ','} until {_moment(timing.end, timing)}"
    sentences = [rule[0].upper() + rule[1:]]
    if timing.calendar is not None:
        sentences.append(f"{_ON_HOLIDAY[timing.on_holiday or 'skip']} ({_calendar(timing.calendar)})")
    if timing.allowed_windows:
        sentences.append(f"Only {'; '.join(map(_window, timing.allowed_windows))}")
    if timing.forbidden_windows:
        sentences.append(f"Never {'; '.join(map(_window, timing.forbidden_windows))}")
    if timing.allowed_windows or timing.forbidden_windows:
        fate = "is skipped" if timing.outside_window == "skip" else "waits for the next opening"
        sentences.append(f"A run due at a closed time {fate}")
    return ". ".join(sentences) + "."


def _rule(timing: Timing) -> str:
    if isinstance(timing, Cron):
        cron = read_cron(timing.expression, timing.dialect)
        return _cron_days(cron, _cron_times(cron))
    if isinstance(timing, Once):
        return f"once, on {_moment(timing.at, timing)}" if timing.at else f"once, in {timing.in_seconds} seconds"
    if isinstance(timing, Interval):
        span = f" from {timing.from_} to {timing.to}" if timing.from_ else ""
        return _every_seconds(timing.every_seconds) + span + _on_weekdays(timing.weekdays)
    if isinstance(timing, Weekly):
        return _weekly(timing)
    times = _at(read_clocks(timing.times, "timing.times"))
    if isinstance(timing, Daily):
        return f"{every_phrase(timing.every, 'day')} {times}{_on_weekdays(timing.weekdays)}"
    return _monthly(timing, times)


def _weekly(timing: Weekly) -> str:
    weekdays_by_times: dict[str, list[int]] = {}
    for weekday, times in sorted(weekly_times(timing).items()):
        weekdays_by_times.setdefault(_at(times), []).append(weekday)
    days = "; ".join(f"{weekdays_phrase(weekdays)} {times}" for times, weekdays in weekdays_by_times.items())
    return f"every {days}" if timing.every == 1 else f"every {timing.every} weeks on {days}"


def _monthly(timing: Monthly | Yearly, times: str) -> str:
    days = _month_days(timing.days)
    days += [nth_weekday_phrase(WEEKDAYS.index(entry.weekday), entry.nth) for entry in timing.nth_weekdays]
    days += [f"the {position_phrase(position)} working day" for position in timing.working_days]
    if isinstance(timing, Yearly):
        text = f"{every_phrase(timing.every, 'year')} on {listed(days)} of {month_name(timing.month)} {times}"
    else:
        text = f"{every_phrase(timing.every, 'month')} on {listed(days)} {times}"
    if any(abs(day) > 28 for day in timing.days) and (isinstance(timing, Monthly) or timing.month == 2):
        short = (
            "skipping a day that a month lacks" if timing.missing_day == "skip" else "or a shorter month's nearest day"
        )
        text += f", {short}"
    return text


def _month_days(days: Sequence[int]) -> list[str]:
    forward = [day for day in days if day > 0]
    phrases = [f"the {ranges_phrase(forward, ordinal)}"] if forward else []
    return phrases + [f"the {position_phrase(day)} day" for day in days if day < 0]


def _cron_times(cron: CronExpression) -> str:
    hours, minutes, seconds = cron.hours, cron.minutes, cron.seconds
    if len(hours) * len(minutes) * len(seconds) <= 6:
        return _at(hour * 3600 + minute * 60 + second for hour in hours for minute in minutes for second in seconds)
    in_an_hour = [minute * 60 + second for minute in minutes for second in seconds]
    first, last = hours[0] * 3600 + in_an_hour[0], hours[-1] * 3600 + in_an_hour[-1]
    steps = {later - earlier for earlier, later in pairwise(in_an_hour)}
    steps |= {(later - earlier) * 3600 + in_an_hour[0] - in_an_hour[-1] for earlier, later in pairwise(hours)}
    if len(steps) == 1:
        step = steps.pop()
        if first == 0 and last + step == DAY:
            return _every_seconds(step)
        if len(hours) < 24 or step < 3600:
            return f"{_every_seconds(step)} from {_clock(first)} to {_clock(last)}"
    text = f"at {_cron_values(minutes, 'minute')}"
    if seconds != (0,):
        text = f"at {_cron_values(seconds, 'second')} of {_cron_values(minutes, 'minute')}"
    return f"{text} of {_cron_values(hours, 'hour', 24)}".replace("at every", "every")


def _cron_values(values: tuple[int, ...], unit: str, all_of_them: int = 60) -> str:
    return f"every {unit}" if len(values) == all_of_them else f"{unit}{'s' * (len(values) > 1)} {ranges_phrase(values)}"


def _cron_days(cron: CronExpression, times: str) -> str:
    days = _month_days(cron.days) + [nth_weekday_phrase(*pair) for pair in cron.nth_weekdays]
    if cron.nearest_weekday:
        days = ["the last weekday" if cron.days == (-1,) else f"the weekday nearest {days[0]}"]
    months = ranges_phrase(cron.months, month_name) if len(cron.months) < 12 else ""
    if days and cron.weekdays:
        times += f", on {listed(days)} of the month and also every {weekdays_phrase(cron.weekdays)}"
    elif days:
        times, months = f"{times}, on {listed(days)} of {months or 'every month'}", ""
    elif 0 < len(cron.weekdays) < 7:
        times += f", on {weekdays_phrase(cron.weekdays)}"
    elif "every" not in times:
        times = f"every day {times}"
    return times + (f", in {months}" if months else "") + (f", in {ranges_phrase(cron.years)}" if cron.years else "")


def _every_seconds(seconds: int) -> str:
    size, unit = next(pair for pair in ((3600, "hour"), (60, "minute"), (1, "second")) if seconds % pair[0] == 0)
    return every_phrase(seconds // size, unit)


def _clock(time: int) -> str:
    return f"{time // 3600:02}:{time // 60 % 60:02}" + (f":{time % 60:02}" if time % 60 else "")


def _at(times: Iterable[int]) -> str:
    return f"at {listed(map(_clock, times))}"


def _on_weekdays(names: list[str] | None) -> str:
    return f", on {weekdays_phrase(map(WEEKDAYS.index, names))}" if names and len(set(names)) < 7 else ""


def _moment(text: str, timing: Timing) -> str:
    wall = read_moment(text, zone_named(timing.timezone), "timing").wall
    if not FIRST_INSTANT <= wall <= LAST_INSTANT:
        return text
    local = datetime_of(wall)
    day = f"{local.day} {month_name(local.month)} {local.year}"
    return day if len(text) == len("YYYY-MM-DD") else f"{day} at {_clock(wall % DAY)}"


def _window(window: Window) -> str:
    name = f" ({window.name})" if window.name else ""
    return f"from {window.from_} to {window.to}{_on_weekdays(window.weekdays).removeprefix(',')}{name}"


def _calendar(calendar: Calendar | str) -> str:
    if isinstance(calendar, str):
        return f"calendar {calendar}"
    parts = []
    if calendar.working_weekdays or not (calendar.country or calendar.market):
        parts.append(f"working {weekdays_phrase(map(WEEKDAYS.index, calendar.working_weekdays or WEEKDAYS[:5]))}")
    if calendar.country:
        subdivision = f", {calendar.subdivision}" if calendar.subdivision else ""
        parts.append(f"holidays of {place_name('country', calendar.country)}{subdivision}")
    if calendar.market:
        parts.append(f"{place_name('market', calendar.market)} holidays")
    for dates, noun in ((calendar.extra_holidays, "extra holiday"), (calendar.extra_working_days, "extra working day")):
        if dates:
            parts.append(f"{len(dates)} {noun}{'s' * (len(dates) > 1)}")
    return "; ".join(parts + ["bridge days"] * calendar.bridge_days)
