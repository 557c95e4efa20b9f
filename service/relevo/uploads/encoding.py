"""Names a text file's encoding, or asks for it."""

import re
from itertools import islice

from relevo.base.errors import Invalid
from relevo.uploads.model import question
from relevo.uploads.spool import Spooled

PART_BYTES = 512
TELLING_PARTS = 32
WESTERN = "cp1252"
LEAD = 1.02  # The library ties code pages that differ in a few letters, such as Turkish and Western.

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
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
_ALSO_WESTERN = ("cp850", "mac-roman")  # They score close to it on any Western text, and are far rarer.


def telling_bytes(file: Spooled) -> bytes:
    """The words of the first lines that are not plain ASCII. Figures and repeats would blur their language."""
    reader = file.reader()
    if (head := reader.read(PART_BYTES)).count(0) > 2:  # UTF-16 cannot be split bytewise.
        return head + reader.read(PART_BYTES * TELLING_PARTS)
    reader = file.reader()
    parts = iter(lambda: reader.read(PART_BYTES) + reader.readline(64 * 1024), b"")
    lines = b"".join(islice((part for part in parts if not part.isascii()), TELLING_PARTS))
    return b" ".join(dict.fromkeys(re.findall(rb"[^\s!-?]+", lines)))


def encoding_of(file: Spooled) -> str:
    if not (sample := telling_bytes(file)):
        return "ascii"
    import chardet

    # With nothing after it, a last `é` in Windows-1252 would pass for UTF-8 that was cut short.
    guesses = chardet.detect_all(
        sample + b"\r\n",
        ignore_threshold=True,
        include_encodings=[*_UNICODE, *_CODE_PAGES],
        compat_names=False,
        no_match_encoding=None,
    )
    if not (best := guesses[0]["encoding"]):
        raise not_a_table()
    if best in _UNICODE:
        return best
    readings: dict[str, tuple[str, float]] = {}  # Code pages that give the same text are one reading.
    for guess in guesses:
        if (name := guess["encoding"]) in _CODE_PAGES:
            readings.setdefault(sample.decode(name, "replace"), (name, guess["confidence"]))
    _, western = readings.pop(sample.decode(WESTERN, "replace"), (WESTERN, 0))
    is_partly_utf8 = not sample.decode("utf-8", "ignore").isascii()
    rivals = (score if name in _ALSO_WESTERN else LEAD * score for name, score in readings.values())
    if western and all(western >= score for score in rivals) and not is_partly_utf8:
        return WESTERN
    raise _which_of(sample, [*[name for name, _ in readings.values()][:4], WESTERN])


def _which_of(sample: bytes, names: list[str]) -> Invalid:
    """Each choice shows the words on which the code pages differ most."""
    words = [word for word in sample.split() if not word.isascii()]
    ranked = sorted(words, key=lambda word: -len({word.decode(name, "replace") for name in names}))
    shown = b" ".join(ranked[:3])[:60]
    choices = [(name, f"{_CODE_PAGES[name]}: {shown.decode(name, 'replace')}") for name in names]
    return question("encoding", "The file is not saved as UTF-8, and its letters can be read in several ways.", choices)


def not_a_table() -> Invalid:
    return Invalid(
        "unreadable_file",
        "The file is not a workbook, or text in UTF-8, UTF-16 or Windows-1252. "
        "Save it as xlsx or CSV UTF-8, or set `encoding`.",
        option="encoding",
    )
