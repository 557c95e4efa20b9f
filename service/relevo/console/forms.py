"""Turns a posted form into the document that the API would have been sent.

A field's name is its path, such as `retry.backoff.kind` or `rules.0.field`, with an optional `:kind`. Empty fields
are left out, and so are those in a disabled fieldset. Give the result to `documents.convert`, whose refusals name
the same paths, so each is shown beside its field.
"""

import re
from collections.abc import Callable
from datetime import datetime, tzinfo
from typing import Any

from litestar import Request
from litestar.datastructures import UploadFile
from msgspec import Raw

from relevo.base.documents import decode
from relevo.base.durations import parse_duration
from relevo.base.errors import Problem, invalid_field

MAX_PATH_STEPS = 8

_KINDS: dict[str, tuple[Callable[[str], object], str]] = {
    "": (lambda text: text.replace("\r\n", "\n").strip(), "text"),
    "exact": (str, "text"),  # A password, say.
    "int": (int, "a whole number"),
    "number": (lambda text: decode(text.replace(",", ".").encode(), int | float), "a number"),  # type: ignore[arg-type]
    "bool": (lambda text: text == "true", "true or false"),
    "time": (datetime.fromisoformat, "a date and time"),
    "duration": (parse_duration, "a length of time with its unit, such as 90 s, 30 min, 8 h or 2 d"),
    "json": (lambda text: decode(text.encode(), Raw), "valid JSON"),
    "list": (lambda text: [part.strip() for part in re.split(r"[,\n]", text) if part.strip()], "a list"),
}


async def form_values(request: Request[Any, Any, Any], timezone: tzinfo) -> dict[str, Any]:
    """`name[]` gathers repeated fields into a list. A time is in the viewer's zone. A later field beats an earlier."""
    document: dict[str, Any] = {}
    for name, posted in (await request.form()).items():  # `multi_items` would lose the order.
        path, _, kind = name.partition(":")
        text = (await posted.read()).decode("utf-8-sig", "replace") if isinstance(posted, UploadFile) else posted
        if path and kind in _KINDS and (text if kind == "exact" else text.strip()):
            value = _read(path.removesuffix("[]"), kind, text)
            _put(
                document, path, value.replace(tzinfo=value.tzinfo or timezone) if isinstance(value, datetime) else value
            )
    return {name: _with_lists(value) for name, value in document.items()}


def _read(path: str, kind: str, text: str) -> object:
    parse, expected = _KINDS[kind]
    try:
        return parse(text)
    except (ValueError, Problem) as error:
        cause = str(error).partition(": ")[2] if kind == "json" else ""
        raise invalid_field(path, f"must be {expected}{f' ({cause})' if cause else ''}.") from None


def _put(document: dict[str, Any], path: str, value: object) -> None:
    *steps, last = path.removesuffix("[]").split(".", MAX_PATH_STEPS)
    for step in steps:
        if not isinstance(document.get(step), dict):
            document[step] = {}
        document = document[step]
    if path.endswith("[]"):
        if not isinstance(document.get(last), list):
            document[last] = []
        document[last].append(value)
    else:
        document[last] = value


def _with_lists(value: Any) -> Any:
    """Numbered steps make a list, in the form's order."""
    if not isinstance(value, dict):
        return value
    members = {name: _with_lists(member) for name, member in value.items()}
    return list(members.values()) if all(name.isdigit() for name in members) else members
