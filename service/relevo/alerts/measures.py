"""What lasting conditions go by, measured for a whole queue or for one schedule's runs."""

from datetime import timedelta
from typing import NamedTuple

import asyncpg

from relevo.alerts.watches import Watch
from relevo.base.database import Connection

EXAMPLES = 10
USUAL_OF = 200


class Measure(NamedTuple):
    """In both queries $1 is the id of what is measured."""

    of_queue: str
    of_schedule: str

    async def rows(self, conn: Connection, watch: Watch, *arguments: int | timedelta) -> list[asyncpg.Record]:
        if watch.schedule_id:
            return await conn.fetch(self.of_schedule, watch.schedule_id, *arguments)
        return await conn.fetch(self.of_queue, watch.queue_id, *arguments)

    async def row(self, conn: Connection, watch: Watch, *arguments: int | timedelta) -> asyncpg.Record:
        return (await self.rows(conn, watch, *arguments))[0]


# What is deferred to a later time is not kept waiting.
_WAITING_RUNS = """
    schedule_slots slot JOIN items i ON i.id = slot.item_id
        JOIN waiting w ON (w.queue_id, w.item_id) = (i.queue_id, i.id)
    WHERE slot.schedule_id = $1 AND slot.state IN ('waiting', 'running') AND w.state <> 'deferred'
"""
# The bound on `scheduled_for` lets the index narrow a long history.
_ENDED_RUNS = """
    schedule_slots WHERE schedule_id = $1 AND finished_at > now() - $2::interval
        AND scheduled_for > now() - $2::interval - interval '31 days'
"""

# With the limit to go by when the rule sets none, if there is one.
LINE_LENGTH = Measure(
    """SELECT (SELECT coalesce(sum(n), 0)::bigint FROM item_counts WHERE (queue_id, batch_id, status) = ($1, 0, 'new'))
        - (SELECT count(*) FROM waiting WHERE queue_id = $1 AND state = 'deferred'), NULL::int""",
    f"""SELECT (SELECT count(*) FROM {_WAITING_RUNS}), (settings -> 'concurrency' ->> 'max_waiting')::int / 2
        FROM schedules WHERE id = $1""",
)
LONGEST_WAIT = Measure(
    "SELECT coalesce(date_part('epoch', now() - min(since)), 0) FROM oldest_waiting($1)",
    f"SELECT coalesce(date_part('epoch', now() - min(w.since)), 0) FROM {_WAITING_RUNS}",
)
# Successes and final failures in a period.
OUTCOMES = Measure(
    """SELECT coalesce(sum(n) FILTER (WHERE became = 'successful'), 0)::bigint,
            coalesce(sum(n) FILTER (WHERE became IN ('failed', 'abandoned')), 0)::bigint
        FROM minute_counts
        WHERE queue_id = $1 AND was = 'in_progress' AND minute >= date_trunc('minute', now() - $2::interval)""",
    f"SELECT count(*) FILTER (WHERE state = 'successful'), count(*) FILTER (WHERE state = 'failed') FROM {_ENDED_RUNS}",
)
LATEST_FAILURES = Measure(
    f"""SELECT latest.* FROM unnest('{{failed,abandoned}}'::item_status[]) AS wanted, LATERAL (
            SELECT item_id, finished_at FROM results
            WHERE queue_id = $1 AND status = wanted AND status <> 'successful' ORDER BY item_id DESC LIMIT {EXAMPLES}
        ) AS latest
        WHERE finished_at >= date_trunc('minute', now() - $2::interval) ORDER BY finished_at DESC LIMIT {EXAMPLES}""",
    f"SELECT item_id, finished_at FROM {_ENDED_RUNS} AND state = 'failed' ORDER BY finished_at DESC LIMIT {EXAMPLES}",
)
# The median of recent successes. A schedule with none has its estimate.
USUAL_SECONDS = Measure(
    f"""SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY date_part('epoch', finished_at - started_at))
        FROM (
            SELECT * FROM results WHERE queue_id = $1 AND finished_at < 'infinity'
            ORDER BY finished_at DESC LIMIT {USUAL_OF}
        ) AS recent
        WHERE status = 'successful'""",
    f"""SELECT coalesce(percentile_cont(0.5) WITHIN GROUP (ORDER BY duration_seconds),
            (SELECT (settings ->> 'estimate_seconds')::float8 FROM schedules WHERE id = $1))
        FROM (
            SELECT * FROM schedule_slots WHERE schedule_id = $1 ORDER BY scheduled_for DESC LIMIT {USUAL_OF}
        ) AS recent
        WHERE state = 'successful'""",
)
RUNNING_LONGER_THAN = Measure(
    *(
        f"""SELECT item_id, now(), date_part('epoch', now() - started_at), count(*) OVER () FROM leases
            WHERE {column} = $1 AND started_at < now() - $2::interval ORDER BY started_at LIMIT {EXAMPLES}"""
        for column in ("queue_id", "schedule_id")
    )
)
