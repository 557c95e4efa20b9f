"""Writes CSV files in which text stays text."""

import csv
import io
from collections.abc import AsyncIterable, AsyncIterator, Sequence

from relevo.base.formulas import guarded
from relevo.uploads.model import Cell
from relevo.uploads.workbook_rows import cell_text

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
