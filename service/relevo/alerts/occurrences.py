"""Rules about things that happen once and leave no row in the feed. A check reports those that it has not marked."""

from collections.abc import Callable

import asyncpg

from relevo.alerts.definition import When
from relevo.alerts.message import Event
from relevo.alerts.news import EVENTS_KEPT, gather
from relevo.alerts.watches import Watch
from relevo.base.database import Connection
from relevo.schedules.runs import CANNOT_FIRE
from relevo.schedules.slots import REASONS

# Each gives an `id` and an `at`, and reads the rule as `rule`.
_UNKNOWN_OUTCOMES = """
    SELECT item_id AS id, finished_at AS at FROM results
    WHERE queue_id = $2 AND outcome_unknown AND status <> 'deleted'
        AND (rule.schedule_id IS NULL OR rule.schedule_id = (SELECT schedule_id FROM items WHERE id = item_id))
"""
_MISSED_RUNS = f"""
    SELECT id, scheduled_for AS at, reason, slots FROM (
        SELECT * FROM schedule_slots WHERE schedule_id = rule.schedule_id ORDER BY scheduled_for DESC LIMIT 2000
    ) AS latest WHERE state = 'missed' OR (state = 'skipped' AND reason = '{CANNOT_FIRE}')
"""
# It looks back beyond the last check, for commits that arrived late. A batch that ends with exceptions is marked by
# its plain id, and keeps that mark through people's retries until it is done.
_DONE_BATCHES = """
    WITH told AS (SELECT mark AS id FROM alert_marks WHERE rule_id = rule.id), watched AS (
        TABLE told UNION SELECT id FROM batches WHERE queue_id = $2 AND added > 0
            AND done_at >= greatest(rule.since, rule.checked_at - interval '5 minutes')
    ), counted AS (
        SELECT batch_id AS id, coalesce(sum(n) FILTER (WHERE status = 'successful'), 0) AS successful,
            bool_or(status IN ('new', 'in_progress') AND n > 0) AS busy
        FROM item_counts WHERE queue_id = $2 AND batch_id = ANY(ARRAY(TABLE watched)) GROUP BY 1
    ), unreviewed AS (
        SELECT (SELECT batch_id FROM items WHERE id = item_id) AS id, count(*) AS exceptions FROM results
        WHERE queue_id = $2 AND status IN ('failed', 'abandoned') AND review_status <> 'verified' GROUP BY 1
    )
    SELECT CASE WHEN busy OR exceptions > 0 THEN id ELSE hashtextextended(id || ' ' || successful, 0) END AS id,
        id AS batch_id, CASE WHEN id IN (TABLE told) THEN now() ELSE done_at END AS at, added, successful, exceptions
    FROM counted JOIN batches USING (id) LEFT JOIN unreviewed USING (id) WHERE NOT busy OR id IN (TABLE told)
"""
_MARK = f"""
    WITH found AS MATERIALIZED (
        SELECT candidate.* FROM alert_rules rule, LATERAL ({{}}) AS candidate WHERE rule.id = $1 AND $2::int > 0
    ), forgotten AS (
        DELETE FROM alert_marks WHERE (rule_id, kind) = ($1, $3) AND NOT EXISTS (SELECT FROM found WHERE id = mark)
    ), marked AS (
        INSERT INTO alert_marks (rule_id, kind, mark) SELECT $1, $3, id FROM found ON CONFLICT DO NOTHING RETURNING mark
    )
    SELECT found.*, count(*) OVER () AS n, min(at) OVER () AS first_at FROM found JOIN marked ON mark = id
    ORDER BY at DESC, id DESC LIMIT {EVENTS_KEPT}
"""


def _unknown_outcome(row: asyncpg.Record) -> Event:
    text = "The work may have been done. Check, then settle it as done or not done."
    return Event(at=row["at"], item_id=row["id"], text=text)


def _missed_run(row: asyncpg.Record) -> Event:
    if row["reason"] == CANNOT_FIRE:  # Its own account of why may quote the run's data.
        return Event(at=row["at"], text="The run could not be started; the schedule's `problem` says why.")
    runs = "The run was" if row["slots"] == 1 else f"{row['slots']:,} runs in a row were"
    return Event(at=row["at"], text=f"{runs} missed. {REASONS.get(row['reason'], '')}".strip())


def _done_batch(row: asyncpg.Record) -> Event:
    state = f"has {row['exceptions']:,} to review" if row["exceptions"] else "is done"
    text = f"Batch {row['batch_id']} {state}: {row['successful']:,} of its {row['added']:,} items succeeded."
    return Event(at=row["at"], batch_id=row["batch_id"], exceptions=row["exceptions"], text=text)


_SOURCES: dict[When, tuple[str, Callable[[asyncpg.Record], Event]]] = {
    "outcome_unknown": (_UNKNOWN_OUTCOMES, _unknown_outcome),
    "missed_run": (_MISSED_RUNS, _missed_run),
    "batch_done": (_DONE_BATCHES, _done_batch),
}


async def report_occurrences(conn: Connection, watch: Watch) -> None:
    if rows := await _mark(conn, watch):
        to_event = _SOURCES[watch.rule.when][1]
        await gather(conn, watch, watch.rule.when, [*map(to_event, rows[::-1])], rows[0]["n"], rows[0]["first_at"])


async def pass_over_missed_runs(conn: Connection, watch: Watch) -> None:
    """For a rule that starts now. A slot does not record when it was missed, so the earlier ones are marked."""
    if watch.rule.when == "missed_run":
        await _mark(conn, watch)


async def _mark(conn: Connection, watch: Watch) -> list[asyncpg.Record]:
    kind = watch.rule.when
    return await conn.fetch(_MARK.format(_SOURCES[kind][0]), watch.id, watch.queue_id, kind)
