"""Writes a workbook as it is sent.

The library makes the empty workbook and the rows are put in here, because it would keep them on disk unencrypted.
"""

import io
import re
from collections.abc import AsyncIterator, Sequence
from html import escape
from zipfile import ZIP_DEFLATED, ZipFile

from relevo.base.errors import Invalid
from relevo.uploads.columns import letter
from relevo.uploads.csv_writer import Steps
from relevo.uploads.model import Cell, quoted

SHEET_ROWS = 1_048_576
SHEET_BYTES = 1024**3  # Past 2 GiB a part needs a kind of zip that not every spreadsheet opens.
CELL_LETTERS = 32_767

_SHEET = "xl/worksheets/sheet{}.xml"
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


class _Outbox(io.RawIOBase):
    """It cannot seek, so the zip is written front to back."""

    def __init__(self) -> None:
        self._blocks: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._blocks.append(data)
        return len(data)

    def take(self) -> bytes:
        blocks, self._blocks = self._blocks, []
        return b"".join(blocks)


async def require_cells_fit(headers: list[str], steps: Steps) -> None:
    """Before the first byte is sent. A spreadsheet would call the file damaged, or cut the cell."""
    number = 1
    _require_fit(number, headers, headers)
    async for step in steps:
        for row in step:
            _require_fit(number := number + 1, headers, row)


def _require_fit(number: int, headers: list[str], cells: Sequence[Cell]) -> None:
    for header, cell in zip(headers, cells, strict=True):
        # It counts UTF-16's units, of which an emoji has two.
        if type(cell) is str and 2 * len(cell) > CELL_LETTERS and len(cell.encode("utf-16-le")) > 2 * CELL_LETTERS:
            raise Invalid(
                "cell_too_long",
                f"{quoted(header)} in row {number:,} is over the {CELL_LETTERS:,} characters that a workbook's cell "
                "can hold. Download it as CSV.",
            )


async def xlsx_blocks(headers: list[str], steps: Steps, number_formats: list[str]) -> AsyncIterator[bytes]:
    outbox, letters = _Outbox(), [letter(place) for place in range(len(headers))]
    rows = (row async for step in steps for row in step)
    sheets, row = 0, await anext(rows, None)
    with ZipFile(outbox, "w", ZIP_DEFLATED, compresslevel=1) as book:
        while row is not None or not sheets:
            sheets += 1
            empty, bold = _empty_book(sheets, headers, number_formats)
            frame = re.sub(rb"<dimension [^>]*>", b"", empty.read(_SHEET.format(sheets)))
            head, tail = re.split(rb"(?<=<sheetData>).*(?=</sheetData>)", frame)
            with book.open(_SHEET.format(sheets), "w") as sheet:
                number, size = 1, sheet.write(head + _row(1, letters, headers, f' s="{bold}"'))
                while row is not None and number < SHEET_ROWS and size < SHEET_BYTES:
                    number += 1
                    size += sheet.write(_row(number, letters, row))
                    if block := outbox.take():
                        yield block
                    row = await anext(rows, None)
                sheet.write(tail)
        for name in empty.namelist():
            if not name.startswith("xl/worksheets/"):
                book.writestr(name, empty.read(name))
    yield outbox.take()


def _empty_book(sheets: int, headers: list[str], number_formats: list[str]) -> tuple[ZipFile, int]:
    """With the number of its bold style."""
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        bold = book.add_format({"bold": True})
        for _ in range(sheets):
            sheet = book.add_worksheet()
            for place, header in enumerate(headers):
                style = book.add_format({"num_format": number_formats[place]}) if number_formats else None
                sheet.set_column(place, place, min(max(len(header) + 2, 16), 40), style)
            sheet.freeze_panes(1, 0)
            sheet.set_row(0, None, bold)
    return ZipFile(file), bold.xf_index


def _row(number: int, letters: list[str], cells: Sequence[Cell], style: str = "") -> bytes:
    written = (
        f'<c r="{column}{number}"{style}{_value(cell)}</c>'
        for column, cell in zip(letters, cells, strict=True)
        if cell != ""
    )
    return f'<row r="{number}">{"".join(written)}</row>'.encode()


def _value(cell: Cell) -> str:
    if not isinstance(cell, str):
        return f"><v>{cell!r}</v>"
    text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", escape(cell, quote=False))
    return f' t="inlineStr"><is><t xml:space="preserve">{text}</t></is>'
