"""Stores many items as one batch, in one transaction: a bulk add, or an upload's rows."""

import asyncio
from array import array
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable
from itertools import islice
from typing import Literal

import msgspec
from msgspec import Raw, Struct

from relevo.access.audit import audit
from relevo.access.callers import Caller, with_current_config
from relevo.base.database import Connection
from relevo.base.documents import Body, decode, encode
from relevo.base.errors import Problem, TooLarge
from relevo.items.drafts import ItemDraft, NewItem, duplicate_reference, prepare, reference_owners
from relevo.items.engine import Engine
from relevo.items.idempotency import RequestKey, first_answer
from relevo.queues.catalog import OpenQueue, open_queue

Mode = Literal["all_or_nothing", "independent", "stop_on_first_failure"]
OnDuplicate = Literal["reject", "skip"]

MAX_BULK_ITEMS = 100_000
MAX_BULK_BYTES = 128 * 1024 * 1024
MAX_PROBLEMS = 1_000
CHUNK_ROWS = 1_000  # Checking a chunk holds up this server's other requests for a few milliseconds.
ENQUEUE_STEP = 50_000


class BulkAdd(Body):
    items: list[Raw]  # Each an ItemDraft, decoded on its own so that a bad one spoils only its row.
    mode: Mode = "all_or_nothing"
    on_duplicate: OnDuplicate = "reject"


class RowProblem(Struct, omit_defaults=True):
    row: int
    code: str
    detail: str
    item_id: int | None = None


class BatchReport(Struct):
    batch_id: int | None = None  # Null when nothing was stored.
    added: int = 0
    skipped: int = 0
    rejected: int = 0
    problems: list[RowProblem] = msgspec.field(default_factory=list)

    @property
    def refused(self) -> bool:
        return self.rejected > 0 and self.batch_id is None


class Chunk(Struct):
    items: list[NewItem]
    problems: list[RowProblem]


def prepare_chunk(queue: OpenQueue, rows: Iterable[tuple[int, Callable[[], ItemDraft]]]) -> Chunk:
    chunk = Chunk([], [])
    for row, draft in rows:
        try:
            chunk.items.append(prepare(queue, draft(), row))
        except Problem as problem:
            chunk.problems.append(RowProblem(row, problem.code, problem.detail))
    return chunk


async def add_bulk(
    engine: Engine, caller: Caller, queue_name: str, bulk: BulkAdd, request_key: RequestKey | None = None
) -> BatchReport:
    if len(bulk.items) > MAX_BULK_ITEMS:
        raise TooLarge("too_large", f"`items` has {len(bulk.items):,} entries; send at most {MAX_BULK_ITEMS:,} a call.")

    async def chunks(queue: OpenQueue) -> AsyncIterator[Chunk]:
        rows = ((row, lambda raw=raw: decode(raw, ItemDraft)) for row, raw in enumerate(bulk.items, 1))
        for _ in range(0, len(bulk.items), CHUNK_ROWS):
            yield prepare_chunk(queue, islice(rows, CHUNK_ROWS))

    async def attempt(caller: Caller) -> BatchReport:
        queue = await open_queue(engine, caller, queue_name, "items.create")
        return await store_batch(engine, caller, queue, chunks(queue), bulk.mode, bulk.on_duplicate, request_key)

    return await with_current_config(engine, caller, attempt)


async def store_batch(
    engine: Engine,
    caller: Caller,
    queue: OpenQueue,
    chunks: AsyncIterable[Chunk],
    mode: Mode,
    on_duplicate: OnDuplicate,
    request_key: RequestKey | None,
) -> BatchReport:
    try:
        async with engine.db.transaction() as conn:
            if request_key:
                await conn.execute("SELECT pg_advisory_xact_lock(uuid_hash_extended($1, 0))", request_key.key)
                if first := await first_answer(conn, request_key):
                    return decode(queue.cipher.open(first["report"], request_key.key.bytes, b"report"), BatchReport)
            writer = await _BatchWriter.begin(conn, caller, queue, mode, on_duplicate)
            report = await writer.write(chunks)
            await audit(conn, caller, "batch.add", queue.name, batch_id=report.batch_id, added=report.added)
            if request_key:
                sealed = queue.cipher.seal(encode(report), request_key.key.bytes, b"report")
                await conn.execute(
                    "INSERT INTO request_keys (key, fingerprint, report) VALUES ($1, $2, $3)", *request_key, sealed
                )
    except _NothingStored as refusal:
        return refusal.report
    engine.wakeups.added(queue.id, report.added)
    return report


class _NothingStored(Exception):
    def __init__(self, report: BatchReport) -> None:
        self.report = msgspec.structs.replace(report, batch_id=None, added=0)


