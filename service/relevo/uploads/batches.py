"""Batches as callers see them: counted by chain, listed and cancelled."""

from datetime import datetime

import asyncpg
import msgspec
from msgspec import Struct

from relevo.access.audit import audit
from relevo.access.callers import Caller, Permission
from relevo.base.errors import NotFound
from relevo.base.fields import MAX_ID
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.adding.batch_rows import batch_owner
from relevo.items.changing.locking import lock_items
from relevo.items.engine import Engine
from relevo.queues.catalog import OpenQueue, open_queue, queue_by_id
from relevo.uploads.model import Source

CANCEL_STEP = 1_000

_SELECT = """
    SELECT b.*, (SELECT name FROM accounts WHERE id = b.account_id) AS created_by,
        (SELECT jsonb_object_agg(status, n) FROM item_counts WHERE queue_id = b.queue_id AND batch_id = b.id) AS counts
    FROM batches b
"""
_FIELDS = {
    **{name: Field(name, "number") for name in ("id", "added", "skipped", "rejected")},
    **{name: Field(name, "instant") for name in ("created_at", "done_at")},
    "created_by": Field("created_by", "text"),
    "done": Field("(done_at IS NOT NULL)", "boolean"),
}
_STILL_WAITING = """
    SELECT item_id FROM waiting w
    WHERE queue_id = $1 AND item_id > $3 AND (SELECT batch_id FROM items WHERE id = w.item_id) = $2
    ORDER BY item_id LIMIT $4
"""


class ChainCounts(Struct):
    """Chains, by the status of their last item."""

    new: int = 0
    in_progress: int = 0
    successful: int = 0
    failed: int = 0
    abandoned: int = 0
    deleted: int = 0


class Batch(Struct):
    id: int
    queue: str
    filename: str | None
    created_at: datetime
    created_by: str | None
    added: int
    skipped: int
    rejected: int
    counts: ChainCounts
    done: bool  # All its chains have ended.
    done_at: datetime | None  # It follows `done` within a second.


async def open_batch(
    store: Store, caller: Caller, batch_id: int, permission: Permission
) -> tuple[OpenQueue, asyncpg.Record]:
    row = await store.db.fetchrow(f"{_SELECT} WHERE id = $1", batch_id) if 0 < batch_id <= MAX_ID else None
    queue = await queue_by_id(store, row["queue_id"]) if row else None
    if row is None or queue is None or not caller.sees(queue.folders):
        raise NotFound("batch_not_found", f"There is no batch {batch_id} in your folders.")
    queue.require(caller, permission)
    return queue, row


def source_of(queue: OpenQueue, row: asyncpg.Record) -> Source | None:
    if row["source"] is None:
        return None
    return msgspec.json.decode(queue.cipher.open(row["source"], batch_owner(row["id"]), b"source"), type=Source)


def _to_batch(queue: OpenQueue, row: asyncpg.Record) -> Batch:
    counts = msgspec.json.decode(row["counts"] or "{}", type=ChainCounts)
    source, done = source_of(queue, row), not (counts.new or counts.in_progress)
    return Batch(
        queue=queue.name,
        filename=source.filename if source else None,
        counts=counts,
        done=done,
        done_at=row["done_at"] if done else None,
        **{name: row[name] for name in ("id", "created_at", "created_by", "added", "skipped", "rejected")},
    )


async def get_batch(store: Store, caller: Caller, batch_id: int) -> Batch:
    return _to_batch(*await open_batch(store, caller, batch_id, "items.view"))


async def list_batches(store: Store, caller: Caller, queue_name: str, page: PageRequest) -> Page[Batch]:
    queue = await open_queue(store, caller, queue_name, "items.view")
    return await fetch_page(
        store.db,
        page,
        _FIELDS,
        f"{_SELECT} WHERE queue_id = $1",
        queue.id,
        order={"id": int},
        descending=True,
        to_entry=lambda row: _to_batch(queue, row),
    )


async def cancel_batch(engine: Engine, caller: Caller, batch_id: int) -> Batch:
    """Deletes what still waits, a step at a time. An item that a robot takes meanwhile is left to it."""
    queue, row = await open_batch(engine, caller, batch_id, "items.delete")
    async with engine.db.connection() as conn:
        await audit(conn, caller, "batch.cancel", queue.name, batch_id=batch_id)
    after = (row["first_item_id"] or MAX_ID) - 1
    while ids := [id for (id,) in await engine.db.fetch(_STILL_WAITING, queue.id, batch_id, after, CANCEL_STEP)]:
        async with lock_items(engine, caller, ids, "items.delete") as locked:
            locked.check(lambda item: item.require_status("cancelled", "new"))
            await locked.conn.execute("SELECT delete_items($1)", locked.ids)
            await locked.record("delete")
        after = ids[-1]
    return _to_batch(*await open_batch(engine, caller, batch_id, "items.delete"))
