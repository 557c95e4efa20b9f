"""Codes that a workbook holds as numbers: 731 with the format `00000` is seen, and saved in a CSV, as 00731."""

import re
from collections.abc import Iterator
from functools import reduce
from xml.etree import ElementTree
from zipfile import ZipFile

from relevo.base.errors import Invalid
from relevo.items.adding.batch_rows import Row
from relevo.uploads.model import Exact
from relevo.uploads.xlsx_sheet import sheet_blocks

_STYLES = "xl/styles.xml"
_is_code_format = re.compile(r"0[-0 ]{0,30}0").fullmatch
_STYLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})" s="(\d+)"')
_ODS_CONTENT = "content.xml"
_ODS_CODE = re.compile(rb'office:value="\d+"[^<>]{0,200}>\s*<text:p>0[-\d ]{0,30}\d<')
_XLS_FORMAT = re.compile(rb"\x1e\x04.\0..(.)\0([\0\1])", re.DOTALL)  # A FORMAT record, up to its text.


def refuse_codes_in_xls(content: bytes) -> None:
    for record in _XLS_FORMAT.finditer(content):
        letters, is_wide = ord(record[1]), ord(record[2])
        text = content[record.end() : record.end() + (letters << is_wide)]
        if _is_code_format(_unquoted(text.decode("utf-16-le" if is_wide else "latin-1", "replace"))):
            raise _zeros_would_be_lost()


def refuse_codes_in_ods(book: ZipFile) -> None:
    if _ODS_CONTENT in book.namelist():
        with book.open(_ODS_CONTENT) as content:
            text = b""
            while block := content.read(1024**2):
                if _ODS_CODE.search(text := text[-1024:] + block):
                    raise _zeros_would_be_lost()


def _zeros_would_be_lost() -> Invalid:
    detail = "The workbook shows numbers with leading zeros, which cannot be read from this kind of file."
    return Invalid("leading_zeros", f"{detail} Save it as xlsx or CSV.")


class LeadingZeros:
    """Of an xlsx file."""

    def __init__(self, book: ZipFile, sheet_name: str) -> None:
        self._book, self._sheet_name = book, sheet_name
        self._formats = _code_formats(book) if _STYLES in book.namelist() else {}

    def restored(self, rows: Iterator[Row]) -> Iterator[Row]:
        codes = self._codes()
        code = next(codes, None)
        for number, cells in rows:
            while code and code[0] <= number:
                row, place, form = code
                if row == number and place < len(cells) and type(cells[place]) is Exact and cells[place].isdigit():
                    cells[place] = _shown(cells[place], form)
                code = next(codes, None)
            yield number, cells

    def _codes(self) -> Iterator[tuple[int, int, str]]:
        """The row, column and format of each such cell, from the top."""
        for text in sheet_blocks(self._book, self._sheet_name) if self._formats else ():
            for letters, row, style in _STYLED_CELL.findall(text):
                if form := self._formats.get(style):
                    yield int(row), reduce(lambda place, code: 26 * place + code - 64, letters, 0) - 1, form


def _code_formats(book: ZipFile) -> dict[bytes, str]:
    styles = ElementTree.fromstring(book.read(_STYLES))
    forms = {
        form.get("numFmtId"): _unquoted(form.get("formatCode", "")) for form in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (forms.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % number: form for number, form in enumerate(used) if _is_code_format(form)}


def _unquoted(form: str) -> str:
    return re.sub(r'[\\"]', "", form)


def _shown(digits: str, form: str) -> str:
    spare = max(len(digits) - form.count("0"), 0)
    rest = iter(digits[spare:].zfill(form.count("0")))
    return digits[:spare] + re.sub("0", lambda _: next(rest), form)
