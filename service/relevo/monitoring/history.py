"""What became of a queue's items over the last hour, day, week or month."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from relevo.access.callers import Caller
from relevo.base.store import Store
from relevo.monitoring.scope import snapshot, watched_queue
from relevo.monitoring.tallies import COUNTS, DAY, HOUR, MINUTE, Tally, read_tallies

Period = Literal["hour", "day", "week", "month"]
# Length and step. A step is never finer than the tallies of that age.
PERIODS: dict[Period, tuple[int, int]] = {
    "hour": (HOUR, MINUTE),
    "day": (DAY, HOUR),
    "week": (7 * DAY, 6 * HOUR),
    "month": (30 * DAY, DAY),
}


class HistorySpan(Struct):
    """How many items took each status from `start` on. A postponed item does not count as new again."""

    start: datetime
    new: int
    in_progress: int
    successful: int
    failed: int
    abandoned: int
    retried: int
    deleted: int
    postponed: int
    application_errors: int
    business_errors: int
    handled: int  # The attempts that the handling times cover.
    mean_seconds: float | None


class QueueHistory(Struct):
    period: Period
    step_seconds: int
    total: HistorySpan
    p95_seconds: float | None
    most_retries: int
    series: list[HistorySpan]  # The last is still under way.


async def queue_history(store: Store, caller: Caller, name: str, period: Period = "day") -> QueueHistory:
    queue = await watched_queue(store, caller, name)
    length, step = PERIODS[period]
    async with snapshot(store) as conn:
        now: datetime = await conn.fetchval("SELECT clock_timestamp()")
        first = int(now.timestamp()) // step * step + step - length
        tallies = await read_tallies(conn, queue.id, first)
    steps, total = {start: Tally() for start in range(first, first + length, step)}, Tally()
    for start, tally in tallies:
        total.add(tally)
        tally.times.clear()  # Only the total has a percentile.
        steps[min(start // step * step, first + length - step)].add(tally)
    series = [_span(start, tally) for start, tally in steps.items()]
    return QueueHistory(period, step, _span(first, total), total.percentile(95), total.most_retries, series)


def _span(start: int, tally: Tally) -> HistorySpan:
    counts = {name: tally.counts[name] for name in COUNTS}
    return HistorySpan(start=datetime.fromtimestamp(start, UTC), mean_seconds=tally.mean_seconds(), **counts)
