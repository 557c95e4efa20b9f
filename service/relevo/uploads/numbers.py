"""Numbers as people and spreadsheets write them."""

import re

_CURRENCY = r"(?:[$€£¥₹]\s?)?"
_SIGNED = re.compile(
    rf"([-+−(]?){_CURRENCY}([-−]?)([\d.,](?:[\d.,'’\s]*[\d.,])?)(?:[eE]([-+]?\d{{1,3}}))?\s?{_CURRENCY}([-)]?)"
)


def _digits(decimal: str, group: str) -> re.Pattern[str]:
    # Groups of three, or India's twos before a last three.
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{group}'’\s][0-9]{{3}})+|[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    return re.compile(rf"({grouped}|[0-9]*)(?:{decimal}([0-9]*))?")


_BY_MARK = {".": _digits(r"\.", ","), ",": _digits(",", r"\.")}
_NOT_DIGIT = re.compile(r"[^0-9]")
MAX_LETTERS = 100
FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # As East Asian keyboards type ASCII.


def number_readings(text: str) -> dict[str, str]:
    """The number in JSON's spelling, under each decimal mark that makes sense of the text."""
    found = _SIGNED.fullmatch(text.translate(FULL_WIDTH)) if len(text) <= MAX_LETTERS else None
    if not found:
        return {}
    before, inner, digits, exponent, after = found.groups()
    if (before == "(") != (after == ")") or bool(before) + bool(inner) + (after == "-") > 1:
        return {}
    negative = (before or inner or after) not in ("", "+")
    readings = {}
    for mark, pattern in _BY_MARK.items():
        if (parts := pattern.fullmatch(digits)) and (parts[1] or parts[2]):
            whole, fraction = _NOT_DIGIT.sub("", parts[1]).lstrip("0") or "0", (parts[2] or "").rstrip("0")
            number = f"{whole}.{fraction}" if fraction else whole
            sign = "-" if negative and number != "0" else ""
            if not exponent or whole == parts[1]:
                readings[mark] = sign + number + (f"e{int(exponent)}" if exponent else "")
    return readings
