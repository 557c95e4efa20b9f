"""What a rule names on one local day, and which instants those clock times are.

A day's runs are held as a sorted sequence and searched by bisection, so a rule that fires every second costs no more
than one that fires once a day.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from relevo.schedules.timing.texts import WrittenMoment
from relevo.schedules.timing.zones import DAY, FIRST_INSTANT, LAST_INSTANT, Zone, weekday_of


class Burst(NamedTuple):
    """The instants `instant(times[index])` for `low <= index < high`. They never decrease."""

    times: Sequence[int]
    instant: Callable[[int], int]
    low: int
    high: int

    def within(self, start: int, end: int) -> "Burst":
        times, instant, low, high = self
        low = bisect_left(times, start, low, high, key=instant)
        return Burst(times, instant, low, bisect_left(times, end, low, high, key=instant))

    def instants(self) -> Iterator[int]:
        return map(self.instant, map(self.times.__getitem__, range(self.low, self.high)))

    def first(self) -> int:
        return self.instant(self.times[self.low])

    def last(self) -> int:
        return self.instant(self.times[self.high - 1])


def fixed_times(zone: Zone, day: int, times: Sequence[int]) -> Burst:
    offset = zone.steady_offset(day)
    if offset is None:
        return Burst(times, lambda time: zone.resolve(day * DAY + time), 0, len(times))
    return Burst(times, (day * DAY - offset).__add__, 0, len(times))


class ClockRule:
    """Clock times on chosen days. `times_on` gives a day's seconds since midnight, in order."""

    first_day = FIRST_INSTANT // DAY
    last_day = LAST_INSTANT // DAY

    def __init__(self, zone: Zone, times_on: Callable[[int], Sequence[int]]) -> None:
        self.zone = zone
        self.times_on = times_on

    def placed(self, day: int, times: Sequence[int]) -> list[Burst]:
        """These clock times on a day, which need not be one of the rule's own."""
        return [fixed_times(self.zone, day, times)]

    def own(self, day: int, times: Sequence[int]) -> list[Burst]:
        return self.placed(day, times)


class RoundTheClockRule(ClockRule):
    """A cron for all 24 hours follows the real clock: nothing in a gap, both passes of a fold."""

    def placed(self, day: int, times: Sequence[int]) -> list[Burst]:
        return [
            Burst(times, (day * DAY - offset).__add__, 0, len(times)).within(start, end)
            for start, end, offset in self.zone.passes(day)
        ]


class OnceRule(ClockRule):
    def __init__(self, zone: Zone, at: WrittenMoment) -> None:
        super().__init__(zone, lambda day: (at.wall % DAY,) if day == self.first_day else ())
        self.first_day = self.last_day = at.wall // DAY
        self._instant = at.first

    def own(self, day: int, times: Sequence[int]) -> list[Burst]:
        return [Burst((self._instant,), int, 0, 1)]


class IntervalRule(ClockRule):
    """Steps in elapsed seconds. It is never moved to another day, so its "times" are instants already."""

    def __init__(
        self, zone: Zone, step: int, origin: int, weekdays: frozenset[int], span: tuple[int, int] | None
    ) -> None:
        def instants_on(day: int) -> Sequence[int]:
            if weekday_of(day) not in weekdays:
                return ()
            first, last = (zone.resolve(day * DAY + time) for time in span or (0, DAY))
            return range(first, last + 1, step) if span else range(first + (origin - first) % step, last, step)

        super().__init__(zone, instants_on)

    def placed(self, day: int, times: Sequence[int]) -> list[Burst]:
        return [Burst(times, int, 0, len(times))]
