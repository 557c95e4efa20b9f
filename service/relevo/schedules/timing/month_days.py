"""Picks days of a month, for monthly timings and cron alike."""

from calendar import monthrange
from collections.abc import Iterable, Sequence


def at_positions(days: Sequence[int], positions: Iterable[int]) -> set[int]:
    """1 is the first and -1 the last. A missing position is skipped."""
    return {days[position - (position > 0)] for position in positions if abs(position) <= len(days)}


class Month:
    def __init__(self, year: int, month: int) -> None:
        self._first_weekday, self.length = monthrange(year, month)
        self.days = range(1, self.length + 1)

    def on_weekday(self, weekday: int) -> range:
        return self.days[(weekday - self._first_weekday) % 7 :: 7]

    def nth_weekdays(self, pairs: Iterable[tuple[int, int]]) -> set[int]:
        return {day for weekday, nth in pairs for day in at_positions(self.on_weekday(weekday), [nth])}

    def clamped(self, positions: Iterable[int]) -> set[int]:
        return at_positions(self.days, (max(-self.length, min(position, self.length)) for position in positions))

    def nearest_weekday(self, day: int) -> int:
        """The nearest Monday to Friday inside the month."""
        weekdays = (other for other in self.days if (self._first_weekday + other - 1) % 7 < 5)
        return min(weekdays, key=lambda other: abs(other - day))
