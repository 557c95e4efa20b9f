"""Puts an item's rows back together. This is the one place that does."""

from uuid import UUID

import asyncpg
import msgspec
from msgspec import Raw

from relevo.access.callers import Caller, Permission
from relevo.base.database import Connection
from relevo.base.documents import NULL
from relevo.base.errors import NotFound
from relevo.base.fields import MAX_ID
from relevo.base.store import Store
from relevo.items.model import Item, ItemError
from relevo.queues.catalog import OpenQueue, queue_by_id
from relevo.queues.definition import PRIORITIES, RetryPolicy

STATE_JOINS = """
    LEFT JOIN leases l ON (l.queue_id, l.item_id) = (i.queue_id, i.id)
    LEFT JOIN results r ON (r.queue_id, r.item_id) = (i.queue_id, i.id)
"""
STATUS = "coalesce(r.status, CASE WHEN l.item_id IS NULL THEN 'new' ELSE 'in_progress' END::item_status)"
# Append a WHERE clause over `i` (items), `l` (leases) and `r` (results).
SELECT_ITEMS = f"""
    SELECT i.*, {STATUS} AS status, coalesce(l.started_at, r.started_at) AS started_at, r.finished_at,
        l.until, l.stop_code, l.no_return, r.output, r.analytics, r.error_kind, r.error_code, r.error,
        r.review_status, r.outcome_unknown, r.resolution,
        (SELECT name FROM accounts WHERE id = coalesce(l.account_id, r.account_id)) AS robot,
        (SELECT name FROM accounts WHERE id = r.reviewer_id) AS reviewer
    FROM items i {STATE_JOINS}
"""

SERVICE_REASONS = {
    "lease_expired": "The robot stopped sending heartbeats, and its lease ran out.",
    "timeout": "The item ran past its time limit and was stopped.",
    "stopped": "The item was stopped on request.",
    "late_success": "A robot reported success for an earlier attempt after losing its lease.",
}


class ErrorText(msgspec.Struct):
    """The sealed part of an error."""

    reason: str
    details: str | None = None


def to_item(row: asyncpg.Record, queue: OpenQueue) -> Item:
    key: UUID = row["key"]
    chain = key.bytes

    def document(field: str) -> Raw:
        return NULL if row[field] is None else Raw(queue.cipher.open(row[field], chain, field.encode()))

    automatic = row["retry_number"] > 0
    return Item(
        id=row["id"],
        queue=queue.name,
        status=row["status"],
        reference=row["reference"],
        priority=PRIORITIES[row["priority"]],
        group=row["group_name"],
        data=document("data"),
        output=document("output"),
        analytics=NULL if row["analytics"] is None else Raw(row["analytics"]),
        error=to_error(row, chain, queue),
        progress=None if row["progress"] is None else bytes(document("progress")).decode(),
        checkpoint=document("checkpoint"),
        key=key,
        unique_key=row["unique_key"] or key,
        retry_number=row["retry_number"],
        ancestor_id=row["predecessor_id"] if automatic else None,
        ancestor_unique_key=row["predecessor_unique_key"] if automatic else None,
        manual_retry_number=row["manual_retry_number"],
        manual_ancestor_id=None if automatic else row["predecessor_id"],
        manual_ancestor_unique_key=None if automatic else row["predecessor_unique_key"],
        created_at=row["created_at"],
        defer_until=row["defer_until"],
        due_at=row["due_at"],
        risk_at=row["risk_at"],
        started_at=row["started_at"],
        finished_at=row["finished_at"],
        robot=row["robot"],
        lease_until=row["until"],
        stop_requested=row["stop_code"] is not None,
        no_return=bool(row["no_return"]),
        review_status=row["review_status"] or "none",
        reviewer=row["reviewer"],
        outcome_unknown=bool(row["outcome_unknown"]),
        resolution=row["resolution"],
        batch_id=row["batch_id"],
        schedule=row["schedule"],
        scheduled_for=row["scheduled_for"],
        retry=row["retry"] and msgspec.json.decode(row["retry"], type=RetryPolicy),
        timeout_seconds=row["timeout_seconds"],
        version=row["version"],
    )


def to_error(row: asyncpg.Record, chain: bytes, queue: OpenQueue) -> ItemError | None:
    """`row` has `error_kind`, `error_code` and `error` from `results`."""
    if row["error_kind"] is None:
        return None
    if row["error"] is None:
        text = ErrorText(SERVICE_REASONS.get(row["error_code"], ""))
    else:
        text = msgspec.json.decode(queue.cipher.open(row["error"], chain, b"error"), type=ErrorText)
    return ItemError(row["error_kind"], row["error_code"], text.reason, text.details)


def item_not_found(item_id: int) -> NotFound:
    return NotFound("item_not_found", f"There is no item {item_id} in your folders.")


async def queue_of_item(store: Store, caller: Caller, item_id: int, permission: Permission) -> tuple[OpenQueue, UUID]:
    """An item's queue and its chain's key, for a caller who holds the permission there."""
    row = 0 < item_id <= MAX_ID and await store.db.fetchrow("SELECT queue_id, key FROM items WHERE id = $1", item_id)
    queue = await queue_by_id(store, row["queue_id"]) if row else None
    if not row or queue is None or not caller.sees(queue.folders):
        raise item_not_found(item_id)
    queue.require(caller, permission)
    return queue, row["key"]


async def read_items(store: Store, conn: Connection, ids: list[int]) -> list[Item]:
    """In the order of `ids`, leaving out those that are gone. With no permission check."""
    items = {}
    for row in await conn.fetch(f"{SELECT_ITEMS} WHERE i.id = ANY($1)", ids):
        if queue := await queue_by_id(store, row["queue_id"], conn):
            items[row["id"]] = to_item(row, queue)
    return [items[item_id] for item_id in ids if item_id in items]


async def read_item(store: Store, item_id: int) -> Item:
    async with store.db.connection() as conn:
        items = await read_items(store, conn, [item_id])
    if not items:
        raise item_not_found(item_id)
    return items[0]


async def get_item(store: Store, caller: Caller, item_id: int) -> Item:
    await queue_of_item(store, caller, item_id, "items.view")
    return await read_item(store, item_id)


async def get_chain(store: Store, caller: Caller, item_id: int) -> list[Item]:
    queue, key = await queue_of_item(store, caller, item_id, "items.view")
    return [to_item(row, queue) for row in await store.db.fetch(f"{SELECT_ITEMS} WHERE i.key = $1 ORDER BY i.id", key)]
