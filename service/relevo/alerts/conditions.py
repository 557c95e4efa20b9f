"""Lasting conditions. Each gives a finding while it holds."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from typing import NamedTuple

from relevo.alerts import measures
from relevo.alerts.definition import When
from relevo.alerts.message import Event
from relevo.alerts.watches import Watch
from relevo.base.database import Connection
from relevo.base.durations import rough_duration
from relevo.base.wording import plural, utc_clock
from relevo.monitoring.outlooks import read_outlooks
from relevo.monitoring.overview import HAS_READY

LEAST_FOR_A_RATE = 5

# A robot would not help work that a window, lock or limit holds.
_UNATTENDED = f"""
    SELECT NOT paused AND {HAS_READY} AND NOT EXISTS (SELECT FROM working_robots WHERE queue_id = $1)
        AND NOT EXISTS (SELECT FROM robot_sightings WHERE queue_id = $1 AND seen_at > now() - $2::interval)
    FROM queues q WHERE id = $1
"""


class Finding(NamedTuple):
    text: str
    evidence: Sequence[Event] = ()


async def _running_long(conn: Connection, watch: Watch) -> Finding | None:
    (usual,) = await measures.USUAL_SECONDS.row(conn, watch)
    if usual is None:
        return None
    limit = timedelta(seconds=max(min(usual * watch.threshold / 100, 10**9), watch.seconds))
    rows = await measures.RUNNING_LONGER_THAN.rows(conn, watch, limit)
    if not rows:
        return None
    evidence = [
        Event(at=now, item_id=item_id, text=f"Running for {rough_duration(run)}.") for item_id, now, run, _ in rows
    ]
    running = plural(rows[0][-1], watch.noun)
    return Finding(f"{running} still running past {watch.threshold}% of the usual {rough_duration(usual)}.", evidence)


async def _line_too_long(conn: Connection, watch: Watch) -> Finding | None:
    length, own_limit = await measures.LINE_LENGTH.row(conn, watch)
    limit = watch.threshold if watch.rule.threshold or own_limit is None else min(own_limit, watch.threshold)
    return Finding(f"{plural(length, watch.noun)} waiting; the limit is {limit:,}.") if length > limit else None


async def _line_too_old(conn: Connection, watch: Watch) -> Finding | None:
    (waited,) = await measures.LONGEST_WAIT.row(conn, watch)
    if waited <= watch.seconds:
        return None
    return Finding(
        f"The oldest {watch.noun} has waited {rough_duration(waited)}; the limit is {rough_duration(watch.seconds)}."
    )


async def _no_robot(conn: Connection, watch: Watch) -> Finding | None:
    (waited,) = await measures.LONGEST_WAIT.row(conn, watch)
    if waited > watch.seconds and await conn.fetchval(_UNATTENDED, watch.queue_id, timedelta(seconds=watch.seconds)):
        return Finding(f"Work has waited {rough_duration(waited)}, and no robot is asking for it. Start one.")
    return None


async def _repeated_failures(conn: Connection, watch: Watch) -> Finding | None:
    _, failed = await measures.OUTCOMES.row(conn, watch, timedelta(seconds=watch.seconds))
    if failed < watch.threshold:
        return None
    text = f"{plural(failed, watch.noun)} failed in the last {rough_duration(watch.seconds)}."
    return Finding(text, await _latest_failures(conn, watch))


async def _low_success_rate(conn: Connection, watch: Watch) -> Finding | None:
    successful, failed = await measures.OUTCOMES.row(conn, watch, timedelta(seconds=watch.seconds))
    ended = successful + failed
    if ended < LEAST_FOR_A_RATE or 100 * successful >= watch.threshold * ended:
        return None
    text = (
        f"{successful:,} of {plural(ended, watch.noun)} succeeded in the last {rough_duration(watch.seconds)} "
        f"({100 * successful // ended}%); the limit is {watch.threshold}%."
    )
    return Finding(text, await _latest_failures(conn, watch))


async def _sla_at_risk(conn: Connection, watch: Watch) -> Finding | None:
    outlook = (await read_outlooks(conn, [watch.queue_id])).get(watch.queue_id)
    if outlook is None or not (outlook.at_risk or outlook.out_of_sla):
        return None
    text = f"{plural(outlook.at_risk, 'item')} at risk, and {outlook.out_of_sla:,} late or expected to be."
    needed = f" Robots: {outlook.robots} working, {outlook.robots_needed} needed." if outlook.robots_needed else ""
    return Finding(text + needed)


async def _sla_broken(conn: Connection, watch: Watch) -> Finding | None:
    outlook = (await read_outlooks(conn, [watch.queue_id])).get(watch.queue_id)
    if outlook is None or not outlook.already_late:
        return None
    return Finding(f"{plural(outlook.already_late, 'unfinished item')} past the deadline.")


async def _outage(conn: Connection, watch: Watch) -> Finding | None:
    row = await conn.fetchrow(
        "SELECT tripped_at, breaker_failures, probe_seconds FROM breakers JOIN queues ON id = queue_id "
        "WHERE queue_id = $1 AND tripped_at IS NOT NULL",
        watch.queue_id,
    )
    if row is None:
        return None
    latest = await conn.fetch(
        "SELECT item_id, finished_at FROM results WHERE queue_id = $1 AND finished_at <= $2 "
        "AND finished_at > $2 - interval '1 day' AND outcome = 'application' ORDER BY finished_at DESC LIMIT $3",
        *(watch.queue_id, row["tripped_at"], min(row["breaker_failures"], measures.EXAMPLES)),
    )
    text = (
        f"Paused at {utc_clock(row['tripped_at'])} after {plural(row['breaker_failures'], 'application failure')} in a "
        f"row. One item is tried every {rough_duration(row['probe_seconds'])}, and a success resumes the queue."
    )
    return Finding(text, [Event(at=at, item_id=item_id) for item_id, at in reversed(latest)])


async def _latest_failures(conn: Connection, watch: Watch) -> list[Event]:
    rows = await measures.LATEST_FAILURES.rows(conn, watch, timedelta(seconds=watch.seconds))
    return [Event(at=at, item_id=item_id) for item_id, at in reversed(rows)]


CONDITIONS: dict[When, Callable[[Connection, Watch], Awaitable[Finding | None]]] = {
    "running_long": _running_long,
    "line_too_long": _line_too_long,
    "line_too_old": _line_too_old,
    "no_robot": _no_robot,
    "repeated_failures": _repeated_failures,
    "low_success_rate": _low_success_rate,
    "sla_at_risk": _sla_at_risk,
    "sla_broken": _sla_broken,
    "outage": _outage,
}
