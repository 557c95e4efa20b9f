"""Names a text file's encoding, or asks for it."""

import re

from relevo.base.errors import Invalid
from relevo.uploads.model import question
from relevo.uploads.spool import Spooled

PART_BYTES = 16 * 1024
WESTERN = "cp1252"
TIE = 0.98

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_LIKE_WESTERN = ("cp1250", "cp1254", "cp1257")  # They differ from it in a few letters, and so can tie with it.
_CODE_PAGES = {
    WESTERN: "Western European",
    "cp1250": "Central European",
    "cp1254": "Turkish",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "big5hkscs": "Traditional Chinese",
    "cp949": "Korean",
    "cp850": "MS-DOS",
    "mac-roman": "Macintosh",
}


def telling_bytes(file: Spooled) -> bytes:
    """The first lines that are not plain ASCII. They may lie beyond what the library reads."""
    reader = file.reader()
    parts = iter(lambda: reader.read(PART_BYTES) + reader.readline(PART_BYTES), b"")
    return next((part for part in parts if not part.isascii() or b"\0" in part), b"")


def encoding_of(file: Spooled) -> str:
    """The library's first choice, unless a likely code page reads the file otherwise than Windows-1252."""
    if not (sample := telling_bytes(file)):
        return "ascii"
    import chardet

    # Figures and repeats would blur the language. UTF-16, with its NULs, cannot be split bytewise.
    words = [sample] if b"\0" in sample else [*dict.fromkeys(re.findall(rb"[^\s!-?]+", sample))]
    guesses = chardet.detect_all(
        b" ".join(words) + b"\r\n",  # A last `é` in Windows-1252 would pass for UTF-8 that was cut short.
        ignore_threshold=True,
        include_encodings=[*_UNICODE, *_CODE_PAGES],
        compat_names=False,
        no_match_encoding=None,
    )
    if not (best := guesses[0]["encoding"]):
        raise not_a_table()
    if best in _UNICODE:
        return best
    close = {guess["encoding"] for guess in guesses if guess["confidence"] >= TIE * guesses[0]["confidence"]}
    tied = {WESTERN, best, *(name for name in _LIKE_WESTERN if name in close)}
    if not (disputed := [word for word in words if len({word.decode(name, "replace") for name in tied}) > 1]):
        return WESTERN
    names = dict.fromkeys([*(name for guess in guesses[:4] if (name := guess["encoding"]) in _CODE_PAGES), WESTERN])
    shown = b" ".join(disputed[:3])[:60]
    choices = [(name, f"{_CODE_PAGES[name]}: {shown.decode(name, 'replace')}") for name in names]
    raise question("encoding", "The file is not saved as UTF-8, and its letters can be read in several ways.", choices)


def not_a_table() -> Invalid:
    return Invalid(
        "unreadable_file",
        "The file is not a workbook, or text in UTF-8, UTF-16 or Windows-1252. "
        "Save it as xlsx or CSV UTF-8, or set `encoding`.",
        option="encoding",
    )
