"""An upload's options and limits, and what is said back about it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta, Raw, Struct

from relevo.base.documents import Body
from relevo.base.errors import Invalid, TooLarge, invalid_field
from relevo.base.fields import ShortText
from relevo.items.adding.batch_rows import BatchReport, Mode, OnDuplicate
from relevo.queues.definition import Priority

MAX_CSV_BYTES = 1024**3
MAX_ROWS = 5_000_000
MAX_WORKBOOK_BYTES = 100 * 1024**2
MAX_CELLS = 20_000_000
MAX_COLUMNS = 1_000
PREVIEW_ROWS = 10

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]
FileFormat = Literal["csv", "xlsx"]
Cell = str | float
KeptRow = tuple[int, list[Cell]]  # A Row as it is read back: a workbook's numbers are numbers.


class UploadOptions(Body):
    mode: Mode = "all_or_nothing"
    on_duplicate: OnDuplicate = "reject"
    dry_run: bool = False
    filename: ShortText | None = None
    delimiter: Literal[",", ";", "\t", "tab", "|"] | None = None
    encoding: ShortText | None = None
    sheet: ShortText | None = None
    header_row: Annotated[int, Meta(ge=1, le=MAX_ROWS)] | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    timezone: ShortText = "UTC"
    columns: dict[str, ShortText | None] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone)
        except (LookupError, ValueError, OSError):
            raise invalid_field("timezone", "must be the name of a time zone, such as `Europe/Madrid`.") from None


class Column(Struct):
    header: str
    target: str | None  # `reference`, `priority`, `deadline`, `postpone`, `group` or `data.NAME`; null if left out.
    type: str = "text"
    date_order: str | None = None  # These two are set when a cell could be read in two ways.
    decimal: str | None = None


class Detected(Struct):
    """How the file was read."""

    format: Literal["csv", "workbook"]
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header_row: int = 1
    columns: list[Column] = msgspec.field(default_factory=list)


class PreviewRow(Struct):
    row: int
    reference: str | None
    priority: Priority
    group: str | None
    defer_until: datetime | None
    due_at: datetime | None
    data: Raw


class UploadReport(BatchReport):
    """In a dry run, `added` is how many would be."""

    dry_run: bool = False
    detected: Detected | None = None
    preview: list[PreviewRow] = msgspec.field(default_factory=list)

    @property
    def refused(self) -> bool:
        return super().refused and not self.dry_run


class Source(Struct):
    """What a batch remembers of its file."""

    filename: str | None
    headers: list[str]
    delimiter: str | None


class Exact(str):
    """A workbook's number: its dot is a decimal point, whatever the column's typed cells suggest."""


def question(option: str, detail: str, choices: Sequence[tuple[object, str]], **place: object) -> Invalid:
    """The refusal of an ambiguous file. A door can offer the choices, and send the file again with the answer."""
    offered = [{"value": value, "label": label} for value, label in choices]
    ways = " or ".join(f"`{value}` ({label})" if label != value else f"`{value}`" for value, label in choices)
    return Invalid("ambiguous_file", f"{detail} Set `{option}` to {ways}.", option=option, choices=offered, **place)


def too_large(what: str) -> TooLarge:
    return TooLarge("too_large", f"{what}; split it into smaller files.")


def quoted(text: str) -> str:
    """A cell inside a message."""
    return f"`{text[:60]}...`" if len(text) > 60 else f"`{text}`"
