"""A queue's unfinished work, folded into a few hundred lots so that replaying it costs the same at any size.

Times are in seconds from the start of the transaction; infinity stands for "none".
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from msgspec import Struct

from relevo.base.database import Connection

LOTS = 400
MOST_RISK_TIMES = 20_000  # Each takes a look-up, as `waiting` does not hold it.
# Items share a lot when their deadlines, and the ends of their deferrals, are about equally far off: within 7%.
_EDGES = [timedelta(0), *(timedelta(seconds=10 * 1.07**step) for step in range(260))]


class Lot(Struct, gc=False):
    """Items of one rank, taken to be spread evenly between the first and last of each time."""

    size: int
    rank: int = 2
    first_due: float = math.inf
    last_due: float = math.inf
    first_release: float = 0
    last_release: float = 0
    risk_lead: float = 0  # How long before its deadline an item is at risk.
    retry_number: int = 0
    lone_risk: float = math.inf  # When an item that has no deadline is at risk.


class Running(Struct, gc=False):
    elapsed: float
    due: float
    risk_lead: float
    retry_number: int
    lone_risk: float = math.inf


@dataclass
class Backlog:
    lots: list[Lot]  # In claim order.
    running: list[Running]
    lanes: int | None = None  # How many items groups and gates let run at once.

    @cached_property
    def size(self) -> int:
        return sum(lot.size for lot in self.lots) + len(self.running)

    @cached_property
    def releases(self) -> list[tuple[float, int]]:
        """When each lot becomes ready and its place in the line, latest first."""
        return sorted(((lot.first_release, place) for place, lot in enumerate(self.lots)), reverse=True)

    @cached_property
    def with_deadline(self) -> int:
        waiting = sum(lot.size for lot in self.lots if lot.first_due < math.inf)
        return waiting + sum(running.due < math.inf for running in self.running)

    @cached_property
    def with_lone_risk(self) -> int:
        waiting = sum(lot.size for lot in self.lots if lot.lone_risk < math.inf)
        return waiting + sum(running.lone_risk < math.inf for running in self.running)


def _from_now(instant: str) -> str:
    return f"date_part('epoch', {instant}) - date_part('epoch', now())"


_RISK_LEAD = "greatest(date_part('epoch', i.due_at - i.risk_at), 0)"
_LONE_RISK = f"coalesce(CASE WHEN i.due_at IS NULL THEN {_from_now('i.risk_at')} END, 'infinity')"
_LOTS = f"""
    WITH fine AS (
        SELECT rank, CASE WHEN due < 'infinity' THEN width_bucket(due, $2::timestamptz[]) END AS due_step,
            CASE WHEN state = 'deferred' THEN width_bucket(since, $2) ELSE 0 END AS release_step,
            CASE WHEN $4 THEN (SELECT width_bucket(risk_at, $2) FROM items WHERE id = item_id) END AS risk_step,
            CASE WHEN $3 THEN item_id END AS alone, count(*) AS size, count(*) FILTER (WHERE state = 'held') AS held,
            min(due) AS first_due, max(due) AS last_due, min(since) AS first_release, max(since) AS last_release,
            min(item_id) AS item_id
        FROM waiting WHERE queue_id = $1 GROUP BY 1, 2, 3, 4, 5
    ), lot AS (
        SELECT sum(size)::bigint AS size, rank, min(first_due) AS first_due, max(last_due) AS last_due,
            min(first_release) AS first_release, max(last_release) AS last_release, min(item_id) AS item_id,
            sum(held)::bigint AS held
        FROM fine, (SELECT ceil(sqrt(count(*) / {LOTS}.0))::int FROM fine) AS coarser (by)
        GROUP BY rank, (due_step + by - 1) / by, (release_step + by - 1) / by, (risk_step + by - 1) / by, alone
    )
    SELECT size, rank, {_from_now("first_due")}, {_from_now("last_due")}, greatest(0, {_from_now("first_release")}),
        greatest(0, {_from_now("last_release")}), {_RISK_LEAD}, i.retry_number, {_LONE_RISK}, held
    FROM lot, LATERAL (SELECT * FROM items WHERE id = lot.item_id OFFSET 0) AS i ORDER BY rank, first_due, item_id
"""
_RUNNING = f"""
    SELECT greatest(0, date_part('epoch', now() - l.started_at)), coalesce({_from_now("i.due_at")}, 'infinity'),
        {_RISK_LEAD}, l.retry_number, {_LONE_RISK}
    FROM leases l, LATERAL (SELECT * FROM items WHERE id = l.item_id OFFSET 0) AS i WHERE l.queue_id = $1
"""
_SIZE = "SELECT coalesce(sum(n), 0) FROM item_counts WHERE queue_id = $1 AND batch_id = 0 AND status = 'new'"
_LONGEST_GROUP = """
    SELECT count(*) FROM waiting WHERE queue_id = $1 AND group_name IS NOT NULL GROUP BY group_name
    ORDER BY 1 DESC LIMIT 1
"""


async def read_backlog(conn: Connection, queue_id: int, now: datetime) -> Backlog:
    size = await conn.fetchval(_SIZE, queue_id)
    rows = await conn.fetch(_LOTS, queue_id, [now + edge for edge in _EDGES], size <= LOTS, size <= MOST_RISK_TIMES)
    running = [Running(*row) for row in await conn.fetch(_RUNNING, queue_id)]
    backlog = Backlog([Lot(*row[:-1]) for row in rows], running)
    if held := sum(row["held"] for row in rows):
        longest_group = await conn.fetchval(_LONGEST_GROUP, queue_id) or 1
        backlog.lanes = max(1, min(backlog.size - held, round(backlog.size / longest_group)))
    return backlog
