"""Writes CSV files and workbooks in which text stays text."""

import asyncio
import csv
import io
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from pathlib import Path
from typing import Any

from relevo.base.formulas import guarded
from relevo.uploads.model import Cell
from relevo.uploads.workbook_rows import cell_text

SHEET_ROWS = 1_048_576
BLOCK_BYTES = 256 * 1024

Steps = AsyncIterable[list[list[Cell]]]


async def csv_blocks(headers: list[str], steps: Steps, delimiter: str) -> AsyncIterator[bytes]:
    def lines(rows: Sequence[Sequence[Cell]]) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows(
            [cell and guarded(cell) if isinstance(cell, str) else cell_text(cell) for cell in row] for row in rows
        )
        return text.getvalue().encode()

    yield "\ufeff".encode() + lines([headers])  # Without the mark, Excel would not read it as UTF-8.
    async for rows in steps:
        yield lines(rows)


async def xlsx_blocks(headers: list[str], steps: Steps, number_formats: list[str]) -> AsyncIterator[bytes]:
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "book.xlsx")
        book = Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet, number = _new_sheet(book, headers, number_formats), 1
        async for rows in steps:
            for row in rows:
                if number == SHEET_ROWS:
                    sheet, number = _new_sheet(book, headers, number_formats), 1
                _write_row(sheet, number, row)
                number += 1
        await asyncio.to_thread(book.close)
        with path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                yield block


def _new_sheet(book: Any, headers: list[str], number_formats: list[str]) -> Any:
    sheet = book.add_worksheet()
    for place, header in enumerate(headers):
        style = book.add_format({"num_format": number_formats[place]}) if number_formats else None
        sheet.set_column(place, place, min(max(len(header) + 2, 16), 40), style)
    sheet.freeze_panes(1, 0)
    sheet.set_row(0, None, book.add_format({"bold": True}))
    _write_row(sheet, 0, headers)
    return sheet


def _write_row(sheet: Any, number: int, row: Sequence[Cell]) -> None:
    for place, cell in enumerate(row):
        if not isinstance(cell, str):
            sheet.write_number(number, place, cell)
        elif cell.startswith("<r>"):  # The library would take it for markup of its own, and not escape it.
            sheet.write_rich_string(number, place, "<", "r", cell[2:32_767])
        elif cell:
            sheet.write_string(number, place, cell)
