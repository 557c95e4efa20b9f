"""How schedules are doing. Days are UTC days, and the last is today."""

from datetime import date, datetime

from msgspec import Struct

from relevo.access.callers import Caller
from relevo.base.store import Store
from relevo.monitoring.scope import schedule_folder_ids, snapshot, watched_schedule
from relevo.monitoring.upcoming import UpcomingRuns, upcoming_runs
from relevo.schedules.catalog import read_schedules

DAYS = 30
MOST_FAILING = 10

_TODAY = "(now() AT TIME ZONE 'UTC')::date"
_WATCHED = "s.folder_id = ANY($1) AND ($2::int IS NULL OR s.id = $2)"
_IDS = f"(SELECT id FROM schedules s WHERE {_WATCHED})"
_SUMS = "coalesce(sum(successful), 0), coalesce(sum(failed), 0), coalesce(sum(missed), 0), coalesce(sum(seconds), 0)"
_BY_DAY = f"""
    SELECT {_TODAY} - ago, {_SUMS} FROM generate_series(0, {DAYS - 1}) AS ago
        LEFT JOIN schedule_days d ON d.day = {_TODAY} - ago AND d.schedule_id IN {_IDS}
    GROUP BY ago ORDER BY ago DESC
"""
_FAILING = f"""
    SELECT s.name, {_SUMS} FROM schedule_days JOIN schedules s ON s.id = schedule_id
    WHERE {_WATCHED} AND day > {_TODAY} - {DAYS}
    GROUP BY s.id HAVING sum(failed + missed) > 0 ORDER BY sum(failed + missed) DESC, s.name_key LIMIT {MOST_FAILING}
"""
_NOW = f"""
    SELECT now(), count(*) FILTER (WHERE state = 'running'), count(*) FILTER (WHERE state = 'waiting'),
        (SELECT count(*) FROM incidents WHERE resolved_at IS NULL AND schedule_id IN {_IDS})
    FROM schedule_slots WHERE state IN ('waiting', 'running') AND schedule_id IN {_IDS}
"""


class RunFigures(Struct):
    """Runs that were skipped, replaced, stopped or cancelled count for nothing."""

    successful: int
    failed: int
    missed: int
    success_rate: float | None  # From 0 to 1.
    mean_seconds: float | None  # Of the successful ones.


class DayOfRuns(Struct):
    day: date
    runs: RunFigures


class FailingSchedule(Struct):
    schedule: str
    runs: RunFigures


class ScheduleHealth(Struct):
    schedules: int
    paused: int
    running: int
    waiting: int
    open_incidents: int
    next_24_hours: UpcomingRuns
    last_7_days: RunFigures
    last_30_days: RunFigures
    duration_trend: float | None  # 0.25 when runs took a quarter longer in the last 7 days than in the 7 before.
    days: list[DayOfRuns]
    most_failing: list[FailingSchedule]  # Over 30 days.


async def schedule_health(store: Store, caller: Caller, name: str | None = None) -> ScheduleHealth:
    """Of one schedule, or of all that the caller may watch."""
    only = None if name is None else (await watched_schedule(store, caller, name)).id
    watched = schedule_folder_ids(caller), only
    async with snapshot(store) as conn:
        schedules = await read_schedules(conn, _WATCHED, *watched)
        days = await conn.fetch(_BY_DAY, *watched)
        failing = await conn.fetch(_FAILING, *watched)
        now: datetime
        ((now, running, waiting, open_incidents),) = await conn.fetch(_NOW, *watched)

    def over(span: slice) -> RunFigures:
        return _figures(*map(sum, zip(*(day[1:] for day in days[span]), strict=True)))

    week, before = over(slice(-7, None)), over(slice(-14, -7))
    return ScheduleHealth(
        schedules=len(schedules),
        paused=sum(schedule.paused for schedule in schedules),
        running=running,
        waiting=waiting,
        open_incidents=open_incidents,
        next_24_hours=await upcoming_runs(schedules, now),
        last_7_days=week,
        last_30_days=over(slice(None)),
        duration_trend=week.mean_seconds / before.mean_seconds - 1
        if week.mean_seconds and before.mean_seconds
        else None,
        days=[DayOfRuns(day[0], _figures(*day[1:])) for day in days],
        most_failing=[FailingSchedule(row[0], _figures(*row[1:])) for row in failing],
    )


def _figures(successful: int, failed: int, missed: int, seconds: float) -> RunFigures:
    ended = successful + failed + missed
    rate = successful / ended if ended else None
    return RunFigures(successful, failed, missed, rate, seconds / successful if successful else None)


async def prune_schedule_days(store: Store) -> None:
    await store.db.execute(f"DELETE FROM schedule_days WHERE day < {_TODAY} - {DAYS}")
