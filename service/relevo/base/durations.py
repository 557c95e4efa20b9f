"""Lengths of time as people read and type them: `1 h 30 min`."""

import re

_UNITS = {"d": 86_400, "h": 3_600, "min": 60, "s": 1}
_SPELLINGS = {
    "d": "d day days",
    "h": "h hr hrs hour hours",
    "min": "m min mins minute minutes",
    "s": "s sec second seconds",
}
_SIZES = {spelling: _UNITS[unit] for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_PART = r"\s*([0-9]{1,9}(?:\.[0-9]+)?)\s*([a-z]+)\s*"


def parse_duration(text: str) -> int | float:
    """Seconds. Raises ValueError for anything else, a number with no unit included."""
    text = text.lower()
    parts = re.findall(_PART, text) if len(text) < 100 and re.fullmatch(f"(?:{_PART})+", text) else []
    if not parts or any(unit not in _SIZES for _, unit in parts):
        raise ValueError(text)
    seconds = round(sum(float(amount) * _SIZES[unit] for amount, unit in parts), 3)
    return int(seconds) if seconds.is_integer() else seconds


def exact_duration(seconds: float) -> str:
    parts = []
    for unit, size in _UNITS.items():
        amount, seconds = divmod(seconds, size) if size > 1 else (round(seconds, 3), 0)
        if amount:
            parts.append(f"{amount:.10g} {unit}")
    return " ".join(parts) or "0 s"


def rough_duration(seconds: float) -> str:
    """Rounded to its two largest units."""
    if seconds < 10:
        return f"{seconds * 1000:.0f} ms" if 0 < seconds < 1 else f"{round(seconds, 1):g} s"
    step = 3_600 if seconds >= 86_400 else 60 if seconds >= 3_600 else 1
    return exact_duration(round(seconds / step) * step)
