"""The duty that checks the rules which the feed cannot drive."""

import time

from relevo.alerts.conditions import CONDITIONS
from relevo.alerts.definition import FAILURE_KINDS, KINDS, When
from relevo.alerts.message import Event
from relevo.alerts.news import gather
from relevo.alerts.occurrences import report_occurrences
from relevo.alerts.watches import Watch, rule_turn
from relevo.base.database import Connection
from relevo.base.durations import rough_duration
from relevo.base.wording import utc_clock
from relevo.items.engine import Engine

EVERY_SECONDS = 3
LONGEST_REST_SECONDS = 60
REST_FACTOR = 100  # A rule rests this many times as long as its check took, so a huge queue costs 1% of a core.
STEP = 25

# A rule that the feed drives needs checking only while it may have an outage to tell of.
NEEDS_CHECKS = """check_at IS NOT NULL AND (
    kind NOT IN ('failed_attempt', 'final_failure')
    OR queue_id IN (SELECT queue_id FROM breakers WHERE tripped_at IS NOT NULL)
    OR EXISTS (SELECT FROM alert_marks WHERE rule_id = id)
)"""
# Putting off the next turn first keeps other servers away, and a check that fails from holding up the rest.
_TAKE = f"""
    UPDATE alert_rules SET check_at = now() + make_interval(secs => $2) WHERE id = ANY(ARRAY(
        SELECT id FROM alert_rules WHERE check_at <= now() AND {NEEDS_CHECKS}
        ORDER BY check_at LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED
    )) RETURNING id
"""
_TELLS_OF_OUTAGES = """
    SELECT EXISTS (SELECT FROM alert_marks WHERE rule_id = $1 AND kind = 'outage') OR $1 = (
        SELECT min(id) FILTER (WHERE enabled AND kind = ANY($3)) FROM alert_rules WHERE queue_id = $2
        HAVING NOT bool_or(kind = 'outage')
    )
"""


async def check_due_rules(engine: Engine) -> None:
    for (rule_id,) in await engine.db.fetch(_TAKE, STEP, EVERY_SECONDS):
        async with rule_turn(engine, rule_id) as (conn, watch):
            if watch:
                await _check(conn, watch)


async def _check(conn: Connection, watch: Watch) -> None:
    began, kind = time.monotonic(), watch.rule.when
    if KINDS[kind].source == "condition":
        await _report_condition(conn, watch, kind)
    elif KINDS[kind].source == "event":
        await report_occurrences(conn, watch)
    may_stand_in = kind in FAILURE_KINDS and not watch.schedule_id
    if may_stand_in and await conn.fetchval(_TELLS_OF_OUTAGES, watch.id, watch.queue_id, FAILURE_KINDS):
        await _report_condition(conn, watch, "outage")
    await conn.execute(
        "UPDATE alert_rules SET checked_at = now(), check_at = greatest(check_at, now() + make_interval(secs => $2)) "
        "WHERE id = $1",
        watch.id,
        min(LONGEST_REST_SECONDS, REST_FACTOR * (time.monotonic() - began)),
    )


async def _report_condition(conn: Connection, watch: Watch, kind: When) -> None:
    """Once when it begins, and once when it ends."""
    (row,) = await conn.fetch(
        "SELECT now(), (SELECT at FROM alert_marks WHERE (rule_id, kind) = ($1, $2))", watch.id, kind
    )
    now, firing_since = row
    finding = await CONDITIONS[kind](conn, watch)
    if finding and not firing_since:
        await conn.execute("INSERT INTO alert_marks (rule_id, kind, mark) VALUES ($1, $2, 0)", watch.id, kind)
        await gather(conn, watch, kind, [*finding.evidence, Event(at=now, text=finding.text, state="firing")])
    elif firing_since and not finding:
        await conn.execute("DELETE FROM alert_marks WHERE (rule_id, kind) = ($1, $2)", watch.id, kind)
        lasted = rough_duration((now - firing_since).total_seconds())
        text = f"Cleared after {lasted}; it began at {utc_clock(firing_since)}."
        await gather(conn, watch, kind, [Event(at=now, text=text, state="cleared")])
