"""Refusals that give the field, the bad value and the mend."""

import json
from collections.abc import Collection, Sized

from relevo.base.errors import Invalid, invalid_field

_SHOWN_CHARACTERS = 120


def refusal(field: str, value: object, fault: str) -> Invalid:
    shown = json.dumps(value, ensure_ascii=False)
    if len(shown) > _SHOWN_CHARACTERS:
        shown = shown[:_SHOWN_CHARACTERS] + "…"
    return Invalid("invalid_field", f"`{field}`: {shown} {fault}", field=field)


def check_choice(field: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise refusal(field, value, f"is not known; use one of {', '.join(choices)}.")


def check_between(field: str, value: int, lowest: int, highest: int) -> None:
    if not lowest <= value <= highest:
        raise refusal(field, value, f"is out of range; use {lowest} to {highest:,}.")


def check_position(field: str, value: int, highest: int) -> None:
    if not 1 <= abs(value) <= highest:
        raise refusal(field, value, f"is out of range; use 1 to {highest}, or -1 to -{highest} to count from the end.")


def check_length(field: str, entries: Sized, most: int, *, may_be_empty: bool = False) -> None:
    if not entries and not may_be_empty:
        raise invalid_field(field, "is an empty list, so the timing never fires; give at least one entry.")
    if len(entries) > most:
        raise invalid_field(field, f"has {len(entries):,} entries; the limit is {most:,}.")


def check_label(field: str, label: str) -> None:
    if len(label) > 100 or "\0" in label:
        raise refusal(field, label, "must be at most 100 characters, with no NUL.")
