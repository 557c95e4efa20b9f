"""Kinds of value that many requests share, and their limits."""

import unicodedata
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, json

from relevo.base.errors import invalid_field

MAX_ID = 2**63 - 1
YEAR_SECONDS = 365 * 86_400

Id = Annotated[int, Meta(ge=1, le=MAX_ID)]
Instant = Annotated[datetime, Meta(tz=True)]
ShortText = Annotated[str, Meta(min_length=1, max_length=256)]
Name = Annotated[str, Meta(min_length=1, max_length=100)]
Seconds = Annotated[int, Meta(ge=1, le=YEAR_SECONDS)]

_EARLIEST = datetime(1900, 1, 1, tzinfo=UTC)
_LATEST = datetime(9999, 12, 31, 23, 59, 59, 999_998, tzinfo=UTC)


def name_key(name: str) -> str:
    """What makes two names the same: letter case and the way accents are composed do not count."""
    return unicodedata.normalize("NFC", name.casefold())


def check_name(name: str, field: str = "name") -> None:
    """A name must survive being one segment of a URL."""
    if name != name.strip():
        raise invalid_field(field, "may not start or end with a space.")
    if name in ("", ".", "..") or "/" in name or any(unicodedata.category(letter) == "Cc" for letter in name):
        raise invalid_field(field, "may not be empty, `.` or `..`, or hold a slash, NUL or other control character.")


def check_text(text: str | None, field: str) -> None:
    if text and "\0" in text:
        raise invalid_field(field, "may not hold a NUL character; remove it.")


def check_fields(fields: Mapping[str, object]) -> None:
    """For settings that are stored as JSON, where PostgreSQL cannot read past a NUL."""
    for field, value in fields.items():
        if rb"\u0000" in json.encode(value).replace(rb"\\", b""):
            check_text("\0", field)


def in_utc(instant: datetime | None, field: str) -> datetime | None:
    if instant is None:
        return None
    if not _EARLIEST <= instant <= _LATEST:
        raise invalid_field(field, "must lie between the years 1900 and 9999.")
    return instant.astimezone(UTC)
