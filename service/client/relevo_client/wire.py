"""The JSON of claims, heartbeats and results."""

import os
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Raw, Struct

NULL = Raw(b"null")


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


encode = msgspec.json.Encoder(enc_hook=_plain).encode


def sendable(text: object, limit: int) -> str:
    """Any text can be reported: the middle of a long one is cut, and what UTF-8 cannot hold is escaped."""
    text = str(text)
    if len(text) > limit:
        mark = f" [cut: was {len(text):,} characters] "
        kept = (limit - len(mark)) // 2
        text = text[:kept] + mark + text[-kept:]
    return text.encode(errors="backslashreplace").decode()


class Claimed(Struct):
    id: int
    lease: str
    queue: str
    reference: str | None
    data: Raw
    key: str
    retry_number: int
    lease_seconds: int
    checkpoint: Raw = NULL
    timeout_seconds: int | None = None
    record_failures: bool = False
    schedule: str | None = None
    scheduled_for: datetime | None = None


class Error(Struct):
    kind: Literal["application", "business"]
    code: str | None
    reason: str
    details: str | None = None


class Result(Struct, omit_defaults=True):
    id: int
    lease: str
    outcome: Literal["successful", "failed", "postponed"]
    output: Raw = NULL
    analytics: Raw = NULL
    error: Error | None = None
    defer_until: datetime | None = None
    checkpoint: Raw = NULL


class Verdict(Struct):
    ok: bool
    code: str = ""
    detail: str = ""


class ClaimReply(Struct):
    results: list[Verdict]
    items: list[Claimed]


class HeartbeatReply(Struct):
    stop_reason: str | None


decode_claim = msgspec.json.Decoder(ClaimReply).decode
decode_heartbeat = msgspec.json.Decoder(HeartbeatReply).decode
