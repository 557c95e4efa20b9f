"""The timed runs of the next 24 hours."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from heapq import merge
from itertools import islice, repeat, takewhile

from msgspec import Struct

from relevo.base.documents import encode
from relevo.base.errors import Problem
from relevo.schedules.catalog import OpenSchedule

MOST_COUNTED = 1_440  # For one schedule: a run a minute.
SHOWN = 50


class UpcomingRun(Struct):
    at: datetime
    schedule: str


class UpcomingRuns(Struct):
    count: int
    more: bool  # Some schedule runs too often for all its runs to be counted.
    first: list[UpcomingRun]


async def upcoming_runs(schedules: Iterable[OpenSchedule], now: datetime) -> UpcomingRuns:
    end = now + timedelta(days=1)
    alike: dict[bytes, list[datetime]] = {}
    runs: dict[str, list[datetime]] = {}
    for schedule in schedules:
        key = encode(
            (schedule.settings.timing, schedule.next_at, schedule.moved_from, schedule.paused, schedule.paused_until)
        )
        if key not in alike:
            # One that cannot fire, say for a time zone that is gone, has no runs to count.
            with suppress(Problem):
                alike[key] = list(islice(takewhile(lambda at: at < end, schedule.coming_runs()), MOST_COUNTED + 1))
            await asyncio.sleep(0)
        runs[schedule.name] = alike.get(key, [])
    in_order = merge(*(zip(instants, repeat(name)) for name, instants in runs.items()))
    return UpcomingRuns(
        count=sum(min(len(instants), MOST_COUNTED) for instants in runs.values()),
        more=any(len(instants) > MOST_COUNTED for instants in runs.values()),
        first=[UpcomingRun(*run) for run in islice(in_order, SHOWN)],
    )
