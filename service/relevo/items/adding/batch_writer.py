"""Stores many items as one batch, in one transaction: a bulk add, or an upload's rows."""

import asyncio
from array import array
from collections.abc import AsyncIterable
from typing import TypeVar

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.base.database import Connection
from relevo.base.documents import decode, encode
from relevo.items.adding.batch_rows import BatchReport, Chunk, Mode, OnDuplicate, batch_owner, pack
from relevo.items.adding.batch_sifting import Owner, Sifter
from relevo.items.drafts import NewItem
from relevo.items.engine import Engine
from relevo.items.idempotency import RequestKey, await_first_answer
from relevo.queues.catalog import OpenQueue

Report = TypeVar("Report", bound=BatchReport)

ENQUEUE_STEP = 50_000
_STORE = "SELECT ids, CASE WHEN $3 THEN enqueue(ids, true) END FROM store_items($1, $2, $4) AS ids"


class _NothingStored(Exception):
    """Rolls the transaction back."""


async def store_batch(
    engine: Engine,
    caller: Caller,
    queue: OpenQueue,
    chunks: AsyncIterable[Chunk],
    report: Report,
    mode: Mode,
    on_duplicate: OnDuplicate,
    request_key: RequestKey | None,
    source: bytes | None = None,
) -> Report:
    """Fills in `report`, unless the request is a repeat. `source` describes an upload's file."""
    request_key = request_key and request_key.in_queue(queue.id)
    try:
        async with engine.db.transaction() as conn:
            if request_key and (first := await await_first_answer(conn, request_key)):
                return decode(queue.cipher.open(first["report"], request_key.key.bytes, b"report"), type(report))
            writer = _BatchWriter(conn, queue, report, mode, on_duplicate, is_short=source is None)
            await writer.begin(caller)
            await writer.write(chunks)
            await writer.finish(source)
            await audit(conn, caller, "batch.add", queue.name, batch_id=report.batch_id, added=report.added)
            if request_key:
                sealed = queue.cipher.seal(encode(report), request_key.key.bytes, b"report")
                await conn.execute(
                    "INSERT INTO request_keys (key, fingerprint, report) VALUES ($1, $2, $3)", *request_key, sealed
                )
    except _NothingStored:
        report.batch_id = None
        return report
    engine.wakeups.added(queue.id, report.added)
    return report


class _BatchWriter(Sifter):
    def __init__(
        self,
        conn: Connection,
        queue: OpenQueue,
        report: BatchReport,
        mode: Mode,
        on_duplicate: OnDuplicate,
        is_short: bool,
    ) -> None:
        super().__init__(queue, report, mode, on_duplicate)
        self._conn = conn
        self._ids = array("q")
        self._chunks = 0
        # Claims must step over uncommitted items, and a group's lock is held until the commit. So only a short
        # batch with no groups enters the line as it is stored, which overlaps that with checking the next chunk.
        self._enqueues_at_once = is_short
        self._enqueued = 0

    async def begin(self, caller: Caller) -> None:
        conn, queue = self._conn, self.queue
        await conn.execute("SELECT hold_queues(ARRAY[$1::int], $2)", queue.id, caller.config_version)
        if queue.settings.unique_references:  # Two batches with shared references would deadlock.
            await conn.execute("SELECT pg_advisory_xact_lock(hashtext('relevo batch'), $1)", queue.id)
        self.report.batch_id = await conn.fetchval(
            "INSERT INTO batches (queue_id, account_id) VALUES ($1, $2) RETURNING id", queue.id, caller.account_id
        )

    async def write(self, chunks: AsyncIterable[Chunk]) -> None:
        storing: asyncio.Task[None] | None = None
        try:
            async for chunk in chunks:  # The next chunk is checked while PostgreSQL stores this one.
                if storing:
                    await storing
                storing = asyncio.create_task(self._store(chunk))
                await asyncio.sleep(0)
        finally:
            if storing:
                await storing
        if self.stores_nothing:
            raise _NothingStored

    async def _store(self, chunk: Chunk) -> None:
        before = len(self._ids)
        problems = await self.sift(chunk)
        self._chunks += 1
        await self._conn.execute(
            "INSERT INTO batch_chunks (queue_id, batch_id, number, first_item_id, last_item_id, rows, problems) "
            "VALUES ($1, $2, $3, $4, $5, $6, $7)",
            self.queue.id,
            self.report.batch_id,
            self._chunks,
            *self._id_range(before),
            self._seal(chunk.rows, b"rows"),
            self._seal(pack(problems), b"problems"),
        )

    async def accept(self, items: list[NewItem]) -> list[NewItem]:
        self._enqueues_at_once = self._enqueues_at_once and not any(item.group_name for item in items)
        are_owners = self.queue.settings.unique_references
        ids = await self._conn.fetchval(_STORE, items, self.report.batch_id, self._enqueues_at_once, are_owners)
        self._ids.extend(filter(None, ids))
        if self._enqueues_at_once:
            self._enqueued = len(self._ids)
        return [item for item, id in zip(items, ids, strict=True) if not id] if None in ids else []

    async def owners(self, references: list[str]) -> dict[str, Owner]:
        # Each look-up is fenced: the statistics know nothing of the rows that this transaction has added.
        rows = await self._conn.fetch(
            """SELECT wanted, owned.item_id, (SELECT batch_row FROM items WHERE id = owned.item_id AND batch_id = $3)
            FROM unnest($2::text[]) AS wanted,
                LATERAL (SELECT item_id FROM item_references WHERE queue_id = $1 AND reference = wanted OFFSET 0) owned
            """,
            self.queue.id,
            references,
            self.report.batch_id,
        )
        return {reference: Owner(item_id, row) for reference, item_id, row in rows}

    async def finish(self, source: bytes | None) -> None:
        report, ids = self.report, self._ids
        for start in range(self._enqueued, len(ids), ENQUEUE_STEP):
            await self._conn.execute("SELECT enqueue($1, true)", ids[start : start + ENQUEUE_STEP].tolist())
        await self._conn.execute(
            "UPDATE batches SET added = $2, skipped = $3, rejected = $4, first_item_id = $5, last_item_id = $6, "
            "source = $7, done_at = CASE WHEN $2 = 0 THEN now() END WHERE id = $1",
            report.batch_id,
            report.added,
            report.skipped,
            report.rejected,
            *self._id_range(0),
            source and self._seal(source, b"source"),
        )
        if not ids:  # No item's retention will take these rows with it.
            await self._conn.execute(
                "UPDATE batch_chunks SET purge_at = now() + interval '7 days' WHERE (queue_id, batch_id) = ($1, $2)",
                self.queue.id,
                report.batch_id,
            )

    def _id_range(self, start: int) -> tuple[int | None, int | None]:
        return (self._ids[start], self._ids[-1]) if start < len(self._ids) else (None, None)

    def _seal(self, plain: bytes, field: bytes) -> bytes:
        return self.queue.cipher.seal(plain, batch_owner(self.report.batch_id or 0), field)
