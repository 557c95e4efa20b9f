"""Turns lines into a file to download.

Which columns there are is known only after the last line, so the lines are first gathered on disk. That also frees
the database from a slow reader, and lets a failure be a proper refusal rather than half a file.
"""

import asyncio
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

import msgspec
from msgspec import Raw, Struct

from relevo.base.documents import encode
from relevo.items.adding.batch_rows import pack, unpack
from relevo.uploads.csv_writer import csv_blocks
from relevo.uploads.model import MAX_COLUMNS, Cell, FileFormat
from relevo.uploads.spool import Spooled, spooled
from relevo.uploads.xlsx_writer import require_cells_fit, xlsx_blocks

MAX_FIELD_COLUMNS = 500
OTHER_FIELDS = "Other fields"
STEP_CELLS = 2_000  # Written between two turns of the event loop.
MEDIA_TYPES = {"csv": "text/csv", "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"}

_members = msgspec.json.Decoder(dict[str, Raw]).decode
_short_number = re.compile(rb"-?(?:0|[1-9][0-9]{0,10})(?:\.[0-9]{0,3}[1-9])?").fullmatch


class Line(Struct, array_like=True, gc=False):
    own: list[Cell]  # The user's cells, under the table's `own_headers`.
    added: list[Cell]  # Under its `headers`.
    fields: dict[str, Cell] = {}  # Each name becomes a column.


@dataclass
class Table:
    name: str
    headers: list[str]
    own_headers: list[str] = field(default_factory=list)
    delimiter: str = ","
    number_formats: list[str] = field(default_factory=list)


@dataclass
class Download:
    filename: str
    media_type: str
    content: AsyncIterator[bytes]


async def download(table: Table, pages: AsyncIterable[list[Line]], file_format: FileFormat) -> Download:
    blocks = _blocks(table, pages, file_format)
    first = await anext(blocks)

    async def content() -> AsyncIterator[bytes]:
        yield first
        async for block in blocks:
            yield block

    return Download(f"{table.name}.{file_format}", MEDIA_TYPES[file_format], content())


async def _blocks(table: Table, pages: AsyncIterable[list[Line]], file_format: FileFormat) -> AsyncIterator[bytes]:
    with spooled() as file:
        gathered = _Gathered(table, file)
        async for page in pages:
            gathered.add(page)
        headers, rows = gathered.headers(), _in_steps(gathered.rows())
        if file_format == "csv":
            blocks = csv_blocks(headers, rows, table.delimiter)
        else:
            await require_cells_fit(headers, _in_steps(gathered.rows()))
            blocks = xlsx_blocks(headers, rows, table.number_formats)
        async for block in blocks:
            yield block


class _Gathered:
    def __init__(self, table: Table, file: Spooled) -> None:
        self._table, self._file = table, file
        self._sizes: list[int] = []
        self._names: dict[str, None] = {}
        self._has_others = False
        self._width = 0  # A rejected row may be wider than its header.

    def add(self, page: list[Line]) -> None:
        for line in page:
            if len(line.own) > self._width:
                self._width = min(max(self._width, _filled_width(line.own)), MAX_COLUMNS)
            if not line.fields.keys() <= self._names.keys():
                for name in line.fields:
                    if len(self._names) < MAX_FIELD_COLUMNS:
                        self._names[name] = None
                    self._has_others |= name not in self._names
        self._file.append(packed := pack(page))
        self._sizes.append(len(packed))

    def headers(self) -> list[str]:
        headers = self._table.own_headers + [""] * (self._width - len(self._table.own_headers))
        self._width, taken = len(headers), {header.casefold() for header in headers}
        for name in (*self._table.headers, *self._names, *[OTHER_FIELDS] * self._has_others):
            header, count = name, 1
            while header.casefold() in taken:
                count += 1
                header = f"{name} ({count})"
            headers.append(header)
            taken.add(header.casefold())
        return headers

    def rows(self) -> Iterator[list[Cell]]:
        reader, names, width = self._file.reader(), self._names, self._width
        for size in self._sizes:
            for line in unpack(reader.read(size), list[Line]):
                row = line.own[:width] + [""] * (width - len(line.own)) + line.added
                row += [line.fields.pop(name, "") for name in names]
                yield [*row, encode(line.fields).decode() if line.fields else ""] if self._has_others else row


def _filled_width(cells: list[Cell]) -> int:
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1] != ""), 0)


async def _in_steps(rows: Iterator[list[Cell]]) -> AsyncIterator[list[list[Cell]]]:
    step = []
    for row in rows:
        step.append(row)
        if len(step) * len(row) >= STEP_CELLS:
            yield step
            step = []
            await asyncio.sleep(0)
    yield step


def fields_of(document: bytes) -> dict[str, Cell]:
    """A JSON object's members as cells. A number that a spreadsheet would show otherwise stays text."""
    if not document.startswith(b"{"):
        return {} if document == b"null" else {"value": _cell(document)}
    return {name: _cell(bytes(value)) for name, value in _members(document).items()}


def _cell(value: bytes) -> Cell:
    if value.startswith(b'"'):
        return msgspec.json.decode(value, type=str)
    if _short_number(value):
        return float(value)
    return "" if value == b"null" else value.decode()


def stem(filename: str | None) -> str:
    return PurePath(filename or "").stem
