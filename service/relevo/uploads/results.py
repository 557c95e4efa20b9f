"""A batch's results: the sender's own table, with what became of each row."""

from collections.abc import AsyncIterator

import asyncpg

from relevo.access.callers import Caller
from relevo.base.documents import decode
from relevo.base.errors import NotFound
from relevo.base.store import Store
from relevo.items.changing.actions import Settlement
from relevo.items.events import EVENT
from relevo.items.reading import to_error
from relevo.queues.catalog import OpenQueue
from relevo.uploads.batches import open_batch, source_of
from relevo.uploads.columns import RESULT_HEADERS
from relevo.uploads.downloads import Download, Line, Table, download, fields_of, stem
from relevo.uploads.kept_rows import KeptChunk
from relevo.uploads.model import Cell, FileFormat

_CHUNK = "SELECT * FROM batch_chunks WHERE (queue_id, batch_id, number) = ($1, $2, $3)"


async def batch_results(store: Store, caller: Caller, batch_id: int, file_format: FileFormat) -> Download:
    queue, batch = await open_batch(store, caller, batch_id, "items.view")
    source = source_of(queue, batch)
    table = Table(f"{(source and stem(source.filename)) or f'batch-{batch_id}'}-results", RESULT_HEADERS)
    table.own_headers = source.headers if source else ["Row", "Reference", "Data"]
    table.delimiter = (source and source.delimiter) or ","

    async def pages() -> AsyncIterator[list[Line]]:
        number, sifted = 1, batch["added"] + batch["skipped"] + batch["rejected"]
        while found := await store.db.fetchrow(_CHUNK, queue.id, batch_id, number):
            chunk, lines = KeptChunk(queue, found), []
            items = await chunk.last_items(store.db, with_data=source is None)
            for row, cells in chunk.rows:
                item, problem = items.get(row), chunk.problems.get(row)
                if source is None:
                    cells = [row, item["reference"] or "", _opened(queue, item, "data").decode()] if item else [row]
                if item:
                    lines.append(_outcome(queue, cells, item))
                elif problem:
                    lines.append(Line(cells, ["skipped" if problem.skipped else "rejected", problem.detail, 0]))
                elif sifted > 0:
                    lines.append(Line(cells, ["removed", "The queue's retention has removed its item.", ""]))
                else:
                    lines.append(Line(cells, ["not_added", "The batch stopped at an earlier row.", 0]))
                sifted -= 1
            yield lines
            number += 1
        if sifted > 0:
            raise NotFound("results_removed", f"The rows of batch {batch_id} are past their retention, and are gone.")

    return await download(table, pages(), file_format)


def _outcome(queue: OpenQueue, cells: list[Cell], item: asyncpg.Record) -> Line:
    status = item["status"]
    if status != "deleted":
        status = (
            "outcome_unknown" if item["outcome_unknown"] else "done_by_hand" if item["resolution"] == "done" else status
        )
    error = to_error(item, item["key"].bytes, queue)
    reason = error.reason if error else ""
    if item["settlement"]:
        reason = decode(queue.cipher.open(item["settlement"], item["key"].bytes, EVENT), Settlement).reason or reason
    output = {} if item["output"] is None else fields_of(_opened(queue, item, "output"))
    return Line(cells, [status, reason, item["attempts"]], output)


def _opened(queue: OpenQueue, item: asyncpg.Record, field: str) -> bytes:
    return queue.cipher.open(item[field], item["key"].bytes, field.encode())
