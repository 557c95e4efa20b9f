"""A file as a table: its header, and its rows as checked and sealed items."""

from collections.abc import Iterator
from functools import partial
from itertools import dropwhile, islice

from msgspec import Raw

from relevo.base.documents import encode
from relevo.base.errors import Invalid
from relevo.base.formulas import unguarded
from relevo.items.adding.batch_rows import CHUNK_ROWS, Chunk, Row, prepare_chunk
from relevo.items.drafts import ItemDraft
from relevo.queues.catalog import OpenQueue
from relevo.uploads.cells import Ambiguity, CellReader
from relevo.uploads.columns import DATA, PROBLEM_HEADER, RESULT_HEADERS, ColumnRules, letter
from relevo.uploads.csv_rows import CsvFile
from relevo.uploads.header import LOOK_AHEAD, find_header, is_units
from relevo.uploads.model import MAX_ROWS, PREVIEW_ROWS, Detected, Exact, UploadOptions, quoted, too_large
from relevo.uploads.spool import Spooled
from relevo.uploads.totals import FOOT_ROWS, foot_of
from relevo.uploads.workbook_rows import WorkbookFile, is_workbook

CHUNK_LETTERS = 2 * 1024**2
MAX_LETTERS = 8 * 1024**3  # Each item repeats the headers, so a small file can stand for far more.

_DRAFT_FIELDS = {"deadline": "due_at", "postpone": "defer_until"}


def read_table(file: Spooled, queue: OpenQueue, options: UploadOptions) -> Iterator[Detected | Chunk]:
    """What was detected, the chunks, and what was detected once more, now with the columns' ways of writing."""
    rules = ColumnRules(queue, options)
    source = (
        WorkbookFile(file, options, rules.is_known) if is_workbook(file.reader().read(4)) else CsvFile(file, options)
    )
    table = _Table(source, rules, options)
    if isinstance(source, CsvFile) and _line_ends(file) > MAX_ROWS:
        for _ in table.chunks():  # Refuses too many rows now, and not after millions have been stored.
            pass
    yield table.detected
    for rows in table.chunks():
        try:
            yield prepare_chunk(queue, rows, table.draft)
        except Ambiguity as ambiguity:
            ambiguity.problem.extra["table"] = table.excerpt(rows, ambiguity.problem.extra["value"])
            raise ambiguity.problem from None
    yield table.detected


def _line_ends(file: Spooled) -> int:
    blocks = iter(partial(file.reader().read, CHUNK_LETTERS), b"")
    return sum(max(block.count(b"\n"), block.count(b"\r")) for block in blocks)


