"""When a timing's allowed and forbidden windows leave it open."""

from bisect import bisect_right

from relevo.base.errors import invalid_field
from relevo.schedules.timing.calendars import WorkingDays
from relevo.schedules.timing.model import Timing, Window
from relevo.schedules.timing.refusals import check_label, check_length
from relevo.schedules.timing.texts import read_span, read_weekdays
from relevo.schedules.timing.zones import DAY, Zone

MAX_WINDOWS = 50
WEEK = 7 * DAY
_DAY_MINUTES, _WEEK_MINUTES = DAY // 60, WEEK // 60


class Windows:
    def __init__(self, timing: Timing, zone: Zone) -> None:
        if timing.allowed_windows == []:
            raise invalid_field("timing.allowed_windows", "is empty, so it never fires; add a window or leave it out.")
        self._zone = zone
        allowed = _minutes(timing.allowed_windows, "timing.allowed_windows") if timing.allowed_windows else -1
        self._open = allowed & ~_minutes(timing.forbidden_windows, "timing.forbidden_windows")
        # The seconds of the week at which the state flips or a day ends.
        flips = (self._open ^ self._open << 1) & (1 << _WEEK_MINUTES) - 1
        edges = set(range(DAY, WEEK + 1, DAY))
        while flips:
            minute = flips.bit_length() - 1
            edges.add(minute * 60)
            flips ^= 1 << minute
        self._edges = sorted(edges - {0})
        self._states = [bool(self._open >> edge // 60 - 1 & 1) for edge in self._edges]

    def stretch(self, instant: int) -> tuple[bool, int]:
        """Whether an instant is open, and until when that and its local date certainly hold."""
        offset, steady_until = self._zone.steady_until(instant)
        second = (instant + offset + 3 * DAY) % WEEK
        index = bisect_right(self._edges, second)
        return self._states[index], min(instant + self._edges[index] - second, steady_until)

    def first(self, is_open: bool, start: int, last: int, days: WorkingDays | None = None) -> int | None:
        """The first instant from `start` to `last` that is in this state, on one of `days` if they are given."""
        while start <= last:
            state, until = self.stretch(start)
            if state == is_open:
                day = self._zone.wall(start) // DAY
                if days is None or day in days:
                    return start
                until = max(until, self._zone.resolve((day + 1) * DAY))
            start = until
        return None


def _minutes(windows: list[Window], field: str) -> int:
    """A bit for each minute of the week, from Monday 00:00, that some window covers."""
    check_length(field, windows, MAX_WINDOWS, may_be_empty=True)
    bits = 0
    for index, window in enumerate(windows):
        check_label(f"{field}[{index}].name", window.name)
        first, last = read_span(window.from_, window.to, f"{field}[{index}]")
        for weekday in read_weekdays(window.weekdays, f"{field}[{index}].weekdays"):
            bits |= (1 << (last - first) // 60) - 1 << weekday * _DAY_MINUTES + first // 60
    return bits | bits >> _WEEK_MINUTES  # Sunday night runs into Monday.


def read_windows(timing: Timing, zone: Zone) -> Windows | None:
    return Windows(timing, zone) if timing.allowed_windows is not None or timing.forbidden_windows else None
