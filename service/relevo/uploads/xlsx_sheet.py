"""The XML of an xlsx file's sheet, for what the workbook library does not tell."""

from collections.abc import Iterator
from functools import partial
from xml.etree import ElementTree
from zipfile import ZipFile

_WORKBOOK, _PARTS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_BLOCK_BYTES = 1024**2


def sheet_blocks(book: ZipFile, sheet_name: str) -> Iterator[bytes]:
    """Each ends between two cells, unless a cell is very long. Other kinds of workbook give none."""
    for path in _sheet_paths(book, sheet_name):
        with book.open(path) as sheet:
            unfinished = b""
            for block in iter(partial(sheet.read, _BLOCK_BYTES), b""):
                text = unfinished + block
                end = max(text.rfind(b"<c "), len(text) - _BLOCK_BYTES, 0)
                yield text[:end]
                unfinished = text[end:]
            yield unfinished


def _sheet_paths(book: ZipFile, sheet_name: str) -> set[str]:
    names = set(book.namelist())
    if not {_WORKBOOK, _PARTS} <= names:
        return set()
    sheets = ElementTree.fromstring(book.read(_WORKBOOK)).iterfind(".//{*}sheet")
    ids = {id for s in sheets if s.get("name") == sheet_name for key, id in s.items() if key.endswith("}id")}
    targets = (part.get("Target", "") for part in ElementTree.fromstring(book.read(_PARTS)) if part.get("Id") in ids)
    return names & {target[1:] if target.startswith("/") else f"xl/{target}" for target in targets}
