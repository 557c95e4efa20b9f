"""Says what each column is: a reserved one, or a field of the data with the type that the queue's schema gives it."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from relevo.base.errors import Invalid, invalid_field
from relevo.base.fields import name_key
from relevo.queues.catalog import OpenQueue
from relevo.queues.definition import JsonSchema
from relevo.queues.user_schemas import follow_reference
from relevo.uploads.model import MAX_COLUMNS, Column, UploadOptions, quoted, too_large

DATA = "data."
MAX_HEADER = 256
# A file of rejected rows has these two added, and can be mended and sent as it is.
ROW_HEADER, PROBLEM_HEADER = "Upload row", "Upload problem"
RESULT_HEADERS = ["Status", "Reason", "Attempts"]

_RESERVED = {"reference": "reference", "priority": "priority", "deadline": "deadline", "postpone": "postpone"}
_RESERVED |= {"duedate": "deadline", "deferdate": "postpone"}
_MAPPED = _RESERVED | {"group": "group", "due_at": "deadline", "defer_until": "postpone"}
_RESERVED_TYPES = {"priority": "priority", "deadline": "instant", "postpone": "instant"}
_HIDDEN = re.compile("[\ufeff\u200b]")


def clean_header(text: str) -> str:
    return unicodedata.normalize("NFC", _HIDDEN.sub("", text).strip())


def letter(index: int) -> str:
    """A column's name in a spreadsheet: 0 is A, and 26 is AA."""
    return (letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


class ColumnRules:
    def __init__(self, queue: OpenQueue, options: UploadOptions) -> None:
        self._queue = queue
        self._types = field_types(queue.settings.schemas.data)
        self._fields = {_loose_key(name): name for name in self._types}
        self._mapping = {_key(header): target for header, target in options.columns.items()}

    def is_known(self, header: str) -> bool:
        key = _key(header)
        return key in _RESERVED or _loose_key(header) in self._fields or key in self._mapping

    def columns(self, row: int, cells: list[str]) -> list[Column]:
        headers = [clean_header(cell) for cell in cells]
        while headers and not headers[-1]:
            headers.pop()
        if len(headers) > MAX_COLUMNS:
            raise too_large(f"The file has over {MAX_COLUMNS:,} columns")
        if absent := self._mapping.keys() - map(_key, headers):
            raise invalid_field("columns", f"names {quoted(min(absent))}, which is not a header in row {row}.")
        columns = [self._column(header) for header in headers]
        places: dict[str, int] = {}
        for place, column in enumerate(columns):
            if len(column.header) > MAX_HEADER:
                detail = f"The header in {letter(place)}{row} is over {MAX_HEADER} characters long; shorten it."
                raise Invalid("bad_header", detail, row=row)
            if column.target and (first := places.setdefault(column.target, place)) != place:
                detail = f"The header {quoted(column.header)} in {letter(place)}{row} repeats {letter(first)}{row}"
                raise Invalid("repeated_header", f"{detail}; rename or remove one of them.", row=row)
        if self._queue.settings.unique_references and "reference" not in places:
            raise Invalid(
                "reference_required",
                f"`{self._queue.name}` has unique references, and row {row} has no `Reference` header. "
                "Rename a column, or map one to `reference` with `columns`.",
                option="columns",
                headers=[header for header in headers if header],
            )
        return columns

    def _column(self, header: str) -> Column:
        key, field = _key(header), header
        if key in self._mapping:
            if (wanted := self._mapping[key]) is None:
                return Column(header, None)
            target = _MAPPED.get(wanted.lower())
            field = header if wanted == "data" else wanted.removeprefix(DATA)
        elif header in ("", ROW_HEADER, PROBLEM_HEADER):
            return Column(header, None)
        else:
            target = _RESERVED.get(key)
            if is_reserved(header.removeprefix(DATA)):  # How a template names a field such as `priority`.
                field = header.removeprefix(DATA)
        if target:
            return Column(header, target, _RESERVED_TYPES.get(target, "short_text"))
        field = field if field in self._types else self._fields.get(_loose_key(field), field)
        return Column(header, DATA + field, self._types.get(field, "text"))


def is_reserved(header: str) -> bool:
    return _key(header) in _RESERVED


def _key(header: str) -> str:
    return " ".join(name_key(clean_header(header)).split())


def _loose_key(header: str) -> str:
    """`Cost Centre` is the schema's `cost_centre`, or its `costCentre`."""
    return re.sub("[-_ ]", "", _key(header)) or header


def field_types(schema: JsonSchema | None) -> dict[str, str]:
    """The type of each property of the data, in the schema's order."""
    return {name: _type(parts) for name, parts in field_schemas(schema).items()}


def field_schemas(schema: JsonSchema | None) -> dict[str, list[JsonSchema]]:
    """All that the schema says of each property."""
    described: dict[str, list[JsonSchema]] = {}
    for part in _parts(schema, schema):
        for name, field in part.get("properties", {}).items():
            described.setdefault(name, []).extend(_parts(schema, field))
    return described


def _parts(root: Any, part: Any) -> Iterator[JsonSchema]:
    """A schema and those that it is made of. Saving it made sure that they are few, and that none leads to itself."""
    if isinstance(part, dict):
        yield part
        if isinstance(reference := part.get("$ref"), str):
            yield from _parts(root, follow_reference(root, reference, "data"))
        for keyword in ("allOf", "anyOf", "oneOf"):
            for inner in part.get(keyword, []):
                yield from _parts(root, inner)


def _type(parts: list[JsonSchema]) -> str:
    types: set[str] = set()
    for part in parts:
        named = part.get("type", [])
        values = part.get("enum", [part["const"]] if "const" in part else [])
        types.update([named] if isinstance(named, str) else named)
        types.update(_TYPE_NAMES.get(type(value), "null") for value in values if not named)
    if (formats := {part.get("format") for part in parts} & {"date", "date-time"}) and types <= {"string", "null"}:
        return str(max(map(str, formats)))
    if "string" in types:
        return "text"
    if types & {"array", "object"}:
        return "json"
    return next((name for name in ("number", "integer", "boolean") if name in types), "text")


_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean"}
