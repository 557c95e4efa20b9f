"""JSON as users send it: decoded strictly, kept byte for byte, and patched without rewriting the rest."""

import re
from codecs import BOM_UTF8
from functools import cache
from itertools import accumulate
from types import GenericAlias
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw

from relevo.base.errors import Invalid, Problem, TooLarge, invalid_field
from relevo.base.mismatches import explain

T = TypeVar("T")

MAX_DOCUMENT_BYTES = 1024 * 1024
MAX_DEPTH = 64
NULL = Raw(b"null")
# The default of an optional document. msgspec cannot put a plain Raw default into a JSON Schema.
OR_NULL: Raw = msgspec.field(default_factory=lambda: NULL)

_ESCAPE = re.compile(rb"\\.")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_SURROGATES = re.compile(rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep; flatten it."

encode = msgspec.json.Encoder().encode


class Body(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """The base of everything that a caller sends."""


@cache
def _decoder(shape: Any) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(shape)


def decode(text: bytes | str | Raw, shape: type[T]) -> T:
    try:
        if isinstance(text, bytes) and not text.isascii():
            text.decode()  # Raw fields would let bad bytes through.
            text = text.removeprefix(BOM_UTF8)
        value: T = _decoder(shape).decode(text)  # type: ignore[arg-type]
    except msgspec.ValidationError as error:
        raise explain(error, text, shape) from None
    except msgspec.DecodeError as error:
        sent = text.encode(errors="replace") if isinstance(text, str) else bytes(text)
        if with_halves_escaped(sent) != sent:
            raise Problem(
                "malformed_json", "The body holds half a character, such as a lone \\ud83d; remove it."
            ) from None
        raise Problem("malformed_json", f"The body is not valid JSON: {error}") from None
    except UnicodeDecodeError as error:
        raise Problem("malformed_json", f"The body is not UTF-8 (byte {error.start}); send it as UTF-8.") from None
    except RecursionError:
        raise Invalid("too_deep", f"The body {_TOO_DEEP}") from None
    return value


def has_more_entries(array: Raw, most: int) -> bool:
    """Tells without building the list, whose entries can take twenty times the memory of their text."""
    if len(array) <= 2 * most:
        return False
    try:
        _tripwire(most).decode(array)
    except msgspec.ValidationError as error:
        return f"`$[{most}]`" in str(error)
    return True


@cache
def _tripwire(place: int) -> "msgspec.json.Decoder[Any]":
    """Fails at the entry in that place, whatever it is."""
    entries = (*[Raw] * place, Annotated[str, Meta(min_length=2**31)])
    return msgspec.json.Decoder(GenericAlias(tuple, entries))


def with_halves_escaped(body: bytes) -> bytes:
    """JSON can spell half of a surrogate pair, which no text may hold. This turns each into its visible spelling."""
    if b"\\ud" in body or b"\\uD" in body:
        body = _SURROGATES.sub(lambda found: b"\\" + found[1] if found[1] else found[0], body)
    return body


def convert(value: object, shape: type[T]) -> T:
    """`decode`, for what a form or a YAML file has already turned into Python values."""
    return decode(encode(value), shape)


def checked_document(document: Raw, field: str, *, must_be_object: bool = True) -> bytes:
    """The bytes of a user's data, output, checkpoint or analytics, if they are within the limits."""
    text = bytes(document)
    if len(text) > MAX_DOCUMENT_BYTES:
        raise TooLarge(
            "too_large", f"`{field}` is {len(text):,} bytes, over the limit of 1 MiB; attach it as a file.", field=field
        )
    if must_be_object and text[:1] != b"{":
        raise invalid_field(field, 'must be a JSON object, such as {"invoice": 7}.')
    if text.count(b"{") + text.count(b"[") > MAX_DEPTH and _depth(text) > MAX_DEPTH:
        raise Invalid("too_deep", f"`{field}` {_TOO_DEEP}", field=field)
    return text


def _depth(text: bytes) -> int:
    outside_strings = b"".join(_ESCAPE.sub(b"", text).split(b'"')[::2])
    brackets = outside_strings.translate(None, _NOT_BRACKETS)
    return max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets), default=0)


def merge_patch(target: bytes, patch: bytes) -> bytes:
    """RFC 7386. Values that the patch does not name keep their exact text."""
    if _depth(patch) > MAX_DEPTH + 2:
        raise Invalid("too_deep", f"The patch {_TOO_DEEP}")
    return _merge(target.strip(), patch.removeprefix(BOM_UTF8).strip())


def _merge(target: bytes, patch: bytes) -> bytes:
    if not patch.startswith(b"{"):
        return patch
    members = decode(target, dict[str, Raw]) if target.startswith(b"{") else {}
    for name, value in decode(patch, dict[str, Raw]).items():
        if value == NULL:
            members.pop(name, None)
        else:
            members[name] = Raw(_merge(bytes(members.get(name, NULL)), bytes(value)))
    return encode(members)


def patched(current: T, patch: bytes) -> T:
    """A struct with a JSON Merge Patch applied; null puts a field back to its default."""
    return decode(merge_patch(encode(current), patch), type(current))
