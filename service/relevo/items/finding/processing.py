"""How many attempts ended in which way, and how long they took. Retention does not lower these figures."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from relevo.base.filters import limited
from relevo.base.store import Store

_ENDINGS = {
    "successful": "became = 'successful'",
    "application": "error_kind = 'application'",
    "business": "error_kind = 'business'",
}


def _net(status: str) -> str:
    return f"sum(n * ((became = '{status}')::int - (was IS NOT DISTINCT FROM '{status}')::int))"


_SUMS = ", ".join(
    f"coalesce(sum(n) FILTER (WHERE {test}), 0)::bigint AS {name}, "
    f"coalesce(sum(seconds) FILTER (WHERE {test}), 0) AS {name}_seconds"
    for name, test in _ENDINGS.items()
)
_SUMS += ", coalesce(sum(n) FILTER (WHERE became = 'retried'), 0)::bigint AS retried"
_TOTALS = f"""
    SELECT queue_id, {_SUMS}, {_net("new")}::bigint AS waiting, {_net("in_progress")}::bigint AS running,
        coalesce(
            (SELECT max(finished_at) FROM results WHERE queue_id = m.queue_id AND outcome IS NOT NULL),
            max(minute) FILTER (WHERE was = 'in_progress' AND became <> 'new')
        ) AS at
    FROM minute_counts m WHERE queue_id = ANY($1) GROUP BY queue_id
"""
_DAYS = f"""
    SELECT * FROM (
        SELECT queue_id, day AS at, {_SUMS}, (sum({_net("new")}) OVER so_far)::bigint AS waiting,
            (sum({_net("in_progress")}) OVER so_far)::bigint AS running
        FROM minute_counts, date_bin('1 day', minute, 'epoch') AS day WHERE queue_id = ANY($1)
        GROUP BY queue_id, day WINDOW so_far AS (PARTITION BY queue_id ORDER BY day)
    ) AS days
    WHERE at > now() - make_interval(hours => 24 * $2) ORDER BY at, queue_id
"""


class Processing(Struct):
    queue_id: int
    at: datetime | None = None  # The start of the day; for totals, when the last attempt ended.
    waiting: int = 0  # These two are as they stood at the period's end.
    running: int = 0
    successful: int = 0
    successful_seconds: float = 0
    application: int = 0
    application_seconds: float = 0
    business: int = 0
    business_seconds: float = 0
    retried: int = 0


async def processing_totals(store: Store, queue_ids: Sequence[int]) -> list[Processing]:
    """Over each queue's whole life, in the order given. With no permission check."""
    async with limited(store.db) as conn:
        found = {row["queue_id"]: Processing(**row) for row in await conn.fetch(_TOTALS, queue_ids)}
    return [found.get(queue_id, Processing(queue_id)) for queue_id in queue_ids]


async def processing_by_day(store: Store, queue_ids: Sequence[int], days: int) -> list[Processing]:
    """The last days in UTC, today included, leaving out those on which nothing happened."""
    async with limited(store.db) as conn:
        return [Processing(**row) for row in await conn.fetch(_DAYS, queue_ids, days)]
