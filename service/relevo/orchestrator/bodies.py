"""Reads bodies as Orchestrator's clients write them: keys in any case, annotations, and dates with no zone."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import count
from typing import Any, ClassVar, TypeVar, get_args, get_origin

import msgspec
from msgspec import Raw

from relevo.base.documents import MAX_DOCUMENT_BYTES, NULL, Body, decode, encode, has_more_entries
from relevo.base.errors import Invalid, TooLarge, invalid_field
from relevo.base.fields import in_utc

T = TypeVar("T", bound="Dto")

MAX_KEYS = 1_000  # Of one of Orchestrator's own objects, annotations included.
MAX_ENTRIES = 20_000  # Of a list of them.
_SMALL_BYTES = 64 * 1024


class Dto(Body, kw_only=True, rename="pascal"):
    # What the service works out itself. Clients send these back when they put an entity that they have read.
    COMPUTED: ClassVar[tuple[str, ...]] = ()


def read(text: bytes, shape: type[T]) -> T:
    if len(text) > _SMALL_BYTES:
        _check_key_count(text)
    try:
        return decode(text, shape)
    except Invalid:
        return decode(_respelled(text.strip(), shape), shape)


class _Key:
    pass


def _check_key_count(text: bytes) -> None:
    """Stops at the first key too many: as a dict, a body of short keys takes twenty times its size."""
    numbers = count(1)

    def counted(kind: type, key: str) -> _Key:
        if next(numbers) > MAX_KEYS:
            raise TooLarge("too_large", f"An object has over {MAX_KEYS:,} fields; put your own in `SpecificContent`.")
        return _Key()

    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):  # `decode` says what is wrong.
        msgspec.json.decode(memoryview(text)[text.find(b"{") :], type=dict[_Key, Raw], dec_hook=counted)


def _respelled(text: bytes, shape: type[Dto]) -> bytes:
    if not text.startswith(b"{"):
        return text
    fields, members = _fields(shape), {}
    for key, value in decode(text, dict[str, Raw]).items():
        name, inner = fields.get(key.lower(), (key, None))
        if _is_annotation(key) or not name:
            continue
        if name in members:
            raise invalid_field(name, "is given twice, in different letter case; give it once.")
        if inner and bytes(value).startswith(b"["):
            if has_more_entries(value, MAX_ENTRIES):
                raise invalid_field(name, f"has over {MAX_ENTRIES:,} entries; send fewer.")
            value = Raw(encode([Raw(_respelled(bytes(each), inner)) for each in decode(value, list[Raw])]))
        elif inner:
            value = Raw(_respelled(bytes(value), inner))
        members[name] = value
    return encode(members)


@cache
def _fields(shape: type[Dto]) -> dict[str, tuple[str, type[Dto] | None]]:
    """By key in lower case: its right spelling (none for a computed one), and the shape inside it."""
    fields = {
        field.encode_name.lower(): (field.encode_name, _dto_in(field.type)) for field in msgspec.structs.fields(shape)
    }
    return {name.lower(): ("", None) for name in shape.COMPUTED} | fields


def _dto_in(annotation: Any) -> type[Dto] | None:
    if get_origin(annotation) is None:
        return annotation if isinstance(annotation, type) and issubclass(annotation, Dto) else None
    return next(filter(None, map(_dto_in, get_args(annotation))), None)


def _is_annotation(key: str) -> bool:
    return "@odata." in key


def require_only(served: object, lacking: str, **given: object) -> None:
    """For fields of which Relevo has just one value."""
    for field, value in given.items():
        if value and str(value).lower() != str(served).lower():
            mend = f"leave it out, or send {served}" if served else "leave it out"
            raise invalid_field(field, f"is not served, as Relevo {lacking}; {mend}.")


def payload(document: Raw, absent: Raw = NULL) -> Raw:
    """A user's own object, less OData's type annotations."""
    if document == NULL:
        return absent
    if len(document) > 4 * MAX_DOCUMENT_BYTES:  # The engine refuses it, so it need not be taken apart.
        return document
    text = bytes(document)
    if b"@odata." not in text or not text.startswith(b"{"):
        return document
    return Raw(encode({key: value for key, value in decode(text, dict[str, Raw]).items() if not _is_annotation(key)}))


def instant(text: str | None, field: str) -> datetime | None:
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise invalid_field(field, f"is `{text[:100]}`; write a time such as 2027-03-04T09:00:00Z.") from None
    return in_utc(moment if moment.tzinfo else moment.replace(tzinfo=UTC), field)
