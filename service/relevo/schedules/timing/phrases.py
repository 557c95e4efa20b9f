"""Small pieces of English."""

from collections.abc import Callable, Iterable
from itertools import groupby

WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_RANKS = ("first", "second", "third", "fourth", "fifth")


def listed(phrases: Iterable[str]) -> str:
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last


def ranges_phrase(values: Iterable[int], name: Callable[[int], str] = str) -> str:
    """Lists values, with three or more in a row as "a to b"."""
    phrases = []
    for _, pairs in groupby(enumerate(sorted(set(values))), key=lambda pair: pair[1] - pair[0]):
        names = [name(value) for _, value in pairs]
        phrases += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return listed(phrases)


def weekdays_phrase(weekdays: Iterable[int]) -> str:
    return ranges_phrase(weekdays, WEEKDAY_NAMES.__getitem__)


def month_name(month: int) -> str:
    return MONTH_NAMES[month - 1]


def ordinal(number: int) -> str:
    suffix = "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def position_phrase(position: int) -> str:
    if position == -1:
        return "last"
    rank = _RANKS[abs(position) - 1] if abs(position) <= len(_RANKS) else ordinal(abs(position))
    return rank if position > 0 else f"{rank} to last"


def nth_weekday_phrase(weekday: int, nth: int) -> str:
    return f"the {position_phrase(nth)} {WEEKDAY_NAMES[weekday]}"


def every_phrase(count: int, unit: str) -> str:
    return f"every {unit}" if count == 1 else f"every {count:,} {unit}s"
