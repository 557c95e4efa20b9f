"""Time zones, in whole seconds.

An *instant* counts seconds since 1970-01-01T00:00Z. A *wall* time counts the same way on the local clock, and a *day*
is a wall time divided by `DAY`. Integers have no fold to forget, and are quick to compare.
"""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from difflib import get_close_matches
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from zoneinfo import ZoneInfo

from relevo.schedules.timing.refusals import refusal

DAY = 86_400
SECOND = timedelta(seconds=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_ORDINAL = EPOCH.toordinal()


def day_of(civil: date) -> int:
    return civil.toordinal() - _EPOCH_ORDINAL


def date_of(day: int) -> date:
    return date.fromordinal(day + _EPOCH_ORDINAL)


def weekday_of(day: int) -> int:
    """Monday is 0."""
    return (day + 3) % 7


def instant_of(moment: datetime) -> int:
    return (moment - EPOCH) // SECOND


def datetime_of(instant: int) -> datetime:
    return datetime.fromtimestamp(instant, UTC)


# Runs keep well inside what `datetime` can hold, so that looking a year around one is safe.
FIRST_INSTANT = day_of(date(1900, 1, 1)) * DAY
LAST_INSTANT = day_of(date(9997, 1, 1)) * DAY
_BLOCK = 16 * DAY


class Zone:
    def __init__(self, name: str) -> None:
        # The package's data, not the system's, so that all servers agree.
        with files("tzdata").joinpath("zoneinfo", *name.split("/")).open("rb") as data:
            self.info = ZoneInfo.from_file(data, key=name)

    def offset(self, instant: int) -> int:
        local = datetime.fromtimestamp(min(max(instant, FIRST_INSTANT), LAST_INSTANT), self.info)
        return (local.utcoffset() or timedelta()) // SECOND

    def wall(self, instant: int) -> int:
        return instant + self.offset(instant)

    def steady_offset(self, day: int) -> int | None:
        """The offset, unless the clock changes near this day."""
        segments = _segments_around(self, day * DAY // _BLOCK)
        return segments[0][2] if len(segments) == 1 else None

    def resolve(self, wall: int) -> int:
        """The instant of a fixed time: the first pass of a fold, or the first instant after a gap."""
        for start, end, offset in _segments_around(self, wall // _BLOCK):
            if wall - offset < end:
                return max(wall - offset, start)
        raise AssertionError("The segments reach past any offset.")

    def passes(self, day: int) -> Iterator[tuple[int, int, int]]:
        """Each stretch of instants (start, end, offset) during which the clock shows this day."""
        for start, end, offset in _segments_around(self, day * DAY // _BLOCK):
            first, last = max(start, day * DAY - offset), min(end, (day + 1) * DAY - offset)
            if first < last:
                yield first, last, offset

    def steady_until(self, instant: int) -> tuple[int, int]:
        """The offset at an instant, and a later instant before which it does not change."""
        return next((offset, end) for _, end, offset in _segments_around(self, instant // _BLOCK) if instant < end)


@lru_cache(maxsize=8192)
def _segments_around(zone: Zone, block: int) -> list[tuple[int, int, int]]:
    """(start, end, offset) for a block of days and two days on each side. No zone changes twice in four days."""
    first, last = block * _BLOCK - 2 * DAY, (block + 1) * _BLOCK + 2 * DAY
    probes = [(probe, zone.offset(probe)) for probe in range(first, last + 1, 4 * DAY)]
    changes = [
        early + bisect_left(range(early, late), True, key=lambda instant: zone.offset(instant) == after)
        for (early, before), (late, after) in pairwise(probes)
        if before != after
    ]
    return [(start, end, zone.offset(start)) for start, end in pairwise([first, *changes, last])]


@cache
def timezone_names() -> list[str]:
    return sorted(files("tzdata").joinpath("zones").read_text().split())


_zones: dict[str, Zone] = {}


def zone_named(name: str, field: str = "timing.timezone") -> Zone:
    if name not in _zones:
        if name not in timezone_names():
            close = get_close_matches(name[:60], timezone_names(), n=1)
            mend = f"did you mean {close[0]}?" if close else "use one such as Europe/Madrid or UTC."
            raise refusal(field, name, f"is not an IANA time zone name; {mend}")
        _zones[name] = Zone(name)
    return _zones[name]
