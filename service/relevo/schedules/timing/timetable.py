"""A timing's runs: the rule, then the calendar, daylight saving, windows and bounds."""

from collections.abc import Iterator
from heapq import merge
from itertools import chain

from relevo.schedules.timing.calendars import working_days_of
from relevo.schedules.timing.kinds import read_rule
from relevo.schedules.timing.model import CHOICES, Calendars, Timing
from relevo.schedules.timing.refusals import check_choice, refusal
from relevo.schedules.timing.rules import Burst, fixed_times
from relevo.schedules.timing.texts import read_moment
from relevo.schedules.timing.windows import WEEK, Windows, read_windows
from relevo.schedules.timing.zones import DAY, FIRST_INSTANT, LAST_INSTANT, zone_named

HORIZON = 14_610 * DAY  # 40 years
LONGEST_MOVE_DAYS = 31
LONGEST_WAIT = 31 * DAY


class Timetable:
    """Building one checks every field of the timing. All times are instants, as in `zones`."""

    def __init__(self, timing: Timing, calendars: Calendars) -> None:
        self.zone = zone = zone_named(timing.timezone)
        check_choice("timing.on_holiday", timing.on_holiday, CHOICES["on_holiday"])
        check_choice("timing.outside_window", timing.outside_window, CHOICES["outside_window"])
        start = None if timing.start is None else read_moment(timing.start, zone, "timing.start")
        end = None if timing.end is None else read_moment(timing.end, zone, "timing.end")
        if start and end and end.last < start.first:
            fault = f"is before `start` ({timing.start}), so the timing never fires; swap or change them."
            raise refusal("timing.end", timing.end, fault)
        self._start = max(start.first, FIRST_INSTANT) if start else FIRST_INSTANT
        self._end = min(end.last, LAST_INSTANT) if end else LAST_INSTANT
        working = None if timing.calendar is None else working_days_of(timing.calendar, calendars)
        self._rule = read_rule(timing, zone, start, working)
        if working is None and timing.on_holiday not in (None, "run"):
            raise refusal("timing.on_holiday", timing.on_holiday, "needs a `calendar`; {} is Monday to Friday.")
        self._working = None if timing.on_holiday == "run" else working
        # Which way to look from a working day for the runs that were moved onto it.
        self._moved_from = {"next": -1, "previous": 1}.get(timing.on_holiday or "", 0)
        self.windows = read_windows(timing, zone)
        self._delays = timing.outside_window != "skip"

    def runs(self, after: int, until: int = LAST_INSTANT) -> Iterator[int]:
        """The runs later than `after`, up to and including `until`. They end when 40 years pass without one."""
        last = min(until, self._end)
        latest = max(after, self._start - 1)
        while latest < last:
            horizon, before = min(last, latest + HORIZON), latest
            for instant in self._released(latest + 1, horizon):
                if instant > horizon:
                    break
                if instant > latest:
                    latest = instant
                    yield instant
            if horizon == last or latest == before:
                return

    def _released(self, start: int, last: int) -> Iterator[int]:
        """The final instants, in order. It may repeat some, and add some outside `start`..`last`."""
        if self.windows is None:
            return chain.from_iterable(map(_instants, self._due(start, last)))
        return (self._delaying if self._delays else self._skipping)(self.windows, start, last)

    def _skipping(self, windows: Windows, start: int, last: int) -> Iterator[int]:
        # Windows repeat weekly. Remembering the days that met none makes 40 years of them quick to rule out.
        barren = set()
        for bursts in self._due(start, last):
            shape = tuple(map(self._shape, bursts))
            if shape in barren:
                continue
            found = False
            for is_open, _, part in _by_stretch(windows, bursts):
                if is_open:
                    found = True
                    yield from _instants(part)
            if not found:
                barren.add(shape)

    def _shape(self, burst: Burst) -> tuple[int, ...]:
        """Equal for bursts that fall on the same clock times of the same weekday."""
        first, last, times = burst.first(), burst.last(), burst.times
        pattern = times.step if isinstance(times, range) else id(times)
        if self.zone.offset(first) != self.zone.offset(last):
            return pattern, first, last
        return pattern, self.zone.wall(first) % WEEK, last - first, burst.high - burst.low

    def _delaying(self, windows: Windows, start: int, last: int) -> Iterator[int]:
        # Every run that is waiting at one time waits for the same opening.
        opening, searched = None, FIRST_INSTANT
        for bursts in self._due(self._look_back(windows, start), last):
            for is_open, until, part in _by_stretch(windows, bursts):
                if opening is not None and opening < until:
                    yield opening
                    opening = None
                if is_open:
                    yield from _instants(_within(part, start, until))
                elif opening is None:
                    limit = max(map(Burst.last, part)) + LONGEST_WAIT
                    opening = windows.first(True, max(until, searched), limit, self._working)
                    searched = limit if opening is None else opening
        if opening is not None:
            yield opening

    def _look_back(self, windows: Windows, start: int) -> int:
        """An instant early enough that no run due before it is still waiting at `start`."""
        for back in (1, DAY, 4 * DAY):
            if windows.first(True, start - back, start - 1, self._working) is not None:
                return start - back
        return start - LONGEST_WAIT

    def _due(self, start: int, last: int) -> Iterator[list[Burst]]:
        """Day by day, what falls due from `start` to `last`."""
        rule, reach = self._rule, LONGEST_MOVE_DAYS * abs(self._moved_from)
        # The day before counts too: an interval's span or a daylight-saving gap can cross midnight.
        first_day = max(self.zone.wall(start - 1) // DAY - 1, rule.first_day - reach)
        for day in range(first_day, min(last // DAY + 1, rule.last_day + reach) + 1):
            times = rule.times_on(day)
            if not (times or reach) or (self._working and day not in self._working):
                continue
            bursts = _within(rule.own(day, times), self._start, self._end + 1) if times else []
            if reach:
                bursts += self._moved_to(day)
            if bursts := _within(bursts, start, last + 1):
                yield bursts

    def _moved_to(self, day: int) -> list[Burst]:
        """The runs of the adjoining non-working days, if their own time is within the bounds."""
        moved: dict[tuple[int, int, int], Burst] = {}
        for distance in range(1, LONGEST_MOVE_DAYS + 1):
            source = day + distance * self._moved_from
            if not self._working or source in self._working:
                break
            if times := self._rule.times_on(source):
                own = fixed_times(self.zone, source, times).within(self._start, self._end + 1)
                moved[id(times), own.low, own.high] = own
        bursts = (
            placed._replace(low=max(placed.low, own.low), high=min(placed.high, own.high))
            for own in moved.values()
            for placed in self._rule.placed(day, own.times)
        )
        return [burst for burst in bursts if burst.low < burst.high]


def _within(bursts: list[Burst], start: int, end: int) -> list[Burst]:
    return [part for burst in bursts if (part := burst.within(start, end)).low < part.high]


def _by_stretch(windows: Windows, bursts: list[Burst]) -> Iterator[tuple[bool, int, list[Burst]]]:
    """Splits where the windows open or close: whether the part is open, the end of its stretch, and the part."""
    while bursts:
        first = min(map(Burst.first, bursts))
        is_open, until = windows.stretch(first)
        yield is_open, until, _within(bursts, first, until)
        bursts = _within(bursts, until, LAST_INSTANT + 1)


def _instants(bursts: list[Burst]) -> Iterator[int]:
    return bursts[0].instants() if len(bursts) == 1 else merge(*(burst.instants() for burst in bursts))
