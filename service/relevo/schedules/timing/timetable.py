"""A timing's runs: the rule, then the calendar, daylight saving, windows and bounds."""

from collections.abc import Iterator
from heapq import merge

from relevo.schedules.timing.calendars import working_days_of
from relevo.schedules.timing.kinds import read_rule
from relevo.schedules.timing.model import CHOICES, Calendars, Timing
from relevo.schedules.timing.refusals import check_choice, refusal
from relevo.schedules.timing.rules import Burst, fixed_times
from relevo.schedules.timing.texts import read_moment
from relevo.schedules.timing.windows import read_windows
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
        while True:
            horizon, before = min(last, max(after, latest) + HORIZON), latest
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
            for bursts in self._days(start, last):
                yield from _instants([burst.within(start, last + 1) for burst in bursts])
            return
        # Every run that is waiting at one time waits for the same opening.
        opening, owed, searched = None, False, FIRST_INSTANT
        earliest = self._look_back(start)
        for bursts in self._days(earliest, last):
            bursts = _within(bursts, earliest, last + 1)
            while bursts:
                first = min(burst.first() for burst in bursts)
                if opening is not None and opening <= first:
                    yield from [opening] * owed
                    opening, owed = None, False
                is_open, until = self.windows.stretch(first)
                if is_open:
                    yield from _instants(_within(bursts, start, until))
                elif self._delays and not owed:
                    limit = max(burst.last() for burst in _within(bursts, first, until)) + LONGEST_WAIT
                    opening = self.windows.first(True, max(until, searched), limit, self._working)
                    owed, searched = opening is not None, opening or limit
                bursts = _within(bursts, until, last + 1)
        if opening is not None:
            yield opening

    def _look_back(self, start: int) -> int:
        """An instant early enough that no run due before it is still waiting at `start`."""
        if self.windows is None or not self._delays:
            return start
        for back in (1, DAY, 4 * DAY):
            if self.windows.first(True, start - back, start - 1, self._working) is not None:
                return start - back
        return start - LONGEST_WAIT

    def _days(self, start: int, last: int) -> Iterator[list[Burst]]:
        """What is due on each day that can hold an instant from `start` to `last`."""
        if start > last:
            return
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
            if bursts:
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


def _instants(bursts: list[Burst]) -> Iterator[int]:
    return bursts[0].instants() if len(bursts) == 1 else merge(*(burst.instants() for burst in bursts))
