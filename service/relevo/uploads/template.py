"""An empty table to fill in, made from a queue's schema."""

from collections.abc import AsyncIterator

from relevo.access.callers import Caller
from relevo.base.store import Store
from relevo.queues.catalog import open_queue
from relevo.uploads.columns import DATA, field_types, is_reserved
from relevo.uploads.downloads import Download, Line, Table, download
from relevo.uploads.model import FileFormat

# Left to itself, a spreadsheet would turn the text 00731 into 731.
_NUMBER_FORMATS = {"text": "@", "json": "@", "date": "yyyy-mm-dd", "date-time": "yyyy-mm-dd hh:mm"}


async def queue_template(store: Store, caller: Caller, queue_name: str, file_format: FileFormat) -> Download:
    queue = await open_queue(store, caller, queue_name, "queues.view")
    fields = field_types(queue.settings.schemas.data)
    types = {"Reference": "text"} | {DATA + name if is_reserved(name) else name: kind for name, kind in fields.items()}
    types |= {"Priority": "text", "Deadline": "date-time", "Postpone": "date-time"}
    table = Table(f"{queue.name}-template", list(types))
    table.number_formats = [_NUMBER_FORMATS.get(kind, "General") for kind in types.values()]
    return await download(table, _no_lines(), file_format)


async def _no_lines() -> AsyncIterator[list[Line]]:
    yield []
