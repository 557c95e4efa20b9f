"""Keeps text in a CSV file from being run as a formula when a spreadsheet opens it."""

import re

_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-=+@])")
_NEGATIVE_NUMBER = re.compile(r"-[0-9][0-9.,]*")


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
