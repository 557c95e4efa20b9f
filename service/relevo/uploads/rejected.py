"""The rows of a file that an upload would reject."""

from collections.abc import AsyncIterable, AsyncIterator
from typing import TypeVar

from relevo.access.callers import Caller
from relevo.items.adding.batch_rows import unpack
from relevo.items.engine import Engine
from relevo.queues.catalog import open_queue
from relevo.uploads.columns import PROBLEM_HEADER, ROW_HEADER
from relevo.uploads.downloads import Download, Line, Table, download, stem
from relevo.uploads.dry_run import dry_run
from relevo.uploads.model import FileFormat, KeptRow, UploadOptions, UploadReport
from relevo.uploads.reading import read_file
from relevo.uploads.spool import spooled
from relevo.uploads.upload import receive

T = TypeVar("T")


async def rejected_rows(
    engine: Engine,
    caller: Caller,
    queue_name: str,
    content: AsyncIterable[bytes],
    options: UploadOptions,
    file_format: FileFormat,
) -> Download:
    """A dry run that gives all the rows that would be rejected, as a file to mend and upload."""
    queue = await open_queue(engine, caller, queue_name, "items.create")

    async def pages() -> AsyncIterator[list[Line]]:
        with spooled() as file:
            await receive(content, file)
            async with (
                read_file(engine, file, queue, options) as reading,
                dry_run(engine, queue, UploadReport(), options) as run,
            ):
                table.delimiter = reading.detected.delimiter or ","
                headers = [column.header for column in reading.detected.columns]
                notes = {place for place, header in enumerate(headers) if header in table.headers}  # From last time.
                table.own_headers = _without(notes, headers)
                async for chunk in reading.chunks():
                    if details := {p.row: p.detail for p in await run.sift(chunk) if not p.skipped}:
                        yield [
                            Line(_without(notes, cells), [row, details[row]])
                            for row, cells in unpack(chunk.rows, list[KeptRow])
                            if row in details
                        ]

    table = Table(f"{stem(options.filename) or queue.name}-rejected", [ROW_HEADER, PROBLEM_HEADER])
    return await download(table, pages(), file_format)


def _without(places: set[int], cells: list[T]) -> list[T]:
    return [cell for place, cell in enumerate(cells) if place not in places]
