"""Gathers what a rule has to tell until its alert is due.

A digest waits for its period. Any other rule tells at once, until it has spent a burst's allowance; from then on it
tells once a minute. A rule's news is one row of bounded size, so a flood costs neither messages nor memory.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from relevo.alerts.definition import When
from relevo.alerts.message import Event
from relevo.alerts.watches import Watch
from relevo.base.database import Connection
from relevo.base.documents import encode

EVENTS_KEPT = 500
BURST = 10
PACE = timedelta(minutes=1)

_GATHER = f"""
    INSERT INTO alert_news AS news (rule_id, kind, n, events, first_at, due_at)
    VALUES ($1, $2, $3, $4, $5, now() + $6::interval)
    ON CONFLICT (rule_id, kind) DO UPDATE SET n = news.n + excluded.n,
        events = (news.events || excluded.events)[cardinality(news.events) + cardinality($4) - {EVENTS_KEPT} + 1:],
        first_at = CASE WHEN news.n = 0 THEN excluded.first_at ELSE least(news.first_at, excluded.first_at) END,
        due_at = coalesce(news.due_at, greatest(excluded.due_at, news.paced_until - $7::interval))
"""


async def gather(
    conn: Connection,
    watch: Watch,
    kind: When,
    events: Sequence[Event],
    count: int | None = None,
    first_at: datetime | None = None,
) -> None:
    """`events` are oldest first. `count` and `first_at` are for a caller that gives only the latest."""
    if not events:
        return
    # An outage that another kind of rule tells of does not wait for that rule's digest.
    period = timedelta(seconds=(watch.rule.digest_seconds or 0) if kind == watch.rule.when else 0)
    kept = [encode(event).decode() for event in events[-EVENTS_KEPT:]]
    await conn.execute(
        _GATHER, watch.id, kind, count or len(events), kept, first_at or events[0].at, period, (BURST - 1) * PACE
    )
