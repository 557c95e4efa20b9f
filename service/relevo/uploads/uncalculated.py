"""Finds xlsx formulas that were saved with no result. The workbook library would read them as empty cells."""

import re
from collections.abc import Iterator
from zipfile import ZipFile

from relevo.base.errors import Invalid
from relevo.uploads.xlsx_sheet import sheet_blocks

_NO_RESULT = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_CELL_NAME = re.compile(rb' r="([A-Z]{1,3}\d{1,7})"')


def refuse_uncalculated(book: ZipFile, sheet_name: str) -> None:
    for cell in _cells_without_result(book, sheet_name):
        if b' t="str"' not in cell:  # A formula whose result is empty text.
            where = f" in {name[1].decode()}" if (name := _CELL_NAME.search(cell)) else ""
            raise Invalid(
                "uncalculated_formula",
                f"The formula{where} has never been calculated. Open the workbook in a spreadsheet and save it again.",
            )


def _cells_without_result(book: ZipFile, sheet_name: str) -> Iterator[bytes]:
    for text in sheet_blocks(book, sheet_name):
        start = 0
        for found in _NO_RESULT.finditer(text):
            yield text[max(text.rfind(b"<c ", start, found.start()), start) : found.end()]
            start = found.end()
