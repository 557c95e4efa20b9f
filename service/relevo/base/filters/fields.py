"""The fields that a list offers to filters, and how a written value becomes one of theirs."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from difflib import get_close_matches
from typing import Literal, TypeAlias
from uuid import UUID

from relevo.base.fields import MAX_ID
from relevo.base.filters.syntax import Path, Value, bad_filter

Kind = Literal["text", "number", "instant", "boolean", "uuid", "enum", "json"]

_NUMBER = re.compile(r"-?[0-9]{1,100}(\.[0-9]{1,100})?(e[+-]?[0-9]{1,3})?")
_EXPECTED = {
    "number": "a number",
    "instant": "a date or a time with its zone, such as 2027-03-04 or 2027-03-04T09:00:00Z (in a URL, write + as %2B)",
    "boolean": "true or false",
    "uuid": "a UUID",
}


@dataclass(frozen=True, eq=False)
class Field:
    """`sql` is trusted. A `json` field is a bytea of JSON text, and takes a path below its name."""

    sql: str
    kind: Kind
    choices: Mapping[str, object] | None = None  # An enum's stored values by spelling, from least to greatest.
    fold: Callable[[str], str] | None = None  # Applied to text first, such as `name_key` for a column of name keys.
    refusal: str | None = None  # Why it cannot be filtered on here.


Fields: TypeAlias = Mapping[str, Field]  # By name or path, such as `error/code`. Letter case does not count.


def enum_field(sql: str, choices: Iterable[str] | Mapping[str, object]) -> Field:
    """Several spellings may stand for one stored value: {"New": "new", "0": "new"}."""
    return Field(sql, "enum", choices if isinstance(choices, Mapping) else {choice: choice for choice in choices})


def quoted(text: str) -> str:
    """Any text as a value in a filter."""
    return "'" + text.replace("'", "''") + "'"


def find_field(fields: Fields, path: Path) -> tuple[Field, tuple[str, ...]]:
    """The field that a path starts with, and the keys below it."""
    by_name = {name.lower(): field for name, field in fields.items()}
    written = "/".join(path.steps)[:100]
    for length in range(min(len(path.steps), 4), 0, -1):
        field, keys = by_name.get("/".join(path.steps[:length]).lower()), path.steps[length:]
        if field and field.refusal:
            raise bad_filter(f"cannot use `{written}`: {field.refusal}", "field_not_searchable")
        if field and (field.kind == "json" or not keys):
            return field, keys
    usable = [name for name, field in fields.items() if not field.refusal]
    close = get_close_matches(written, usable, 1)
    hint = f" Did you mean `{close[0]}`?" if close else " Text needs single quotes."
    raise bad_filter(f"names `{written}`, which is not a field here.{hint} The fields are: {', '.join(usable)}.")


def stored_value(field: Field, name: str, value: Value) -> object:
    """Quotes are optional around any value, as clients differ on them."""
    try:
        return _convert(field, value.text)
    except (ValueError, KeyError, OverflowError):
        expected = _EXPECTED.get(field.kind) or "one of " + ", ".join(map(quoted, field.choices or ()))
        raise bad_filter(f"compares `{name}` with `{value.text[:100]}`; it must be {expected}.") from None


def _convert(field: Field, text: str) -> object:
    match field.kind:
        case "number":
            if not _NUMBER.fullmatch(text):
                raise ValueError
            number = Decimal(text)
            return int(number) if -MAX_ID <= number <= MAX_ID and number == int(number) else number
        case "instant":
            if len(text) == len("2027-03-04"):
                return datetime.combine(date.fromisoformat(text), time(), UTC)
            instant = datetime.fromisoformat(text)
            if instant.tzinfo is None:
                raise ValueError
            return instant.astimezone(UTC)
        case "boolean":
            return {"true": True, "false": False}[text.lower()]
        case "uuid":
            return UUID(text)
        case "enum":
            return {spelling.lower(): stored for spelling, stored in (field.choices or {}).items()}[text.lower()]
    return field.fold(text) if field.fold else text
