"""Reads the rows of an exported table, and keeps track of the cells that nothing has used."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from relevo.base.errors import Invalid, invalid_field
from relevo.uploads.csv_rows import CsvFile
from relevo.uploads.model import UploadOptions
from relevo.uploads.spool import spooled
from relevo.uploads.workbook_rows import WorkbookFile, is_workbook

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_WHOLE = re.compile(r"(-?[0-9]{1,12})(?:[.,]0{1,2})?")
_NOTHING = re.compile(r"|0([.,]0+)?|false|none|\[]|\{}", re.IGNORECASE)
_QUEUE_COLUMNS = {"maxnumberofretries", "acceptautomaticallyretry", "enforceuniquereference", "description"}
_TRIGGER_COLUMNS = {"releasename", "startprocesscron", "queuedefinitionname"}


def _key(header: str) -> str:
    return re.sub(r"[\W_]", "", header).lower()


@dataclass
class Row:
    place: str  # The file and the row's number.
    is_trigger: bool
    cells: dict[str, tuple[str, str]]  # By key: the header as written, and the text.
    used: set[str] = field(default_factory=set)

    def text(self, column: str) -> str:
        self.used.add(_key(column))
        return self.cells.get(_key(column), ("", ""))[1]

    def flag(self, column: str) -> bool | None:
        text = self.text(column)
        if text and text.lower() not in _TRUTHS:
            raise invalid_field(column, f"is `{text[:100]}`; write TRUE or FALSE.")
        return _TRUTHS.get(text.lower())

    def number(self, column: str) -> int | None:
        text = self.text(column)
        if not text:
            return None
        if not (found := _WHOLE.fullmatch(text)):
            raise invalid_field(column, f"is `{text[:100]}`; write a whole number, with no separators.")
        return int(found[1])

    def unused(self) -> Iterator[tuple[str, str]]:
        """The cells that ask for something, and that nothing has read."""
        for key, (header, text) in self.cells.items():
            if key not in self.used and not _NOTHING.fullmatch(text):
                yield header, text


def read_rows(path: Path) -> list[Row]:
    content = path.read_bytes()
    with spooled() as file:
        file.append(content)
        options = UploadOptions()
        table = WorkbookFile(file, options, _is_name) if is_workbook(content) else CsvFile(file, options)
        lines = ((number, [cell.strip() for cell in cells]) for number, cells in table.rows())
        headers = next((cells for _, cells in lines if any(map(_is_name, cells))), [])
        keys = list(map(_key, headers))
        if not (_QUEUE_COLUMNS | _TRIGGER_COLUMNS).intersection(keys):
            raise Invalid(
                "not_an_export", "It has no row of headers with `Name` and a queue's or a trigger's settings."
            )
        if twice := next(
            (header for header, key in zip(headers, keys, strict=True) if key and keys.count(key) > 1), ""
        ):
            raise Invalid("repeated_column", f"It has the column `{twice}` twice; remove one.")
        rows = []
        for number, cells in lines:
            if any(text for key, text in zip([*keys, *[""] * len(cells)], cells, strict=False) if not key):
                raise Invalid("stray_cell", f"Row {number} has a cell under no header; name the column or clear it.")
            if any("\0" in cell for cell in cells):
                raise Invalid("invalid_text", f"Row {number} has a NUL character; remove it.")
            if any(cells) and cells != headers:
                named = {key: (header, text) for key, header, text in zip(keys, headers, cells, strict=False) if key}
                rows.append(Row(f"{path.name}, row {number}", bool(_TRIGGER_COLUMNS.intersection(keys)), named))
        return rows


def _is_name(header: str) -> bool:
    return _key(header) == "name"