class _BatchWriter:
    def __init__(
        self, conn: Connection, queue: OpenQueue, batch_id: int, mode: Mode, on_duplicate: OnDuplicate
    ) -> None:
        self._conn, self._queue, self._mode, self._on_duplicate = conn, queue, mode, on_duplicate
        self._report = BatchReport(batch_id)
        self._ids = array("q")

    @classmethod
    async def begin(
        cls, conn: Connection, caller: Caller, queue: OpenQueue, mode: Mode, on_duplicate: OnDuplicate
    ) -> "_BatchWriter":
        await conn.execute("SELECT hold_queues(ARRAY[$1::int], $2)", queue.id, caller.config_version)
        if queue.settings.unique_references:  # Two batches with shared references would deadlock.
            await conn.execute("SELECT pg_advisory_xact_lock(hashtext('relevo batch'), $1)", queue.id)
        batch_id = await conn.fetchval(
            "INSERT INTO batches (queue_id, account_id) VALUES ($1, $2) RETURNING id", queue.id, caller.account_id
        )
        return cls(conn, queue, batch_id, mode, on_duplicate)

    async def write(self, chunks: AsyncIterable[Chunk]) -> BatchReport:
        report = self._report
        storing: asyncio.Task[None] | None = None
        try:
            async for chunk in chunks:  # The next chunk is checked while PostgreSQL stores this one.
                if storing:
                    await storing
                if report.rejected and self._mode == "stop_on_first_failure":
                    break
                storing = asyncio.create_task(self._store(chunk))
                await asyncio.sleep(0)
        finally:
            if storing:
                await storing
        report.added = len(self._ids)
        if report.rejected and (self._mode == "all_or_nothing" or not report.added):
            raise _NothingStored(report)
        await self._finish()
        return report

    async def _store(self, chunk: Chunk) -> None:
        if self._mode == "stop_on_first_failure":
            chunk = await self._up_to_first_failure(chunk)
        ids = await self._conn.fetchval("SELECT store_items($1, $2)", chunk.items, self._report.batch_id) or []
        self._ids.extend(filter(None, ids))
        duplicates = []
        if None in ids:
            duplicates = await self._duplicates([item for item, id in zip(chunk.items, ids, strict=True) if not id])
        skipped = len(duplicates) if self._on_duplicate == "skip" else 0
        self._report.skipped += skipped
        self._report.rejected += len(chunk.problems) + len(duplicates) - skipped
        room = MAX_PROBLEMS - len(self._report.problems)
        self._report.problems += sorted(chunk.problems + duplicates, key=lambda problem: problem.row)[:room]

    async def _up_to_first_failure(self, chunk: Chunk) -> Chunk:
        if chunk.problems:
            first = chunk.problems[0]
            chunk = Chunk([item for item in chunk.items if (item.batch_row or 0) < first.row], [first])
        if self._queue.settings.unique_references and self._on_duplicate == "reject":
            references = [item.reference or "" for item in chunk.items]
            taken = set(await reference_owners(self._conn, self._queue.id, references))
            for place, reference in enumerate(references, 1):
                if reference in taken:
                    return Chunk(chunk.items[:place], [])
                taken.add(reference)
        return chunk

    async def _duplicates(self, items: list[NewItem]) -> list[RowProblem]:
        rows = await self._conn.fetch(
            "SELECT owned.reference, owned.item_id, i.batch_row FROM item_references owned "
            "LEFT JOIN items i ON i.id = owned.item_id AND i.batch_id = $3 "
            "WHERE owned.queue_id = $1 AND owned.reference = ANY($2)",
            self._queue.id,
            [item.reference for item in items],
            self._report.batch_id,
        )
        owners = {reference: (item_id, row) for reference, item_id, row in rows}
        problems = []
        for item in items:
            item_id, row = owners.get(item.reference, (None, None))
            if row and self._mode == "all_or_nothing" and self._on_duplicate == "reject":
                item_id = None  # That item is about to be rolled back.
            detail = duplicate_reference(item.reference, item_id or 0).detail
            if row:
                detail = f"The reference `{item.reference}` is also in row {row}"
                detail += f", which is item {item_id}." if item_id else "."
            problems.append(RowProblem(item.batch_row or 0, "duplicate_reference", detail, item_id))
        return problems

    async def _finish(self) -> None:
        """Items enter the line last, since claims must step over uncommitted ones."""
        report, ids = self._report, self._ids
        for start in range(0, len(ids), ENQUEUE_STEP):
            await self._conn.execute("SELECT enqueue($1, true)", ids[start : start + ENQUEUE_STEP].tolist())
        await self._conn.execute(
            "UPDATE batches SET added = $2, skipped = $3, rejected = $4, first_item_id = $5, last_item_id = $6 "
            "WHERE id = $1",
            report.batch_id,
            report.added,
            report.skipped,
            report.rejected,
            *((ids[0], ids[-1]) if ids else (None, None)),
        )
