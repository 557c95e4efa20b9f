"""What needs action now, the most pressing first."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, get_args

import asyncpg
from msgspec import Struct

from relevo.access.callers import Caller
from relevo.base.store import Store
from relevo.base.wording import plural
from relevo.monitoring.overview import QueueStatus, read_statuses
from relevo.monitoring.scope import schedule_folder_ids, snapshot, watched_queue_ids

NO_ROBOT_SECONDS = 60
MOST_COUNTED = 1_000

ConcernKind = Literal[
    "outcome_unknown", "breaker_tripped", "sla_breach", "no_robot", "schedule_stuck", "missed_runs", "failed_runs",
    "sla_at_risk", "failures_to_review",
]  # fmt: skip
_KINDS: tuple[ConcernKind, ...] = get_args(ConcernKind)
_CAN_WAIT = ("sla_at_risk", "failures_to_review")

_NEEDING_A_PERSON = f"""
    SELECT queue, unknown, (
        SELECT count(*) FROM (
            SELECT FROM results WHERE queue_id = queue AND outcome_unknown = unknown
                AND status IN ('failed', 'abandoned') AND (outcome_unknown OR review_status <> 'verified')
            LIMIT {MOST_COUNTED + 1}
        ) AS counted
    )
    FROM unnest($1::int[]) AS queue, unnest('{{true,false}}'::boolean[]) AS unknown
"""
_SCHEDULES = """
    SELECT s.name, s.problem, i.id, i.opened_at, i.failed, i.missed
    FROM schedules s LEFT JOIN incidents i ON i.schedule_id = s.id AND i.resolved_at IS NULL
    WHERE s.folder_id = ANY($1) AND (i.id IS NOT NULL OR s.problem IS NOT NULL) ORDER BY s.name_key
"""


class Concern(Struct):
    kind: ConcernKind
    message: str  # What is wrong and what to do, without the queue's or schedule's name.
    count: int
    more: bool = False  # Counting stopped at `count`.
    since: datetime | None = None
    queue: str | None = None
    schedule: str | None = None
    incident_id: int | None = None
    urgent: bool = True


class Attention(Struct):
    concerns: list[Concern]


async def needs_attention(store: Store, caller: Caller) -> Attention:
    queue_ids = await watched_queue_ids(store, caller)
    async with snapshot(store) as conn:
        # The statistics may not know yet how few rows a queue has here.
        await conn.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off")
        stuck = {(queue_id, unknown): n for queue_id, unknown, n in await conn.fetch(_NEEDING_A_PERSON, queue_ids)}
        queues = await read_statuses(conn, caller, queue_ids)
        schedules = await conn.fetch(_SCHEDULES, schedule_folder_ids(caller))
    concerns = [concern for row in schedules for concern in _of_schedule(row)]
    for queue in queues:
        for concern in _of_queue(queue, unknown=stuck[queue.id, True], to_review=stuck[queue.id, False]):
            concern.queue, concern.urgent = queue.name, concern.kind not in _CAN_WAIT
            concerns.append(concern)
    return Attention(sorted(concerns, key=lambda concern: _KINDS.index(concern.kind)))


def _of_queue(queue: QueueStatus, unknown: int, to_review: int) -> Iterator[Concern]:
    if unknown:
        yield _capped("outcome_unknown", unknown, "may or may not have been done. Check, then settle as done or not.")
    if to_review:
        yield _capped("failures_to_review", to_review, "failed and can be reviewed.")
    if breaker := queue.breaker:
        message = (
            f"Paused itself after {plural(breaker.failures, 'failure')} in a row. It resumes when a probe succeeds."
        )
        yield Concern("breaker_tripped", message, breaker.failures, since=breaker.tripped_at)
    oldest = queue.oldest_waiting
    if oldest and oldest.seconds > NO_ROBOT_SECONDS and queue.has_ready and not (queue.robots or queue.paused):
        message = f"{plural(queue.counts.new, 'item')} waiting, and no robot is asking for work. Start one."
        yield Concern("no_robot", message, queue.counts.new, since=oldest.since)
    if sla := queue.sla:
        advice = sla.note or ""
        if sla.robots_needed and sla.robots_needed > sla.robots:
            advice = f"It needs {plural(sla.robots_needed, 'robot')} and has {sla.robots}."
        if sla.out_of_sla:
            message = f"{plural(sla.out_of_sla, 'item')} will be late ({sla.already_late:,} already). {advice}"
            yield Concern("sla_breach", message.strip(), sla.out_of_sla)
        elif sla.at_risk:
            yield Concern("sla_at_risk", f"{plural(sla.at_risk, 'item')} may be late. {advice}".strip(), sla.at_risk)


def _of_schedule(row: asyncpg.Record) -> Iterator[Concern]:
    if row["problem"]:
        yield Concern("schedule_stuck", f"It cannot start runs: {row['problem']}", 1, schedule=row["name"])
    if row["id"]:
        what = " and ".join(f"{plural(row[end], 'run')} {end}" for end in ("failed", "missed") if row[end])
        yield Concern(
            "failed_runs" if row["failed"] else "missed_runs",
            f"{what}. The next success resolves this incident.",
            row["failed"] + row["missed"],
            since=row["opened_at"],
            schedule=row["name"],
            incident_id=row["id"],
        )


def _capped(kind: ConcernKind, count: int, rest: str) -> Concern:
    more, count = count > MOST_COUNTED, min(count, MOST_COUNTED)
    return Concern(kind, f"{'Over ' * more}{plural(count, 'item')} {rest}", count, more)
