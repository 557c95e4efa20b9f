"""Which deadlines will be met: the backlog replayed in claim order, each item taking the mean time."""

import asyncio
import math
from heapq import heappop, heappush

from msgspec import Struct
from msgspec.structs import replace

from relevo.monitoring.backlog import Backlog, Lot, Running
from relevo.monitoring.pace import Pace

MAX_ROBOTS = 10_000
CLOSE_ENOUGH = 1.02  # Past 50 robots, one more or less is beyond what a forecast can know.


class Lateness(Struct):
    late: int = 0
    past_risk: int = 0  # Includes the late ones.

    def judge_running(self, item: Running, end: float) -> None:
        self.late += end > item.due
        self.past_risk += end > min(item.due - item.risk_lead, item.lone_risk)

    def judge(self, lot: Lot, done: int, size: int, first_start: float, last_start: float, seconds: float) -> None:
        """Robots are free for `size` items of a lot, after its first `done`, evenly between two times."""
        if lot.first_due == math.inf:
            self.past_risk += _positive(
                first_start + seconds - lot.lone_risk, last_start + seconds - lot.lone_risk, size
            )
            return
        steps = lot.size - 1 or 1
        first, last = done / steps, (done + size - 1) / steps
        if releases := lot.last_release - lot.first_release:
            first_start = max(first_start, lot.first_release + releases * first)
            last_start = max(last_start, lot.first_release + releases * last)
        dues = lot.last_due - lot.first_due
        low = first_start + seconds - lot.first_due - dues * first  # By how much each end is late.
        high = last_start + seconds - lot.first_due - dues * last
        if low > high:
            low, high = high, low
        if low > 0:
            self.late += size
            self.past_risk += size
        elif high + lot.risk_lead > 0:
            self.late += _positive(low, high, size)
            self.past_risk += _positive(low + lot.risk_lead, high + lot.risk_lead, size)


def by_the_clock(backlog: Backlog) -> Lateness:
    """What is late or at risk even if it ended this instant."""
    lateness = Lateness()
    for item in backlog.running:
        lateness.judge_running(item, 0)
    for lot in backlog.lots:
        lateness.judge(replace(lot, first_release=0, last_release=0), 0, lot.size, 0, 0, 0)
    return lateness


async def replay(
    backlog: Backlog, pace: Pace, robots: int, slower: float = 1, give_up_at: float = math.inf
) -> Lateness:
    """Robots take items in rounds. A retry keeps its deadline, so its work is counted with the first attempt's."""
    await asyncio.sleep(0)  # Callers replay many times over, and robots' requests share the event loop.
    robots = min(robots, backlog.lanes or robots)
    round_seconds = pace.mean * slower * pace.attempts_left[0]
    weights = {number: left / pace.attempts_left[0] for number, left in enumerate(pace.attempts_left)}
    last_try = 1 / pace.attempts_left[0]
    lateness = Lateness()
    remaining = [pace.remaining(item.elapsed) * slower for item in backlog.running]
    for item, end in zip(backlog.running, remaining, strict=True):
        lateness.judge_running(item, end)
    began = sum(remaining) / len(remaining) - round_seconds if remaining else 0  # The first round of this busy spell.
    taken: float = len(remaining)  # Since then.

    lots, coming = backlog.lots, backlog.releases.copy()
    ready: list[int] = []
    done = [0] * len(lots)
    now = 0.0
    while (ready or coming) and lateness.late < give_up_at:
        now = max(now, began + taken // robots * round_seconds)
        if not ready and coming[-1][0] > now:
            now = coming[-1][0]
            taken = max(0, taken - (now - began) / round_seconds * robots)
            began = now
        while coming and coming[-1][0] <= now:
            heappush(ready, coming.pop()[1])
        lot, before = lots[ready[0]], done[ready[0]]
        weight, size = weights.get(lot.retry_number, last_try), lot.size - before
        if coming and size > (room := ((coming[-1][0] - began) / round_seconds * robots - taken) / weight):
            size = max(1, math.ceil(room))  # What is released next may go first.
        last_start = max(now, began + (taken + (size - 1) * weight) // robots * round_seconds)
        lateness.judge(lot, before, size, now, last_start, round_seconds * weight)
        taken += size * weight
        done[ready[0]] += size
        if before + size == lot.size:
            heappop(ready)
    return lateness


async def robots_needed(backlog: Backlog, pace: Pace) -> int:
    """The fewest that meet every deadline which can still be met."""
    if not backlog.with_deadline:
        return min(backlog.size, 1)
    too_few, enough = 0, min(backlog.size, backlog.lanes or MAX_ROBOTS, MAX_ROBOTS)
    unavoidable = (await replay(backlog, pace, enough)).late
    while enough > max(too_few + 1, too_few * CLOSE_ENOUGH):
        robots = max(too_few + 1, math.isqrt(max(1, too_few) * enough))
        if (await replay(backlog, pace, robots, give_up_at=unavoidable + 1)).late <= unavoidable:
            enough = robots
        else:
            too_few = robots
    return enough


def _positive(low: float, high: float, size: int) -> int:
    """How many of `size` evenly spaced numbers are over zero."""
    if high <= 0 or low > 0:
        return size if low > 0 else 0
    return math.ceil(high / (high - low) * (size - 1))
