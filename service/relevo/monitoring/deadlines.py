"""Which deadlines will be met: the backlog replayed in claim order, each item taking the mean time."""

import asyncio
import math
from collections.abc import Iterator
from heapq import heappop, heappush

from msgspec import Struct

from relevo.monitoring.backlog import Backlog, Lot
from relevo.monitoring.pace import Pace

MAX_ROBOTS = 10_000


class Verdict(Struct):
    late: int = 0
    past_risk: int = 0  # Includes the late ones.
    finish: float = 0

    def judge(self, lot: Lot, done: int, size: int, first_end: float, last_end: float) -> None:
        """`size` items of a lot, after its first `done`, end evenly between two times."""
        self.finish = max(self.finish, last_end)
        if lot.first_due < math.inf:
            first_over = first_end - _between(lot.first_due, lot.last_due, done, lot.size)
            last_over = last_end - _between(lot.first_due, lot.last_due, done + size - 1, lot.size)
            self.late += _positive(first_over, last_over, size)
            self.past_risk += _positive(first_over + lot.risk_lead, last_over + lot.risk_lead, size)


def by_the_clock(backlog: Backlog) -> Verdict:
    """What is late or at risk even if it ended this instant."""
    verdict = Verdict()
    for lot in [*_running_lots(backlog), *backlog.lots]:
        verdict.judge(lot, 0, lot.size, 0, 0)
    return verdict


def replay(backlog: Backlog, pace: Pace, robots: int, slower: float = 1) -> Verdict:
    """Robots take items in rounds. A retry keeps its deadline, so its work is counted with the first attempt's."""
    robots = min(robots, backlog.lanes or robots)
    mean, attempts = pace.mean * slower, pace.attempts_left
    round_seconds = mean * attempts[0]
    verdict = Verdict()
    remaining = [pace.remaining(running.elapsed) * slower for running in backlog.running]
    for lot, end in zip(_running_lots(backlog), remaining, strict=True):
        verdict.judge(lot, 0, 1, end, end)
    began = sum(remaining) / len(remaining) - round_seconds if remaining else 0  # The first round of this busy spell.
    taken: float = len(remaining)  # Since then.

    coming = sorted(((lot.first_release, place) for place, lot in enumerate(backlog.lots)), reverse=True)
    ready: list[int] = []
    done = [0] * len(backlog.lots)
    now = 0.0
    while ready or coming:
        now = max(now, began + taken // robots * round_seconds)
        if not ready and coming[-1][0] > now:
            now = coming[-1][0]
            taken = max(0, taken - (now - began) / round_seconds * robots)
            began = now
        while coming and coming[-1][0] <= now:
            heappush(ready, coming.pop()[1])
        lot, before = backlog.lots[ready[0]], done[ready[0]]
        weight = attempts[min(lot.retry_number, len(attempts) - 1)] / attempts[0]
        size = lot.size - before
        if coming:  # What is released next may go first.
            size = min(size, max(1, math.ceil(((coming[-1][0] - began) / round_seconds * robots - taken) / weight)))
        last_start = max(now, began + (taken + (size - 1) * weight) // robots * round_seconds)
        first_end, last_end = (
            max(start, _between(lot.first_release, lot.last_release, nth, lot.size)) + round_seconds * weight
            for start, nth in ((now, before), (last_start, before + size - 1))
        )
        verdict.judge(lot, before, size, first_end, last_end)
        taken += size * weight
        done[ready[0]] += size
        if before + size == lot.size:
            heappop(ready)
    return verdict


async def robots_needed(backlog: Backlog, pace: Pace) -> int:
    """The fewest that meet every deadline which can still be met."""
    if not backlog.with_deadline:
        return min(backlog.size, 1)
    too_few, enough = 0, min(backlog.size, backlog.lanes or MAX_ROBOTS, MAX_ROBOTS)
    unavoidable = replay(backlog, pace, enough).late
    while enough - too_few > 1:
        await asyncio.sleep(0)
        robots = min(2 * too_few + 1, (too_few + enough) // 2)  # The answer is usually small.
        if replay(backlog, pace, robots).late <= unavoidable:
            enough = robots
        else:
            too_few = robots
    return enough


def _running_lots(backlog: Backlog) -> Iterator[Lot]:
    return (Lot(1, first_due=each.due, last_due=each.due, risk_lead=each.risk_lead) for each in backlog.running)


def _between(first: float, last: float, nth: int, size: int) -> float:
    return first + (last - first) * nth / max(1, size - 1)


def _positive(first: float, last: float, size: int) -> int:
    """How many of `size` evenly spaced numbers are over zero."""
    low, high = min(first, last), max(first, last)
    if high <= 0 or low > 0:
        return size if low > 0 else 0
    return math.ceil(high / (high - low) * (size - 1))
