"""Finds the header of a table, under any title that people put above it."""

import re
from collections.abc import Callable, Iterable
from itertools import dropwhile, islice, pairwise

from relevo.base.errors import Invalid, invalid_field
from relevo.items.adding.batch_rows import Row
from relevo.uploads.model import MAX_COLUMNS, question, quoted

LOOK_AHEAD = 30
TITLE_ROWS = 6

IsKnown = Callable[[str], bool]  # Tells the headers that mean something to the queue.

_is_figure = re.compile(r"[-+]?\d[\d\s.,:/-]*").fullmatch  # A number or a date.
_is_year = re.compile(r"(19|20)\d\d").fullmatch
_COMMENT = re.compile(r"# ?\w[\w ]*: \S")  # As in `# Exported: 2027-03-04`.
_is_unit = re.compile(r"[^0-9]{1,12}").fullmatch
_is_address = re.compile(r"\S+@\S+\.\w+|https?://\S+").fullmatch


def find_header(rows: Iterable[Row], given: int | None, is_known: IsKnown) -> Row:
    filled = (row for row in rows if filled_cells(row))
    if given:
        header = next((row for row in filled if row[0] >= given), None)
        if header is None or header[0] != given:
            raise invalid_field("header_row", f"is {given}, and that row is empty.")
        return header
    top = list(islice(dropwhile(lambda row: _COMMENT.match(row[1][0]), islice(filled, 2 * LOOK_AHEAD)), LOOK_AHEAD))
    if not top:
        raise Invalid("empty_file", "The file is empty. It needs a row of headers, then a row for each item.")
    first = filled_cells(top[0])
    if all(map(is_known, first)):
        return top[0]
    verdicts = {place: _is_below_a_title(top, place, is_known) for place in range(1, len(top))}
    if place := next((place for place, verdict in verdicts.items() if verdict is not False), None):
        # A row in doubt may be the title's last line, with a clear header after a blank row.
        clear = next((later for later, verdict in verdicts.items() if verdict), None)
        if clear and (clear == place or _is_set_apart(top, clear)):
            return top[clear]
        choices = [(row[0], _shown(row)) for row in (top[0], top[place])]
        raise question("header_row", "The first row could be a title or the header.", choices)
    if not any(map(is_known, first)) and _is_like_an_item(top[0], top[1:]):
        detail = f"Row {top[0][0]} looks like an item. If it is one, add a row of headers above it."
        raise question("header_row", detail, [(top[0][0], _shown(top[0]))])
    return top[0]


def _is_like_an_item(row: Row, below: list[Row]) -> bool:
    """One of its cells is a figure or an address, comes again in its column, or is a code like those under it."""
    items = [line for line in below if filled_cells(line) != filled_cells(row)]  # The others repeat the header.
    for place, cell in enumerate(map(str.strip, row[1][:MAX_COLUMNS])):
        if cell and not _is_year(cell):
            column = _column(items, place)
            is_code = re.search(r"\d", cell) and 2 * [*map(shape, column)].count(shape(cell)) > len(column)
            if _is_figure(cell) or _is_address(cell) or cell in column or is_code:
                return True
    return False


def is_units(row: Row, below: list[Row]) -> bool:
    """Whether a table's first row holds only short words such as `EUR` or `(kg)`, each over a column of figures."""
    places = [place for place, cell in enumerate(row[1]) if cell.strip()]
    columns = [_column(below, place) for place in places]
    return (
        all(map(_is_unit, filled_cells(row)))
        and all(column and all(map(_is_figure, column)) for column in columns)
        and all(len(filled_cells(line)) > len(places) for line in below)
    )


def shape(text: str) -> str:
    """What the codes of one series share: `F-7` and `G-12` are both `A-9`."""
    return re.sub(r"[A-Z]", "A", re.sub(r"\d+", "9", text))


def _is_below_a_title(top: list[Row], place: int, is_known: IsKnown) -> bool | None:
    """None when in doubt. The rows above a header are dropped, so it takes more than one sign to be sure."""
    above, row, below = top[:place], top[place], top[place + 1 :]
    cells, title = filled_cells(row), [filled_cells(line) for line in above]
    width, set_apart = max(map(len, title)), _is_set_apart(top, place)
    known, known_above = sum(map(is_known, cells)), max(sum(map(is_known, line)) for line in title)
    # As in `Exported:` beside a date. A header's own names may all end in a colon.
    is_labelled = width > 1 and all(
        len(line) == 1 or (line[0].endswith(":") and not line[1].endswith(":")) for line in title
    )
    is_all_words = not any(map(_is_figure, cells))
    if known > known_above and (len(cells) > width or (is_all_words and (set_apart or len(cells) == width == 1))):
        return set_apart or is_labelled or place == 1 or 2 * width <= len(cells) or None
    if not is_all_words or not below or cells == title[0]:
        return False
    if len(cells) > width:  # A title is narrower than its table, but so is a header with a name missing.
        if 2 * sum(len(filled_cells(line)) > width or len(line[1]) > len(above[-1][1]) for line in below) < len(below):
            return None if set_apart and width == 1 else False
        is_titled = is_labelled or any(map(_is_figure, title[0]))
        signs = (set_apart, is_titled, _heads_figures(row, below), width == 1, width == 1 and len(cells) > 2)
        return sum(signs) > 1 or (None if any(signs) else False)
    gaps = sum(lower[0] > upper[0] + 1 for upper, lower in pairwise(top[place:]))
    if not set_apart or gaps or place > TITLE_ROWS or known_above or re.search(r"\d", "".join(cells)):
        return False
    # Of the same width, the rows above a blank one are mostly the table's own.
    may_be_title = width == 1 or _heads_figures(row, below) or (place, width) == (1, 2)
    return is_labelled or (None if may_be_title and not _heads_figures(top[0], above[1:]) else False)


def _is_set_apart(top: list[Row], place: int) -> bool:
    return top[place][0] > top[place - 1][0] + 1


def _heads_figures(row: Row, below: list[Row]) -> bool:
    """Whether one of its cells has only numbers or dates under it."""
    columns = (_column(below, place) for place, cell in enumerate(row[1][:LOOK_AHEAD]) if cell.strip())
    return any(column and all(map(_is_figure, column)) for column in columns)


def _column(rows: list[Row], place: int) -> list[str]:
    return [text for _, cells in rows if place < len(cells) and (text := cells[place].strip())]


def filled_cells(row: Row) -> list[str]:
    return [text for cell in row[1] if (text := cell.strip())]


def _shown(row: Row) -> str:
    return quoted(", ".join(filled_cells(row))).strip("`")
