"""When the backlog ends: many replays with handling times and failures drawn from the measured ones.

Only the end of a line decides which robot finishes last. So while many items are ready they are worked in bulk, which
moves every robot on by the same time, and the last few are handed out one by one.
"""

import asyncio
import math
from bisect import bisect_right
from collections import Counter
from heapq import heapify, heappop, heappush, heapreplace
from itertools import count
from random import Random
from statistics import quantiles
from typing import NamedTuple

from relevo.monitoring.backlog import Backlog
from relevo.monitoring.pace import Pace

FEWEST_TRIALS, MOST_TRIALS = 9, 199
STEPS = 20_000  # For all trials together.


class Wave(NamedTuple):
    """Items that become ready together. From `rank` on, the fields sort in claim order."""

    release: float
    rank: int
    due: float
    arrival: int
    retry_due: float  # Where a retry sorts: ahead of the items with later deadlines.
    retry_number: int
    size: int


async def finish_range(backlog: Backlog, pace: Pace, robots: int) -> tuple[float, float, float]:
    """p10, p50 and p90, in seconds from now. The seed is fixed, so that the same question gets the same answer."""
    robots = min(robots, backlog.lanes or robots, backlog.size)
    waves, random = _waves(backlog), Random(0)
    ends: list[float] = []
    steps = 0
    while len(ends) < FEWEST_TRIALS or (steps < STEPS and len(ends) < MOST_TRIALS):
        trial = _Trial(pace, random, waves)
        ends.append(trial.run(backlog, robots))
        steps += trial.steps
        await asyncio.sleep(0)  # A thread would make robots' requests queue for the interpreter's lock.
    deciles = quantiles(ends, n=10)
    return deciles[0], deciles[4], deciles[8]


def _waves(backlog: Backlog) -> list[Wave]:
    """Within a rank, all that matters here is whether retries go to the front or the back."""
    sizes: Counter[tuple[float, int, int]] = Counter()
    dues: dict[int, tuple[float, float]] = {}
    last = max(backlog.lots, key=lambda lot: lot.last_release, default=None)
    for lot in backlog.lots:
        dues[lot.rank] = (dues.get(lot.rank, (lot.first_due,))[0], lot.last_due)
        sizes[lot.first_release, lot.rank, lot.retry_number] += lot.size - (lot is last)
        if lot is last:
            sizes[lot.last_release, lot.rank, lot.retry_number] += 1
    return sorted(
        Wave(release, rank, dues[rank][1], arrival, dues[rank][0], retry_number, size)
        for arrival, ((release, rank, retry_number), size) in enumerate(sizes.items())
        if size
    )


class _Trial:
    def __init__(self, pace: Pace, random: Random, waves: list[Wave]) -> None:
        self.pace, self.random, self.coming = pace, random, waves.copy()
        self.arrivals = count(len(waves) + 1)
        self.steps = 0
        # The sample may itself be off, and that does not average out over a long backlog.
        self.scale = random.lognormvariate(0, pace.doubt)
        self.rates = [
            failed and random.betavariate(failed, attempts - failed + 1) for failed, attempts in pace.failures
        ]

    def run(self, backlog: Backlog, robots: int) -> float:
        pace, random, coming = self.pace, self.random, self.coming
        ends = sorted(self._finish_running(each.elapsed, each.retry_number) for each in backlog.running)
        free_at = ends[-robots:] + [0.0] * (robots - len(ends))  # Less `moved`.
        heapify(free_at)
        self.steps = len(ends)
        ready: list[tuple[int, float, int, Wave, list[int]]] = []
        one_by_one, waiting = 3 * robots + 40, 0
        moved = idle_until = 0.0
        while ready or coming:
            self.steps += 1
            now = max(idle_until, free_at[0] + moved)
            if not ready and coming[0].release > now:
                now = idle_until = coming[0].release
            while coming and coming[0].release <= now:
                wave = heappop(coming)
                heappush(ready, (wave.rank, wave.due, wave.arrival, wave, [wave.size]))
                waiting += wave.size
            wave, left = ready[0][3:]
            size = min(left[0], (waiting - one_by_one) // 2)
            if size > 1 and now > idle_until:
                seconds = self._bulk_seconds(size) / robots
                moved += seconds
                self._retry(wave, size, now + seconds / 2 + pace.mean)
            else:
                size, end = 1, now + random.choice(pace.seconds) * self.scale
                heapreplace(free_at, end - moved)
                self._retry(wave, 1, end)
            waiting -= size
            left[0] -= size
            if not left[0]:
                heappop(ready)
        return max(free_at) + moved

    def _finish_running(self, elapsed: float, retry_number: int) -> float:
        seconds = self.pace.seconds
        shorter = bisect_right(seconds, elapsed)
        if shorter < len(seconds):
            end = seconds[self.random.randrange(shorter, len(seconds))] - elapsed
        else:
            end = self.random.choice(seconds)
        self._retry(Wave(0, 0, 0, 0, 0, retry_number, 1), 1, end)
        return end

    def _bulk_seconds(self, size: int) -> float:
        """A gamma has the sum's mean and spread, and leans the same way."""
        shape = size * (self.pace.mean / max(self.pace.deviation, self.pace.mean / 1_000)) ** 2
        return self.random.gammavariate(shape, size * self.pace.mean / shape) * self.scale

    def _retry(self, wave: Wave, size: int, failed_at: float) -> None:
        number = wave.retry_number
        if number >= len(self.pace.delays):
            return
        rate = self.rates[number > 0]
        if size == 1:
            failed = int(self.random.random() < rate)
        elif size * rate < 5:
            failed = self._rare_failures(size, rate)
        else:
            failed = min(size, round(self.random.gauss(size * rate, math.sqrt(size * rate * (1 - rate)))))
        if failed > 0:
            release, due = failed_at + self.pace.delays[number], wave.retry_due
            heappush(self.coming, Wave(release, wave.rank, due, next(self.arrivals), due, number + 1, failed))

    def _rare_failures(self, size: int, rate: float) -> int:
        """A binomial draw, by skipping from one failure to the next."""
        failed = 0
        while rate and (size := size - 1 - int(self.random.expovariate(-math.log1p(-min(rate, 0.999))))) >= 0:
            failed += 1
        return failed
