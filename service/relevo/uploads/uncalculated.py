"""Finds xlsx formulas that were saved with no result. The workbook library would read them as empty cells."""

import re
from collections.abc import Iterator
from functools import partial
from xml.etree import ElementTree
from zipfile import ZipFile

from relevo.base.errors import Invalid

_WORKBOOK, _PARTS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_BLOCK_BYTES = 1024**2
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
    for path in _sheet_paths(book, sheet_name):
        with book.open(path) as sheet:
            unfinished = b""
            for block in iter(partial(sheet.read, _BLOCK_BYTES), b""):
                text, start = unfinished + block, 0
                for found in _NO_RESULT.finditer(text):
                    yield text[max(text.rfind(b"<c ", start, found.start()), start) : found.end()]
                    start = found.end()
                unfinished = text[max(text.rfind(b"<c "), start, len(text) - _BLOCK_BYTES) :]


def _sheet_paths(book: ZipFile, sheet_name: str) -> set[str]:
    names = set(book.namelist())
    if not {_WORKBOOK, _PARTS} <= names:
        return set()
    sheets = ElementTree.fromstring(book.read(_WORKBOOK)).iterfind(".//{*}sheet")
    ids = {id for s in sheets if s.get("name") == sheet_name for key, id in s.items() if key.endswith("}id")}
    targets = (part.get("Target", "") for part in ElementTree.fromstring(book.read(_PARTS)) if part.get("Id") in ids)
    return names & {target[1:] if target.startswith("/") else f"xl/{target}" for target in targets}
