"""Figures in the words that people read them in."""

from typing import Any

import msgspec

from relevo.base.durations import rough_duration


def duration(seconds: Any) -> str | None:
    return None if seconds is None else rough_duration(_number(seconds))


def percent(share: Any, sign: str = "") -> str | None:
    return None if share is None else f"{_number(share):{sign}.1%}"


def _number(value: Any) -> float:
    """Replies keep decimals as their text."""
    return float(bytes(value) if isinstance(value, msgspec.Raw) else value)
