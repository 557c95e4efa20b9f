"""Reads the rows of a CSV or TSV file."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from relevo.base.documents import MAX_DOCUMENT_BYTES
from relevo.base.errors import Invalid, invalid_field
from relevo.items.adding.batch_rows import Row
from relevo.uploads.encoding import encoding_of, not_a_table
from relevo.uploads.model import MAX_ROWS, Detected, UploadOptions, question, too_large
from relevo.uploads.spool import Spooled

DELIMITERS = "\t;|,"  # In a tie the comma loses, being the likeliest to be text.
NO_DELIMITER = "\x1f"
SAMPLE_LETTERS = 16 * 1024
SAMPLE_LINES = 40
TITLE_LINES = 6
MAX_ROW_LETTERS = 4 * MAX_DOCUMENT_BYTES

_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_SEP_LINE = re.compile(r'\ufeff?"?sep=(.)"?[,;\t|]*\s*', re.IGNORECASE)
_OTHER_FORMAT = re.compile(r"\s*(%PDF-|<(\?xml|!doctype|html|table)\b)", re.IGNORECASE)  # Often named `.xls`.
_NOT_FOR_FILES = ("utf-7", "unicode-escape", "raw-unicode-escape", "punycode")  # They can give half a character.
_DECIMALS = re.compile(r"-?[\d.]+,\d\d?")


class CsvFile:
    def __init__(self, file: Spooled, options: UploadOptions) -> None:
        self._file = file
        self._encoding = options.encoding or encoding_of(file)
        try:
            if codecs.lookup(self._encoding).name in _NOT_FOR_FILES:
                raise LookupError
            # Bad bytes are reported when their row is read.
            sample = self._text("replace").read(SAMPLE_LETTERS).removeprefix("\ufeff")
        except (LookupError, ValueError):
            raise invalid_field("encoding", "must name this file's encoding, such as `utf-8` or `cp1252`.") from None
        if sample[:200].count("\0") > 2 or _OTHER_FORMAT.match(sample):
            raise not_a_table()
        lines = io.StringIO(sample, newline="").readlines()
        self._declared = _SEP_LINE.fullmatch(lines[0]) if lines else None
        given = "\t" if options.delimiter == "tab" else options.delimiter
        self._delimiter = given or (self._declared[1] if self._declared else _delimiter(lines))
        if self._delimiter not in DELIMITERS:
            raise invalid_field("delimiter", "must be a comma, semicolon, tab or bar; the `sep=` line names another.")
        self._last_line = "".join(lines[:SAMPLE_LINES]).rstrip("\r\n").rpartition("\n")[2]
        self._sample = sample
        self._was_told = bool(given or self._declared)
        self.detected = Detected("csv", self._encoding, self._delimiter)

    def check_delimiter(self, header_row: int, headers: list[str]) -> None:
        """Holds the guess up against the header that it led to."""
        if self._was_told:
            return
        inside = [mark for mark in DELIMITERS if mark != self._delimiter and mark in "".join(headers)]
        if rivals := [mark for mark in inside if len(headers) == 1 or (mark != "," and mark in self._last_line)]:
            choices = [(mark.replace("\t", "tab"), _NAMES[mark]) for mark in (*rivals, self._delimiter)]
            raise question("delimiter", "The columns could be split in more than one way.", choices)
        if len(headers) > 1 and ", ".join(headers) in self._sample:  # Such as `Amount, EUR`.
            below = [cells for number, cells in islice(self.rows(), SAMPLE_LINES) if number > header_row and cells]
            if below and all(len(cells) == 1 or _DECIMALS.fullmatch(",".join(cells)) for cells in below):
                choices = [("tab", "one column"), (",", "commas")]
                raise question("delimiter", "The header's comma could be part of its name.", choices)
        if len(headers) == 1:  # Under a lone header, `12,50` is one cell.
            self._delimiter, self.detected.delimiter = NO_DELIMITER, None

    def rows(self) -> Iterator[Row]:
        """From the top, each time. A spreadsheet does not show a `sep=` line, so it has no number."""
        cell = r' *+(?:"(?:[^"]++|"")*+"[ \xa0]*+|(?!")[^D\r\n]*+)'.replace("D", re.escape(self._delimiter))
        well_quoted = re.compile(rf"{cell}(?:{re.escape(self._delimiter)}{cell})*+\s*").fullmatch
        written: list[str] = []
        number = 0
        csv.field_size_limit(MAX_ROW_LETTERS)
        try:
            for cells in csv.reader(self._lines(written), delimiter=self._delimiter, skipinitialspace=True):
                number += 1
                text = "".join(written)
                written.clear()
                # The reader's own strict mode would also refuse a space after a closing quote.
                if '"' in text and not well_quoted(text):
                    raise _bad_quotes(number)
                if len(text) >= MAX_ROW_LETTERS:
                    raise too_large(f"Row {number} is over {MAX_ROW_LETTERS:,} characters long")
                if number > MAX_ROWS + SAMPLE_LINES:
                    raise too_large(f"The file has over {MAX_ROWS:,} rows")
                yield number, [] if text.startswith("```") and len(cells) == 1 else cells  # Markdown's fence.
        except csv.Error:
            raise _bad_quotes(number + 1) from None
        except UnicodeError:
            raise Invalid(
                "bad_encoding",
                f"The file is not all {self._encoding}: see row {number + 1} or one soon after. "
                "Save it as UTF-8, or set `encoding`.",
                option="encoding",
                row=number + 1,
            ) from None

    def _lines(self, written: list[str]) -> Iterator[str]:
        read = partial(self._text("strict").readline, MAX_ROW_LETTERS)
        line = read().removeprefix("\ufeff")
        if self._declared:
            line = read()
        while line not in ("", "\x1a"):  # Windows' `copy` ends a file with Ctrl-Z.
            written.append(line)
            yield line
            line = read()

    def _text(self, errors: str) -> io.TextIOWrapper:
        return io.TextIOWrapper(self._file.reader(), self._encoding, errors, newline="")


def _delimiter(lines: list[str]) -> str:
    """The one that gives the most regular table. The library's full sniffer errs more often, and can stall."""
    from clevercsv.detect_pattern import pattern_score
    from clevercsv.dialect import SimpleDialect

    below_title = next((place for place, line in enumerate(lines[:-2][:TITLE_LINES]) if not line.strip()), 0)
    samples = [[line for line in lines[top:] if line.strip()][:SAMPLE_LINES] for top in {0, below_title}]

    def score(mark: str) -> float:
        dialect = SimpleDialect(mark, '"', "")
        return max(float(pattern_score("".join(sample), dialect)) / len(sample) for sample in samples if sample)

    return max(
        (mark for mark in DELIMITERS if any(mark in line for sample in samples for line in sample)),
        key=score,
        default=",",
    )


def _bad_quotes(row: int) -> Invalid:
    mend = 'Close the quote, and double any quote inside a cell ("").'
    return Invalid("bad_quotes", f"Row {row} has a quote that does not end with its cell. {mend}", row=row)
