"""Reads the rows of an xlsx, xls or ods workbook, as the text that its CSV would hold."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING

from relevo.base.errors import Invalid
from relevo.items.adding.batch_rows import Row
from relevo.uploads.header import LOOK_AHEAD
from relevo.uploads.leading_zeros import LeadingZeros, refuse_codes_in_ods, refuse_codes_in_xls
from relevo.uploads.model import MAX_CELLS, Detected, Exact, UploadOptions, question, quoted
from relevo.uploads.spool import Spooled
from relevo.uploads.uncalculated import refuse_uncalculated
from relevo.uploads.workbook_limits import allow_memory_for, count_cells, too_many_cells

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

ZIP, COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(head: bytes) -> bool:
    return head.startswith((ZIP, COMPOUND_FILE))


class WorkbookFile:
    """Only for a process with a memory cap: the library lays a whole sheet out, however sparse it is."""

    def __init__(self, file: Spooled, options: UploadOptions, is_known: Callable[[str], bool]) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        content = file.reader().read()
        self._zeros: LeadingZeros | None = None
        try:
            if content.startswith(ZIP):
                allow_memory_for(count_cells(content))
            else:
                refuse_codes_in_xls(content)
            self._sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)), options.sheet, is_known)
            if content.startswith(ZIP):
                book = zipfile.ZipFile(io.BytesIO(content))
                refuse_uncalculated(book, self._sheet.name)
                refuse_codes_in_ods(book)
                self._zeros = LeadingZeros(book, self._sheet.name)
        except (
            CalamineError,
            zipfile.BadZipFile,
            zlib.error,
            SyntaxError,
            RuntimeError,
            ValueError,
            OSError,
            EOFError,
        ) as error:
            if "limit exceeded" in str(error).lower():
                raise too_many_cells() from None
            raise unreadable_workbook() from None
        if self._sheet.height * self._sheet.width > MAX_CELLS:
            raise too_many_cells()
        self.detected = Detected("workbook", sheet=self._sheet.name)

    def rows(self) -> Iterator[Row]:
        return self._zeros.restored(self._values()) if self._zeros else self._values()

    def _values(self) -> Iterator[Row]:
        if self._sheet.start is None:
            return
        margin = [""] * self._sheet.start[1]
        rows: Iterator[Sequence[object]] = self._sheet.iter_rows(preserve_errors=True)
        for number, values in enumerate(rows, 1):
            yield number, margin + [value if type(value) is str else cell_text(value) for value in values]


def _choose_sheet(book: "CalamineWorkbook", wanted: str | None, is_known: Callable[[str], bool]) -> "CalamineSheet":
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted:
        names = [sheet.name for sheet in sheets]
        for name in names:
            if name.strip().casefold() == wanted.strip().casefold():
                return book.get_sheet_by_name(name, load_merged_cells=False)
        raise question("sheet", f"The workbook has no sheet {quoted(wanted)}.", [(name, name) for name in names])
    shown = (
        book.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in sheets
        if sheet.visible == SheetVisibleEnum.Visible
    )
    filled = [sheet for sheet in shown if sheet.start is not None]
    tables = [sheet for sheet in filled if sheet.height > 1 and not _is_notes(sheet)] or filled
    tables = [sheet for sheet in tables if any(map(is_known, _top_cells(sheet)))] or tables
    if len(tables) > 1:
        raise question("sheet", "Several sheets have data.", [(sheet.name, sheet.name) for sheet in tables])
    return tables[0] if tables else book.get_sheet_by_index(0, load_merged_cells=False)


def _top_cells(sheet: "CalamineSheet") -> list[str]:
    return [cell for row in sheet.to_python(nrows=LOOK_AHEAD) for cell in row if isinstance(cell, str) and cell]


def _is_notes(sheet: "CalamineSheet") -> bool:
    """A few lines in one column, mostly sentences."""
    if sheet.width > 1 or sheet.height >= LOOK_AHEAD:
        return False
    words = [len(cell.split()) for cell in _top_cells(sheet)]
    return len(words) == sheet.height and words[0] > 1 and sum(words) >= 3 * len(words)


def cell_text(value: object) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float):
        if abs(value) < 2**53 and value == int(value):
            return Exact(int(value))
        # Spreadsheets show 15 digits, so 0.1 + 0.2 is 0.3. A longer whole number has lost its end, and looks it.
        shown = f"{value:.15G}"
        return Exact(format(Decimal(shown), "f") if "E-" in shown else shown)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' if value < timedelta() else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(getattr(value, "value", value))  # An error's value is its text, such as #N/A.


def unreadable_workbook() -> Invalid:
    return Invalid(
        "unreadable_file",
        "The file is damaged, has a password, has far too many cells, or is not a workbook. "
        "Save it again as xlsx or CSV, with no password.",
    )
