"""Finds the rows of totals that close a table."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

from relevo.items.adding.batch_rows import Row
from relevo.uploads.header import LOOK_AHEAD, filled_cells, shape
from relevo.uploads.model import Exact
from relevo.uploads.numbers import number_readings

FOOT_ROWS = 4
ROUNDING = 1e-4  # A sheet adds up its exact values, and its CSV holds the rounded ones.
TOO_MANY_FOR_CHANCE = 3

_TOTAL = re.compile(
    r"(?i:(grand |sub-?)?(totale?s?|totaal|sum|suma|summe|somme|gesamt(summe|ergebnis)?)"
    r"( (g[eé]n[eé]rale?|result|amount|due))?)( \(?(EUR|USD|GBP|CHF|[$€£])\)?)? ?:?"
)
_AMOUNT = re.compile(r"([A-Z]{3})?\W*\d[\d\W]*([A-Z]{3})?")

Body = Callable[[], Iterable[Row]]  # All the rows under the header, from the top.


def foot_of(last_rows: list[Row], body: Body) -> set[int]:
    """The numbers of the closing rows of totals, and of any notes under them."""
    foot: set[int] = set()
    for place in reversed(range(1, len(last_rows))[-FOOT_ROWS:]):
        label, *amounts = filled_cells(last_rows[place])
        is_labelled = amounts and _TOTAL.fullmatch(label) and all(map(_AMOUNT.fullmatch, amounts))
        if is_labelled or _adds_up(last_rows[place], last_rows[:place][-LOOK_AHEAD:], body):
            foot = {number for number, _ in last_rows[place:]}
        elif amounts:
            break
    return foot


def _adds_up(row: Row, above: list[Row], body: Body) -> bool:
    """With its first cell left empty, one column's sum gives a total away. With any other label, all must."""
    first = min(map(_first_filled, above))
    is_unnamed = _first_filled(row) > first and all(_first_filled(line) == first for line in above)
    totals = {(place, mark): total for place, cell in enumerate(row[1]) for mark, total in _values(cell) if total}
    places = {place for place, _ in totals}
    if not is_unnamed:
        label, earlier = (filled_cells(line)[0] for line in (row, above[-1]))
        # The rows at hand spare nearly every file a second reading.
        sums, _ = _sums(above, places)
        reached = {key[0] for key, total in totals.items() if abs(total) >= abs(sums[key]) * (1 - ROUNDING)}
        if reached != places or (shape(label) == shape(earlier) and first not in places):
            return False
    if not places:
        return False
    sums, counts = _sums(takewhile(lambda line: line[0] < row[0], body()), places)
    matched = {key for key, total in totals.items() if math.isclose(total, sums[key], rel_tol=ROUNDING)}
    if is_unnamed:
        return bool(matched)
    return {place for place, mark in matched if counts[place, mark] >= TOO_MANY_FOR_CHANCE} == places


def _sums(rows: Iterable[Row], places: set[int]) -> tuple[dict[tuple[int, str], float], Counter[tuple[int, str]]]:
    """Of each column under each decimal mark, with the number of cells that went into it."""
    sums, counts = {(place, mark): 0.0 for place in places for mark in ".,"}, Counter[tuple[int, str]]()
    for _, cells in rows:
        for place in places:
            for mark, value in _values(cells[place] if place < len(cells) else ""):
                sums[place, mark] += value
                counts[place, mark] += bool(value)
    return sums, counts


def _values(cell: str) -> Iterator[tuple[str, float]]:
    if type(cell) is Exact:
        return ((mark, float(cell)) for mark in ".,")
    return ((mark, float(number)) for mark, number in number_readings(cell.strip()).items())


def _first_filled(row: Row) -> int:
    return next(place for place, cell in enumerate(row[1]) if cell.strip())
