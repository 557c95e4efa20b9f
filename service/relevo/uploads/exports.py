"""Any list of items as a spreadsheet, with a column for each field of their data, output and analytics."""

from collections.abc import AsyncIterator
from datetime import datetime

from relevo.access.callers import Caller
from relevo.base.store import Store
from relevo.items.finding.listing import open_search, stream_items
from relevo.items.model import Item, Status
from relevo.uploads.downloads import Download, Line, Table, download, fields_of
from relevo.uploads.model import Cell, FileFormat

_FIELDS = (
    *("id", "queue", "reference", "status", "priority", "group", "key", "retry_number", "manual_retry_number"),
    *("batch_id", "schedule", "created_at", "defer_until", "due_at", "started_at", "finished_at", "robot", "progress"),
    *("review_status", "reviewer", "outcome_unknown", "resolution"),
)
_ERROR_FIELDS = ("kind", "code", "reason")
_DOCUMENTS = ("data", "output", "analytics")


async def export_items(
    store: Store,
    caller: Caller,
    queue_name: str | None,
    filter: str | None,
    status: Status | None,
    file_format: FileFormat,
) -> Download:
    search = await open_search(store, caller, queue_name, filter, status)

    async def pages() -> AsyncIterator[list[Line]]:
        async for items in stream_items(store, search):
            yield [_line(item) for item in items]

    headers = [*_FIELDS, *(f"error.{name}" for name in _ERROR_FIELDS)]
    return await download(Table(f"{queue_name}-items" if queue_name else "items", headers), pages(), file_format)


def _line(item: Item) -> Line:
    values = [getattr(item, name) for name in _FIELDS] + [getattr(item.error, name, None) for name in _ERROR_FIELDS]
    fields = {
        f"{document}.{name}": value
        for document in _DOCUMENTS
        for name, value in fields_of(bytes(getattr(item, document))).items()
    }
    return Line([], list(map(_cell, values)), fields)


def _cell(value: object) -> Cell:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value if isinstance(value, int) else str(value or "")
