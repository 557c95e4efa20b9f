"""Adds many items as one batch."""

from collections.abc import AsyncIterator

from msgspec import Raw, Struct

from relevo.access.callers import Caller, with_current_config
from relevo.base.documents import OR_NULL, Body, decode, has_more_entries
from relevo.base.errors import TooLarge
from relevo.items.adding.batch_rows import (
    CHUNK_ROWS,
    BatchReport,
    Chunk,
    Mode,
    OnDuplicate,
    Row,
    RowProblem,
    prepare_chunk,
)
from relevo.items.adding.batch_writer import store_batch
from relevo.items.drafts import ItemDraft
from relevo.items.engine import Engine
from relevo.items.idempotency import RequestKey
from relevo.queues.catalog import OpenQueue, open_queue

__all__ = ["MAX_BULK_BYTES", "MAX_BULK_ITEMS", "BatchReport", "BulkAdd", "Mode", "RowProblem", "add_bulk"]

MAX_BULK_ITEMS = 100_000
MAX_BULK_BYTES = 128 * 1024 * 1024


class BulkAdd(Body):
    items: list[Raw]  # Each an ItemDraft, decoded on its own so that a bad one spoils only its row.
    mode: Mode = "all_or_nothing"
    on_duplicate: OnDuplicate = "reject"


class _Uncounted(Struct):
    items: Raw = OR_NULL


def check_count(entries: Raw, field: str) -> None:
    if has_more_entries(entries, MAX_BULK_ITEMS):
        raise TooLarge("too_large", f"`{field}` has too many entries; send at most {MAX_BULK_ITEMS:,} a call.")


def check_body(body: bytes) -> None:
    """To be called before a BulkAdd is decoded."""
    check_count(decode(body, _Uncounted).items, "items")


async def add_bulk(
    engine: Engine, caller: Caller, queue_name: str, bulk: BulkAdd, request_key: RequestKey | None = None
) -> BatchReport:
    def draft(row: Row) -> ItemDraft:
        return decode(bulk.items[row[0] - 1], ItemDraft)

    async def chunks(queue: OpenQueue) -> AsyncIterator[Chunk]:
        numbers = range(1, len(bulk.items) + 1)
        for start in range(0, len(numbers), CHUNK_ROWS):
            yield prepare_chunk(queue, ((number, []) for number in numbers[start : start + CHUNK_ROWS]), draft)

    async def attempt(caller: Caller) -> BatchReport:
        queue = await open_queue(engine, caller, queue_name, "items.create")
        return await store_batch(
            engine, caller, queue, chunks(queue), BatchReport(), bulk.mode, bulk.on_duplicate, request_key
        )

    return await with_current_config(engine, caller, attempt)
