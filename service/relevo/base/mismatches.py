"""Rewords msgspec's validation errors so that they name the field, the value and the mend."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw, inspect

from relevo.base.errors import Invalid

MAX_QUOTED = 60
MAX_SEARCHED_BYTES = 4 * 1024 * 1024  # Finding a value to quote makes an object of each of its siblings.

_PLACE = re.compile(r"(.*?)(?: - at `(?:key` in `)?\$\.?([^`]*)`)?", re.DOTALL)
_MEMBER = re.compile(r"Object (missing required|contains unknown) field `(.*)`", re.DOTALL)
_SECRET = re.compile("password|token|secret|key|lease|url|settings")
_WORDS = {"str": "text", "int": "a whole number", "float": "a number", "bool": "true or false", "array": "a list"}
_WORDS |= {"object": "an object", "datetime": "a time such as 2027-03-04T09:00:00Z"}
_SIGNS = {">=": "at least", "<=": "at most", ">": "more than", "<": "less than"}
_RULES: dict[str, Callable[..., str]] = {
    r"Expected `(\w+)` ([<>]=?) (\S+?)(?:\.0)?": lambda _, sign, bound: f"must be {_SIGNS[sign]} {bound}",
    r"Expected `str` of length >= 1": lambda: "must have at least one character",
    r"Expected `(\w+)` of length ([<>]=) (\d+)": lambda kind, sign, bound: (
        f"must have {_SIGNS[sign]} {int(bound):,} {'characters' if kind == 'str' else 'entries'}"
    ),
    r"Expected `([^`]+)`, got `\w+`": lambda kinds: (
        "must be " + " or ".join(_WORDS.get(kind, kind) for kind in kinds.split(" | ") if kind != "null")
    ),
    r"Expected `datetime` with a timezone component": lambda: "needs an offset, such as Z or +01:00",
    r"Invalid RFC3339 encoded datetime": lambda: f"must be {_WORDS['datetime']}",
}


def explain(error: msgspec.ValidationError, text: bytes | str | Raw, shape: Any) -> Invalid:
    place = _PLACE.fullmatch(str(error))
    assert place
    reason, path = place[1], place[2] or ""
    steps = re.findall(r"[^.\[\]]+|\.\.\.", path)
    expected = _expected(shape, tuple("0" if step.isdigit() else step for step in steps))
    if member := _MEMBER.fullmatch(reason):
        name = member[2][:MAX_QUOTED]
        path = f"{path}.{name}" if path else name
        mend = "is required." if member[1] == "missing required" else _unknown_field(name, expected)
        return Invalid("invalid_field", f"`{path}` {mend}", field=path)

    subject = f"`{path}`" if path else "The body"
    rule = as_rule(reason, expected)
    value = None if _SECRET.search(path) or len(text) > MAX_SEARCHED_BYTES else _short_value(text, steps)
    detail = f"{subject} {rule}{f', not {value}' if value else ''}." if rule else f"{subject}: {reason}"
    return Invalid("invalid_field", detail, **({"field": path} if path else {}))


def as_rule(reason: str, expected: Sequence[inspect.Type] = ()) -> str | None:
    choices = [value for kind in expected if isinstance(kind, inspect.LiteralType) for value in kind.values]
    if choices and not reason.startswith("Object"):
        return f"must be one of {', '.join(map(str, dict.fromkeys(choices)))}"
    for pattern, wording in _RULES.items():
        if found := re.fullmatch(pattern, reason):
            return wording(*found.groups())
    return None


def _unknown_field(name: str, expected: list[inspect.Type]) -> str:
    known = [field.encode_name for kind in expected if isinstance(kind, inspect.StructType) for field in kind.fields]
    close = get_close_matches(name, set(known) - {name}, 1)
    return f"is an unknown field; {f'did you mean `{close[0]}`?' if close else 'remove it.'}"


@cache
def _outline(shape: Any) -> inspect.Type:
    return inspect.type_info(shape)


def _expected(shape: Any, steps: tuple[str, ...]) -> list[inspect.Type]:
    """The types that may stand at this path."""
    kinds = _alternatives(_outline(shape))
    for step in steps:
        kinds = [each for kind in kinds for inner in _inside(kind, step) for each in _alternatives(inner)]
    return kinds


def _alternatives(kind: inspect.Type) -> list[inspect.Type]:
    if isinstance(kind, inspect.Metadata):
        return _alternatives(kind.type)
    return (
        [each for one in kind.types for each in _alternatives(one)] if isinstance(kind, inspect.UnionType) else [kind]
    )


def _inside(kind: inspect.Type, step: str) -> list[inspect.Type]:
    if isinstance(kind, inspect.StructType):
        if step == kind.tag_field and isinstance(kind.tag, str):
            return [inspect.LiteralType((kind.tag,))]
        return [field.type for field in kind.fields if field.encode_name == step]
    return [kind.item_type] if isinstance(kind, inspect.CollectionType) else []


def _short_value(text: bytes | str | Raw, steps: list[str]) -> str | None:
    with suppress(LookupError, msgspec.DecodeError, RecursionError):
        value = Raw(text.encode()) if isinstance(text, str) else Raw(text)
        for step in steps:
            if step.isdigit():
                value = msgspec.json.decode(value, type=list[Raw])[int(step)]
            else:
                value = msgspec.json.decode(value, type=dict[str, Raw])[step]
        if len(value) <= MAX_QUOTED and bytes(value)[:1] not in b"[{":
            return bytes(value).decode()
    return None
