"""What an item's comments, logs and attachments share."""

from uuid import UUID

import asyncpg

from relevo.access.callers import Caller, Permission
from relevo.base.errors import NotFound
from relevo.base.fields import MAX_ID
from relevo.base.filters import Field
from relevo.base.store import Store
from relevo.items.reading import queue_of_item
from relevo.queues.catalog import OpenQueue


def sealed_field(queue: OpenQueue, sql: str) -> Field:
    """Text that a filter can read unless the queue is encrypted."""
    refusal = f"queue `{queue.name}` is encrypted, so the database cannot read it."
    return Field(sql, "text", refusal=refusal if queue.settings.encrypted else None)


async def find_annex(
    store: Store, caller: Caller, noun: str, table: str, annex_id: int, permission: Permission
) -> tuple[asyncpg.Record, OpenQueue, UUID]:
    """Its row, its item's queue and its chain's key. One that is hidden gives no hint of its item."""
    missing = NotFound(f"{noun}_not_found", f"There is no {noun} {annex_id} in your folders.")
    row = 0 < annex_id <= MAX_ID and await store.db.fetchrow(f"SELECT * FROM {table} WHERE id = $1", annex_id)
    if not row:
        raise missing
    try:
        return row, *await queue_of_item(store, caller, row["item_id"], permission)
    except NotFound:
        raise missing from None
