"""The timing rules read literally: list every run of a few months, one by one. It shares no code with the product.

Clock times, windows and daylight-saving changes all fall on quarters of an hour here.
"""

from bisect import bisect_left
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from importlib.resources import files
from itertools import accumulate
from zoneinfo import ZoneInfo

import holidays

NAMES = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAY, QUARTER = timedelta(days=1), timedelta(minutes=15)
REACH = 75


class Clock:
    """What a zone's clock shows at each quarter of an hour around a date."""

    def __init__(self, zone, around):
        with files("tzdata").joinpath("zoneinfo", zone).open("rb") as data:
            self.zone = ZoneInfo.from_file(data)
        first = datetime.combine(around - (REACH + 35) * DAY, time(), UTC)
        self.ticks = [first + n * QUARTER for n in range(2 * (REACH + 35) * 96)]
        self.readings = [self.reading(tick) for tick in self.ticks]
        self._highest = list(accumulate(self.readings, max))
        self.showing = {}
        for tick, reading in zip(self.ticks, self.readings, strict=True):
            self.showing.setdefault(reading, []).append(tick)

    def reading(self, instant):
        return instant.astimezone(self.zone).replace(tzinfo=None)

    def reaches(self, reading):
        return self.ticks[bisect_left(self._highest, reading)]


clock_of = cache(Clock)
public = cache(lambda country, subdivision: holidays.country_holidays(country, subdiv=subdivision))


def at(day, clock):
    return datetime.combine(day, time()) + timedelta(hours=int(clock[:2]), minutes=int(clock[3:]))


def working_test(calendar):
    def among(field, day):
        return any(str(day).endswith(text) for text in calendar.get(field, []))

    country = public(calendar["country"], calendar.get("subdivision")) if "country" in calendar else None

    def holiday(day):
        return among("extra_holidays", day) or (country is not None and day in country)

    def plain(day):
        if "working_weekdays" in calendar:
            weekend = NAMES[day.weekday()] not in calendar["working_weekdays"]
        else:
            weekend = day.weekday() > 4 if country is None else country.is_weekend(day)
        return among("extra_working_days", day) or not (weekend or holiday(day))

    @cache
    def working(day):
        sides = (day - DAY, day + DAY)
        bridge = calendar.get("bridge_days") and not any(map(plain, sides)) and any(map(holiday, sides))
        return among("extra_working_days", day) or (plain(day) and not bridge)

    return working


def clocks_on(timing, day, first_day, working):
    kind, name, every = timing["kind"], NAMES[day.weekday()], timing.get("every", 1)
    if kind == "cron":  # Only lists of minutes, hours and weekday names.
        minutes, hours, _, _, weekdays = (field.split(",") for field in timing["expression"].split())
        hours = range(24) if hours == ["*"] else hours
        return [f"{int(h):02}:{int(m):02}" for h in hours for m in minutes] if {name, "*"} & set(weekdays) else []
    if kind == "once":
        return [timing["at"][11:]] if timing["at"][:10] == str(day) else []
    if name not in timing.get("weekdays", NAMES):
        return []
    if kind == "daily":
        return timing["times"] if (day - first_day).days % every == 0 else []
    if kind == "weekly":
        weeks = ((day - day.weekday() * DAY) - (first_day - first_day.weekday() * DAY)).days // 7
        return (timing.get("times") or timing["times_by_weekday"].get(name, [])) if weeks % every == 0 else []
    years = day.year - first_day.year
    if (years if kind == "yearly" else years * 12 + day.month - first_day.month) % every:
        return []
    month = [other for n in range(31) if (other := day.replace(day=1) + n * DAY).month == day.month]

    def is_at(days, position):
        return day in days and position in (days.index(day) + 1, days.index(day) - len(days))

    clamps = timing.get("missing_day") != "skip"
    chosen = (
        any(is_at(month, n) for n in timing.get("days", []))
        or any(clamps and abs(n) > len(month) and day == month[-1 if n > 0 else 0] for n in timing.get("days", []))
        or any(is_at(list(filter(working, month)), n) for n in timing.get("working_days", []))
        or any(
            is_at([other for other in month if NAMES[other.weekday()] == entry["weekday"]], entry["nth"])
            for entry in timing.get("nth_weekdays", [])
        )
    )
    return timing["times"] if chosen and day.month == timing.get("month", day.month) else []


