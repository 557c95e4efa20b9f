"""The SLA forecast: will the backlog meet its deadlines, when will it end, and how many robots does it need."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct, structs

from relevo.access.callers import Caller
from relevo.base.database import Connection
from relevo.base.errors import invalid_field
from relevo.base.fields import name_key
from relevo.base.store import Store
from relevo.monitoring.backlog import Backlog, read_backlog
from relevo.monitoring.deadlines import MAX_ROBOTS, by_the_clock, replay, robots_needed
from relevo.monitoring.finish import finish_range
from relevo.monitoring.pace import Pace, count_robots, measure_pace, read_attempts
from relevo.monitoring.scope import snapshot, watched_queue
from relevo.queues.catalog import OpenQueue

LEAST_SAMPLE = 10
_P90 = 1.28  # Standard errors.
_FURTHEST_SECONDS = 1_000 * 365 * 86_400

# A backlog schedule starts robots when there is work, as far as there are robots to take its runs.
_RUNS_TO_COME = """
    SELECT least(
        runs_for_backlog($3, threshold, items_per_run, max_runs),
        (SELECT coalesce(sum(greatest(held, 1)), 0) FROM working_robots WHERE queue_id = target_queue_id)
    )
    FROM schedules WHERE watched_queue_id = $1 AND name_key = $2 AND NOT paused
"""

State = Literal["no_data", "ok", "at_risk", "breach"]


class Outlook(Struct, kw_only=True):
    """The counts cover waiting and running items. With `no_data` they go by the clock alone."""

    state: State
    in_sla: int
    at_risk: int
    out_of_sla: int
    already_late: int  # Those of `out_of_sla` whose deadline has passed.
    robots: int
    robots_needed: int | None
    sample_size: int
    note: str | None  # Why there is no finish time.
    computed_at: datetime


class FinishRange(Struct):
    p10: datetime
    p50: datetime
    p90: datetime


class Forecast(Outlook, kw_only=True):
    finish_at: FinishRange | None
    plain_finish_at: datetime | None  # Backlog times mean handling time, over robots.
    mean_seconds: float | None


@dataclass
class Situation:
    now: datetime
    backlog: Backlog
    pace: Pace
    robots: int
    paused: bool

    def after(self, seconds: float) -> datetime:
        return self.now + timedelta(seconds=min(seconds, _FURTHEST_SECONDS))


async def forecast_queue(store: Store, caller: Caller, name: str, robots: int | None = None) -> Forecast:
    """`robots` asks what would happen with that many, and the queue not paused."""
    queue = await watched_queue(store, caller, name)
    if robots is not None and not 0 <= robots <= MAX_ROBOTS:
        raise invalid_field("robots", f"must be from 0 to {MAX_ROBOTS:,}.")
    async with snapshot(store) as conn:
        situation = await read_situation(conn, queue)
    return await forecast(situation, robots)


async def read_situation(conn: Connection, queue: OpenQueue) -> Situation:
    now: datetime = await conn.fetchval("SELECT now()")
    tripped = await conn.fetchval("SELECT tripped_at FROM breakers WHERE queue_id = $1", queue.id)
    attempts, delays = await read_attempts(conn, queue.id)
    backlog = await read_backlog(conn, queue.id, now)
    working = await conn.fetch("SELECT account_id, held FROM working_robots WHERE queue_id = $1", queue.id)
    robots = count_robots({row["account_id"]: row["held"] for row in working}, attempts)
    if queue.settings.sla and queue.settings.sla.process:
        process = name_key(queue.settings.sla.process)
        robots = max(robots, await conn.fetchval(_RUNS_TO_COME, queue.id, process, backlog.size) or 0)
    return Situation(now, backlog, measure_pace(attempts, delays), robots, queue.settings.paused or bool(tripped))


async def forecast(situation: Situation, what_if: int | None = None) -> Forecast:
    outlook, backlog, pace = await assess(situation, what_if), situation.backlog, situation.pace
    finish_at = plain_finish_at = None
    if outlook.note is None:
        finish_at = FinishRange(*map(situation.after, await finish_range(backlog, pace, outlook.robots)))
        plain_finish_at = situation.after(backlog.size * pace.mean / outlook.robots)
    return Forecast(
        **structs.asdict(outlook), finish_at=finish_at, plain_finish_at=plain_finish_at, mean_seconds=pace.mean or None
    )


async def assess(situation: Situation, what_if: int | None = None) -> Outlook:
    backlog, pace = situation.backlog, situation.pace
    robots = situation.robots if what_if is None else what_if
    known = len(pace.seconds) >= LEAST_SAMPLE
    clock = by_the_clock(backlog)
    late, past_risk, note = clock.late, clock.past_risk, None
    if not known:
        note = f"Too little history: {len(pace.seconds)} of the {LEAST_SAMPLE} finished attempts that a forecast needs."
    elif not backlog.size:
        note = "Nothing is waiting or in progress."
    elif not robots or (situation.paused and what_if is None):
        # Work may start at any moment, so nothing is given up for lost unless the question rules that out.
        note = "The queue is paused." if situation.paused and what_if is None else "No robot is working this queue."
        past_risk = backlog.with_deadline + backlog.with_lone_risk
        late = late if what_if is None else backlog.with_deadline
    else:
        expected = await replay(backlog, pace, robots)
        slow = await replay(backlog, pace, robots, slower=1 + _P90 * pace.doubt)
        late, past_risk = expected.late, max(expected.past_risk, slow.late)
    return Outlook(
        state="no_data" if not known else "breach" if late else "at_risk" if past_risk else "ok",
        in_sla=backlog.size - past_risk,
        at_risk=past_risk - late,
        out_of_sla=late,
        already_late=clock.late,
        robots=robots,
        robots_needed=await robots_needed(backlog, pace) if known else None,
        sample_size=len(pace.seconds),
        note=note,
        computed_at=situation.now,
    )
