"""Random timings around awkward clock changes give the same runs as a literal walk through the rules."""

import os
import random
from datetime import UTC, date, datetime, time, timedelta
from itertools import takewhile

import pytest

from relevo.base.documents import convert
from relevo.schedules.timing import Timing, describe, runs_after, window_state
from tests.timing.brute_force import DAY, NAMES, all_runs, clock_of, is_open

TIMINGS_PER_PLACE = int(os.environ.get("RELEVO_TIMINGS_PER_PLACE", "16"))
PLACES = [
    ("Europe/Madrid", date(2026, 3, 29)),
    ("Europe/Madrid", date(2026, 10, 25)),
    ("America/Santiago", date(2026, 9, 6)),  # No midnight.
    ("America/Havana", date(2026, 11, 1)),  # Two midnights.
    ("America/Nuuk", date(2026, 3, 28)),  # The gap ends on the next day.
    ("Africa/Cairo", date(2026, 10, 29)),  # The day's last hour comes twice.
    ("Australia/Lord_Howe", date(2026, 4, 5)),  # Half-hour changes.
    ("Australia/Lord_Howe", date(2026, 10, 4)),
    ("Pacific/Apia", date(2011, 12, 30)),  # A whole day is missing.
    ("Asia/Kathmandu", date(2028, 2, 29)),
]


def random_timing(rng, zone, around):
    def clock():
        return f"{rng.choice([0, 1, 2, 2, 3, 23, rng.randrange(24)]):02}:{rng.randrange(4) * 15:02}"

    def some(make, most=3):
        return [make() for _ in range(rng.randint(1, most))]

    def weekdays():
        return rng.sample(NAMES, rng.randint(1, 7))

    def day(earliest, latest):
        return around + rng.randint(earliest, latest) * DAY

    def moment(earliest, latest):
        return f"{day(earliest, latest)}{rng.choice(['', f'T{clock()}', f'T{clock()}Z'])}"

    def maybe(chance, **fields):
        return fields if rng.random() < chance else {}

    def span():
        first, last = clock(), clock()
        return {"from": first, "to": last} if first != last else span()

    def window():
        return span() | maybe(0.2, to="24:00") | maybe(0.5, weekdays=weekdays())

    kind = rng.choice(["cron", "cron", "once", "interval", "interval", "daily", "weekly", "monthly", "yearly"])
    timing = {"kind": kind, "timezone": zone} | maybe(0.4, start=moment(-20, 0)) | maybe(0.3, end=moment(2, 12))
    if rng.random() < 0.6:
        closing = day(-45, 5)
        shutdown = [str(closing + n * DAY) for n in range(rng.choice([0, 0, 0, 40]))]
        timing["calendar"] = (
            {"extra_holidays": shutdown + some(lambda: str(day(-8, 8))[rng.choice([0, 5]) :], 5)}
            | rng.choice([{}, {"country": "ES", "subdivision": "MD"}, {"country": "SA"}])
            | maybe(0.3, working_weekdays=weekdays())
            | maybe(0.3, extra_working_days=some(lambda: str(day(-8, 8))))
            | maybe(0.5, bridge_days=True)
        )
        timing["on_holiday"] = rng.choice(["skip", "run"] + ["next", "previous"] * 2 * (kind != "interval"))
    timing |= maybe(0.4, allowed_windows=some(window)) | maybe(0.4, forbidden_windows=some(window))
    timing |= maybe(0.3, outside_window="skip")
    if kind == "cron":
        minutes = ",".join(some(lambda: clock()[3:], 2))
        hours = rng.choice(["*", ",".join(some(lambda: clock()[:2]))])
        return timing | {"expression": f"{minutes} {hours} * * {rng.choice(['*', ','.join(weekdays())])}"}
    if kind == "once":
        return timing | {"at": f"{day(-3, 3)}T{clock()}"}
    if kind == "interval":
        timing |= maybe(0.5, **span()) | maybe(0.4, weekdays=weekdays())
        return timing | {"every_seconds": rng.choice([1800, 3600, 4321, 7200, 46800, 200_000])}
    timing |= maybe(0.6 * ("start" in timing), every=rng.randint(2, 3))
    if kind == "weekly" and rng.random() < 0.5:
        return timing | {"times_by_weekday": {name: some(clock) for name in weekdays()}}
    timing["times"] = some(clock)
    if kind in ("daily", "weekly"):
        return timing | maybe(1 if kind == "weekly" else 0.4, weekdays=weekdays())
    longest = 29 if kind == "yearly" else 31
    return (
        timing
        | {"days": some(lambda: rng.choice([1, -1]) * rng.choice([1, longest, rng.randint(1, longest)]))}
        | maybe(kind == "yearly", month=day(-5, 5).month)
        | maybe(0.5, missing_day="skip")
        | maybe(0.5 * ("calendar" in timing), working_days=some(lambda: rng.choice([1, 2, 21, -1, -3, -23])))
        | maybe(0.5, nth_weekdays=some(lambda: {"weekday": rng.choice(NAMES), "nth": rng.choice([1, 4, 5, -1, -5])}))
    )


@pytest.mark.parametrize(("zone", "around"), PLACES)
def test_runs_and_windows_match_a_literal_walk(zone, around):
    rng = random.Random(f"{zone} {around}")
    clock, middle, compared = clock_of(zone, around), datetime.combine(around, time(), UTC), 0
    first, last = middle - 9 * DAY, middle + 9 * DAY
    for _ in range(TIMINGS_PER_PLACE):
        written = random_timing(rng, zone, around)
        timing = convert(written, Timing)
        expected = [run for run in all_runs(written, around) if first < run <= last]
        assert list(takewhile(last.__ge__, runs_after(timing, first, {}))) == expected, written
        compared += len(expected)
        # Asking from any instant gives the same next run, even one that was moved or is still waiting.
        instants = [middle + timedelta(seconds=rng.uniform(-3, 3) * 86_400) for _ in range(5)]
        for run in rng.sample(expected, min(len(expected), 5)):
            instants += [run, run - timedelta(microseconds=1)]
        for after in instants:
            found = next(takewhile(last.__ge__, runs_after(timing, after, {})), None)
            assert found == next(filter(after.__lt__, expected), None), (written, after)

        state, change = window_state(timing, instants[0], {})
        assert state == is_open(written, clock.reading(instants[0])), written
        ahead = (tick for tick in clock.ticks if instants[0] < tick < instants[0] + 15 * DAY)
        if "allowed_windows" in written or "forbidden_windows" in written:
            assert change == next((tick for tick in ahead if is_open(written, clock.reading(tick)) != state), None)
        assert zone in describe(timing)
    assert compared > 100
