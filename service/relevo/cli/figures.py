"""Figures in the words that people read them in."""

from typing import Any

import msgspec

_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60))


def duration(seconds: Any) -> str | None:
    if seconds is None:
        return None
    value = _number(seconds)
    unit, size = next(((unit, size) for unit, size in _UNITS if value >= 2 * size), ("s", 1))
    return f"{value / size:.3g} {unit}"


def percent(share: Any, sign: str = "") -> str | None:
    return None if share is None else f"{_number(share):{sign}.1%}"


def _number(value: Any) -> float:
    """Replies keep decimals as their text."""
    return float(bytes(value) if isinstance(value, msgspec.Raw) else value)
