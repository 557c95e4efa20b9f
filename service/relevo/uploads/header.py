"""Tells a table from what people put around it: a title above, and totals below."""

import re
from collections.abc import Callable, Iterable
from itertools import dropwhile, islice, pairwise

from relevo.base.errors import Invalid, invalid_field
from relevo.items.batch_rows import Row
from relevo.uploads.model import question, quoted

LOOK_AHEAD = 30

_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/-]*")
_COMMENT = re.compile(r"# ?\w[\w ]*: \S")  # As in `# Exported: 2027-03-04`.
_TOTAL = re.compile(r"(grand |sub-?)?(totale?s?|totaal|sum|suma|summe|somme|gesamt)( general)? ?:?", re.IGNORECASE)
_AMOUNT = re.compile(r"\W*\d[\d\W]*")


def find_header(rows: Iterable[Row], given: int | None, is_known: Callable[[str], bool]) -> Row:
    """`is_known` tells the headers that mean something to this queue."""
    filled = (row for row in rows if _filled(row))
    if given:
        header = next((row for row in filled if row[0] >= given), None)
        if header is None or header[0] != given:
            raise invalid_field("header_row", f"is {given}, and that row is empty.")
        return header
    top = list(islice(dropwhile(lambda row: _COMMENT.match(row[1][0]), islice(filled, 2 * LOOK_AHEAD)), LOOK_AHEAD))
    if not top:
        raise Invalid("empty_file", "The file is empty. It needs a row of headers, then a row for each item.")
    for place, row in enumerate(top):
        if place and _is_below_a_title(top[:place], row, top[place + 1 :], is_known):
            # `Name` above `Smith, John` may as well be a single column's header.
            if (
                place == 1
                and row[0] == top[0][0] + 1
                and (len(top[0][1]), len(row[1])) == (1, 2)
                and not any(map(is_known, row[1]))
            ):
                raise _title_or_header(top[0], row)
            return row
        if all(map(is_known, _filled(row))) and place == 0:
            return row
    _refuse_doubtful_title(top)
    return top[0]


def _filled(row: Row) -> list[str]:
    return [text for cell in row[1] if (text := cell.strip())]


def _is_below_a_title(above: list[Row], row: Row, below: list[Row], is_known: Callable[[str], bool]) -> bool:
    """A title is narrower than its table. So is a header with a name missing, so more signs are needed."""
    cells, title_width = _filled(row), max(len(_filled(line)) for line in above)
    if len(cells) <= title_width:
        return len(cells) == title_width == 1 and is_known(cells[0]) and all(len(_filled(r)) == 1 for r in below)
    if sum(map(is_known, cells)) > max(sum(map(is_known, _filled(line))) for line in above):
        return True
    if any(map(_NUMBER_OR_DATE.fullmatch, cells)) or not below:
        return False
    wider = sum(len(_filled(line)) > title_width or len(line[1]) > len(above[-1][1]) for line in below)
    signs = (2 * wider >= len(below), title_width == 1, row[0] > above[-1][0] + 1)
    return sum(signs) >= 2


def _refuse_doubtful_title(top: list[Row]) -> None:
    """In a single column, a title and a header look alike."""
    gaps = [lower for upper, lower in pairwise(top) if lower[0] > upper[0] + 1]
    set_apart = len(gaps) == 1 and gaps[0] in top[1:-1][:4] and all(len(_filled(row)) == 1 for row in top)
    if set_apart and not any(letter.isdigit() for letter in _filled(gaps[0])[0]):
        raise _title_or_header(top[0], gaps[0])


def _title_or_header(*rows: Row) -> Invalid:
    choices = [(row[0], quoted(", ".join(_filled(row))).strip("`")) for row in rows]
    return question("header_row", "The first row could be a title or the header.", choices)


def is_totals(row: Row) -> bool:
    label, *amounts = _filled(row)
    return bool(amounts and _TOTAL.fullmatch(label) and all(map(_AMOUNT.fullmatch, amounts)))
