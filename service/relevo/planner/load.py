"""How busy each day is, and when nothing runs."""

from bisect import bisect_left
from collections import Counter
from math import ceil

from relevo.planner.effort import Effort
from relevo.planner.lanes import Lane
from relevo.planner.model import DayLoad, Gap, SelfOverlap
from relevo.planner.period import Period
from relevo.schedules.timing.zones import DAY, date_of, datetime_of

GAPS_LISTED = 5_000
_QUARTER = 900  # Every zone's hours start on a quarter of an hour.
_FREE, _BUSY = b"\0", b"\1"


class Occupancy:
    """Lanes are added one by one, so nothing large is ever sorted."""

    def __init__(self, period: Period, effort: Effort) -> None:
        self._period, self._effort = period, effort
        self._days = period.days()
        self._seconds = bytearray(period.end - period.start)
        self._filling = memoryview(_BUSY * len(self._seconds))
        self._starts_by_quarter: Counter[int] = Counter()
        self._work = [0.0] * len(self._days)
        self._known_until = period.end
        self.self_overlaps: list[SelfOverlap] = []

    async def add(self, lane: Lane) -> None:
        period, duration = self._period, lane.duration or 0
        self._known_until = min(self._known_until, lane.cut_at or period.end)
        # A run of unknown length still ends a gap.
        length = max(ceil(duration), 1)
        seconds, filling, origin, size = memoryview(self._seconds), self._filling, period.start, len(self._seconds)
        overlaps, first_overlap, previous, filled = 0, 0, float("-inf"), 0
        async for starts in self._effort.chunks(lane.starts):
            for start in starts:
                if start - previous < duration and start >= origin:
                    overlaps, first_overlap = overlaps + 1, first_overlap or start
                previous, low = start, start - origin
                high = low + length
                if low < filled:
                    low = filled
                if high > size:
                    high = size
                if low < high:
                    seconds[low:high] = filling[low:high]
                    filled = high
            self._starts_by_quarter.update(map(_QUARTER.__rfloordiv__, starts[bisect_left(starts, origin) :]))
            self._add_work(starts, duration)
        if overlaps:
            self.self_overlaps.append(SelfOverlap(lane.name, overlaps, datetime_of(first_overlap)))

    def _add_work(self, starts: list[int], duration: float) -> None:
        def work_before(instant: int) -> float:
            over, begun = bisect_left(starts, instant - duration), bisect_left(starts, instant)
            return over * duration + ((begun - over) * instant - sum(starts[over:begun]))

        for index, (_, start, end) in enumerate(self._days):
            if starts[0] < end and start < starts[-1] + duration:
                self._work[index] += work_before(end) - work_before(start)

    async def load(self) -> list[DayLoad]:
        hours = {day: [0] * 24 for day, _, _ in self._days}
        async for quarters in self._effort.chunks(self._starts_by_quarter.items(), 500):
            for quarter, runs in quarters:
                day, time = divmod(self._period.zone.wall(max(quarter * _QUARTER, self._period.start)), DAY)
                hours[day][time // 3600] += runs
        origin = self._period.start
        return [
            DayLoad(
                date=date_of(day),
                runs=sum(hours[day]),
                work_seconds=round(work, 3),
                busy_seconds=self._seconds.count(_BUSY, start - origin, end - origin),
                runs_by_hour=hours[day],
            )
            for (day, start, end), work in zip(self._days, self._work, strict=True)
        ]

    async def gaps(self, shortest: int) -> list[Gap]:
        origin, size = self._period.start, max(self._known_until - self._period.start, 0)
        gaps: list[Gap] = []
        wanted, end = _FREE * shortest, 0
        while (start := self._seconds.find(wanted, end, size)) >= 0:
            await self._effort.give_way()
            if len(gaps) == GAPS_LISTED:
                self._effort.truncated.append(
                    f"Only the first {GAPS_LISTED:,} gaps are listed; raise `min_gap_seconds`."
                )
                break
            end = self._seconds.find(_BUSY, start, size)
            end = size if end < 0 else end
            gaps.append(Gap(end - start, from_=datetime_of(origin + start), to=datetime_of(origin + end)))
        return gaps