def is_open(timing, reading):
    clock, today, yesterday = reading.isoformat()[11:16], NAMES[reading.weekday()], NAMES[reading.weekday() - 1]

    def inside(window):
        days, first, last = window.get("weekdays", NAMES), window["from"], window["to"]
        if first < last:
            return today in days and first <= clock < last
        return (today in days and clock >= first) or (yesterday in days and clock < last)

    allowed = "allowed_windows" not in timing or any(map(inside, timing["allowed_windows"]))
    return allowed and not any(map(inside, timing.get("forbidden_windows", [])))


def bound(clock, text, last=False):
    if len(text) == 10:
        return clock.reaches(datetime.fromisoformat(text) + last * DAY) - timedelta(seconds=last)
    written = datetime.fromisoformat(text)
    return written if written.tzinfo else clock.reaches(written)


def interval_runs(timing, clock, day, start):
    step = timedelta(seconds=timing["every_seconds"])
    if NAMES[day.weekday()] not in timing.get("weekdays", NAMES):
        return []
    if "from" in timing:
        first = clock.reaches(at(day, timing["from"]))
        last = clock.reaches(at(day + (timing["to"] < timing["from"]) * DAY, timing["to"]))
        return [first + n * step for n in range((last - first) // step + 1)]
    origin = start if "start" in timing else datetime(1970, 1, 1, tzinfo=UTC)
    near = origin + (clock.reaches(at(day, "00:00")) - origin) // step * step
    return [
        run
        for n in range(26 * 3600 // timing["every_seconds"] + 2)
        if clock.reading(run := near + n * step).date() == day
    ]


def all_runs(timing, around):
    """Complete within 10 days of `around`."""
    clock = clock_of(timing["timezone"], around)
    start = bound(clock, timing["start"]) if "start" in timing else clock.ticks[0]
    end = bound(clock, timing["end"], last=True) if "end" in timing else clock.ticks[-1]
    local_start = "start" in timing and not timing["start"].endswith("Z")
    first_day = date.fromisoformat(timing["start"][:10]) if local_start else clock.reading(start).date()
    working = working_test(timing["calendar"]) if "calendar" in timing else lambda day: True
    on_holiday = timing.get("on_holiday", "skip")
    round_the_clock = timing["kind"] == "cron" and timing["expression"].split()[1] == "*"

    due = set()
    for day in (around + n * DAY for n in range(-REACH, 43)):
        direction = {"next": 1, "previous": -1}.get(on_holiday, 0)
        moves = (day + n * direction * DAY for n in range(32))
        target = day if on_holiday == "run" else next(filter(working, moves), None)
        if target is None:
            continue
        if timing["kind"] == "interval":
            due.update(run for run in interval_runs(timing, clock, day, start) if start <= run <= end)
            continue
        for text in clocks_on(timing, day, first_day, working):
            reading = at(target, text)
            for run in clock.showing.get(reading, []) if round_the_clock else [clock.reaches(reading)]:
                if start <= (run if target == day else clock.reaches(at(day, text))) <= end:
                    due.add(run)

    def releases(reading):
        return (on_holiday == "run" or working(reading.date())) and is_open(timing, reading)

    runs, opening = set(), 0
    for run in sorted(due):
        if is_open(timing, clock.reading(run)):
            runs.add(run)
        elif timing.get("outside_window") != "skip":
            opening = max(opening, bisect_left(clock.ticks, run))
            while clock.ticks[opening] - run <= 31 * DAY and not releases(clock.readings[opening]):
                opening += 1
            if clock.ticks[opening] - run <= 31 * DAY:
                runs.add(clock.ticks[opening])
    return sorted(run for run in runs if start <= run <= end)