class _Table:
    def __init__(self, file: CsvFile | WorkbookFile, rules: ColumnRules, options: UploadOptions) -> None:
        self._file, self.detected = file, file.detected
        self._foot: set[int] = set()
        self.detected.header_row, cells = find_header(file.rows(), options.header_row, rules.is_known)
        if isinstance(file, CsvFile):
            file.check_delimiter(self.detected.header_row, cells)
        self.detected.columns = columns = rules.columns(self.detected.header_row, cells)
        top = list(islice((row for row in self._body() if "".join(row[1]).strip()), LOOK_AHEAD))
        self._units = top[0][0] if top and is_units(top[0], top[1:]) else None
        self._headers = [column.header for column in columns]
        is_ours = PROBLEM_HEADER in self._headers or set(RESULT_HEADERS) <= set(self._headers)
        self._was_guarded = isinstance(file, CsvFile) and is_ours  # A download that is sent back.
        self._unnamed = [place for place, header in enumerate(self._headers) if not header]
        targets = [(place, column.target) for place, column in enumerate(columns) if column.target]
        self._fields = [(place, target.removeprefix(DATA)) for place, target in targets if target.startswith(DATA)]
        self._typed = [
            (
                place,
                target.startswith(DATA),
                target.removeprefix(DATA) if target.startswith(DATA) else _DRAFT_FIELDS.get(target, target),
                CellReader(columns[place], options, partial(self._column, place)).read,
            )
            for place, target in targets
            if columns[place].type != "text"
        ]

    def _body(self) -> Iterator[Row]:
        return dropwhile(lambda row: row[0] <= self.detected.header_row, self._file.rows())

    def _column(self, place: int) -> Iterator[str]:
        cells = (cells[place] for _, cells in self._body() if place < len(cells))
        return (cell.strip() for cell in cells if not isinstance(cell, Exact))

    def chunks(self) -> Iterator[list[Row]]:
        rows: list[Row] = []
        count = letters = 0
        chunk_end = CHUNK_LETTERS
        overhead = sum(len(name) + 6 for _, name in self._fields)
        for row in self._body():
            if not (text := "".join(row[1]).strip()):
                continue
            if len(rows) == CHUNK_ROWS or letters > chunk_end:
                cut = max(len(rows) - FOOT_ROWS, 1)  # The last chunk must hold the foot, and a row above it.
                yield rows[:cut]
                rows, chunk_end = rows[cut:], letters + CHUNK_LETTERS
            rows.append(row)
            count += 1
            letters += len(text) + overhead
            if count > MAX_ROWS or letters > MAX_LETTERS:
                raise too_large(f"The file has over {MAX_ROWS:,} rows, or over 8 GiB of data with its headers")
        if not count:
            detail = f"The file has no rows below its header, which is row {self.detected.header_row}."
            raise Invalid("empty_file", detail)
        self._foot = foot_of(rows, self._body)
        yield rows

    def excerpt(self, rows: list[Row], value: str) -> dict[str, object]:
        """The rows from the first with this value, as they are written, for a person who is asked about it."""
        width = len(self._headers)
        shown = islice(dropwhile(lambda row: value not in map(str.strip, row[1]), rows), PREVIEW_ROWS)
        return {
            "headers": self._headers,
            "rows": [{"row": number, "cells": [cell[:100] for cell in cells[:width]]} for number, cells in shown],
        }

    def draft(self, row: Row) -> ItemDraft:
        written = row[1]
        cells = list(map(str.strip, written))  # Plain strings, even of Exact ones.
        if len(cells) != len(self._headers) or self._unnamed:
            cells = self._fitted(row[0], cells)
        if cells == self._headers and len(cells) > 1:
            raise Invalid("repeated_header", "This row repeats the header; remove it.")
        if row[0] == self._units:
            raise Invalid("units_row", "This looks like the columns' units. Remove it, or move it down.")
        if row[0] in self._foot:
            raise Invalid("totals_row", "This looks like a total, or a note under one. Remove it, or move it up.")
        if self._was_guarded:
            cells = list(map(unguarded, cells))
        data: dict[str, object] = {name: cells[place] for place, name in self._fields}
        reserved = {}
        for place, is_data, name, read in self._typed:
            if not (text := cells[place]):
                if is_data:
                    del data[name]
                continue
            try:
                value = read(written[place] if type(written[place]) is Exact else text)
            except ValueError as error:
                detail = f"{quoted(text)} in {quoted(self._headers[place])} ({letter(place)}{row[0]}) {error}."
                raise Invalid("invalid_cell", detail) from None
            if is_data:
                data[name] = value
            else:
                reserved[name] = value
        return ItemDraft(data=Raw(encode(data)), **reserved)

    def _fitted(self, number: int, cells: list[str]) -> list[str]:
        width = len(self._headers)
        cells += [""] * (width - len(cells))
        for place in (*self._unnamed, *range(width, len(cells))):
            if cells[place]:
                raise Invalid(
                    "cell_without_header",
                    f"{quoted(cells[place])} in {letter(place)}{number} has no header in row "
                    f"{self.detected.header_row}. Name the column, clear the cell, or set `header_row` or `delimiter`.",
                )
        return cells[:width]
