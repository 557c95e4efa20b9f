"""An item's data as plain fields: to read, and to fill in. The queue's schema gives their names, types and choices."""

import re
from dataclasses import dataclass
from itertools import islice

from msgspec import Raw

from relevo.base.documents import NULL, Body, decode, encode
from relevo.base.errors import invalid_field
from relevo.queues.definition import JsonSchema
from relevo.uploads.cells import Ambiguity, CellReader
from relevo.uploads.columns import field_schemas, field_types
from relevo.uploads.model import Column, UploadOptions

MAX_FIELDS = 100  # Any others are kept as they are.
NO_DATA = Raw(b"{}")

_WORD_BREAK = re.compile(r"_+|(?<=[a-z])(?=[A-Z][a-z])")
_READ_AS_CELLS = ("number", "integer", "boolean", "date", "date-time", "json")


@dataclass
class DataField:
    name: str
    label: str
    kind: str
    text: str
    choices: list[str]
    hint: str | None
    required: bool


class TypedField(Body):
    """A field as the form sends it back. `was` is what the form first showed."""

    name: str = ""
    kind: str = "text"
    text: str = ""
    was: str = ""


def data_fields(data: Raw, schema: JsonSchema | None = None) -> list[DataField]:
    """The schema's fields in its order, then the data's others."""
    values, types, described = _members(data), field_types(schema), field_schemas(schema)
    required = (schema or {}).get("required", [])
    fields = []
    for name in islice(types | values, MAX_FIELDS):
        said = {keyword: value for part in described.get(name, []) for keyword, value in part.items()}
        kind, text = _kind_and_text(bytes(values.get(name, NULL)), types.get(name, "text"))
        is_one_list = kind == "text" and len(described.get(name, [])) <= 2 and not said.keys() & {"anyOf", "oneOf"}
        choices = [choice for choice in said.get("enum", []) if is_one_list and isinstance(choice, str)]
        label = said.get("title") or _label(name)
        fields.append(DataField(name, label, kind, text, choices, said.get("description"), name in required))
    return fields


def changes_of(fields: list[TypedField], timezone: str) -> dict[str, Raw]:
    """Only what the person changed, so that the rest keeps its exact text. An emptied field is null."""
    changes = {}
    for field in fields:
        text = field.text.replace("\r\n", "\n")
        if text != field.was.replace("\r\n", "\n"):
            if not field.name:
                raise invalid_field("Each added field", "needs a name.")
            changes[field.name] = _value(field, text.strip(), timezone) if text.strip() else NULL
    return changes


def changed(data: Raw, changes: dict[str, Raw]) -> Raw:
    if not changes:
        return data
    members = _members(data) | changes
    return Raw(encode({name: value for name, value in members.items() if changes.get(name) != NULL}))


def _members(document: Raw) -> dict[str, Raw]:
    if bytes(document).lstrip().startswith(b"{"):
        return decode(document, dict[str, Raw])
    return {} if document == NULL else {"value": document}


def _label(name: str) -> str:
    """`cost_centre` and `CostCentre` are both `Cost centre`."""
    words = " ".join(word if word.isupper() else word.lower() for word in _WORD_BREAK.split(name)).strip()
    return words[:1].upper() + words[1:] or "(no name)"


def _kind_and_text(value: bytes, expected: str) -> tuple[str, str]:
    """A value keeps its own type, since a schema may allow several."""
    if value == b"null":
        return expected, ""
    if value.startswith(b'"'):
        return expected if expected.startswith("date") else "text", decode(value, str)
    if value in (b"true", b"false"):
        return "boolean", value.decode()
    return "json" if value[:1] in b"[{" else "integer" if expected == "integer" else "number", value.decode()


def _value(field: TypedField, text: str, timezone: str) -> Raw:
    """Read as an uploaded cell would be, so `1.234,50` works here too."""
    if field.kind not in _READ_AS_CELLS:
        return Raw(encode(text))
    reader = CellReader(Column(field.name, None, field.kind), UploadOptions(timezone=timezone), tuple)
    try:
        return Raw(encode(reader.read(text)))
    except ValueError as error:
        raise invalid_field(f"data.{field.name}", f"{error}.") from None
    except Ambiguity:
        mend = "as 2027-03-04" if field.kind.startswith("date") else "with no thousands mark (1234), or as 1.2340"
        raise invalid_field(f"data.{field.name}", f"can be read in two ways; write it {mend}.") from None
