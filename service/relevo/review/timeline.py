"""All that happened to a chain, from its items' own timestamps and from what was recorded beside them."""

from datetime import datetime
from uuid import UUID

import asyncpg
from msgspec import Raw, Struct

from relevo.access.callers import Caller
from relevo.base.documents import NULL, decode, encode
from relevo.base.fields import name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.annexes import ATTACHMENT, COMMENT, event_field
from relevo.items.reading import queue_of_item, to_error
from relevo.queues.catalog import OpenQueue
from relevo.review.attachments import Label

# `source` and `id` order the entries that share a moment. A result with no outcome never ran.
_ENTRIES = """
    SELECT entry.*, i.id AS item_id, a.name AS by, a.name_key, r.error_kind, r.error_code, r.error
    FROM items i
        LEFT JOIN leases l ON (l.queue_id, l.item_id) = (i.queue_id, i.id)
        LEFT JOIN results r ON (r.queue_id, r.item_id) = (i.queue_id, i.id)
        CROSS JOIN LATERAL (
            VALUES
                (i.created_at, 0, 0::bigint, 'created', (
                    SELECT account_id FROM batches WHERE id = i.batch_id AND i.predecessor_id IS NULL
                ), NULL::bytea),
                (coalesce(l.started_at, r.started_at), 1, 0, 'started', coalesce(l.account_id, r.account_id), NULL),
                (r.finished_at, 2, 0, CASE
                    WHEN r.outcome = 'successful' THEN 'successful'
                    WHEN r.error_code IN ('lease_expired', 'late_success') AND r.error IS NULL THEN 'abandoned'
                    WHEN r.outcome IS NOT NULL THEN 'failed'
                    WHEN NOT EXISTS (
                        SELECT FROM item_events WHERE (queue_id, item_id, kind) = (i.queue_id, i.id, 'delete')
                    ) THEN 'cancelled'
                END, r.account_id, NULL)
            UNION ALL
            SELECT at, 3, id, kind, account_id, detail FROM item_events WHERE (queue_id, item_id) = (i.queue_id, i.id)
            UNION ALL
            SELECT created_at, 4, id, 'comment', account_id, text FROM item_comments
            WHERE (queue_id, item_id) = (i.queue_id, i.id)
            UNION ALL
            SELECT created_at, 5, id, 'attachment', account_id, label FROM whole_attachments
            WHERE (queue_id, item_id) = (i.queue_id, i.id)
        ) AS entry (at, source, id, kind, account_id, detail)
        LEFT JOIN accounts a ON a.id = entry.account_id
    WHERE i.key = $1 AND entry.at IS NOT NULL AND entry.kind IS NOT NULL
"""
_FIELDS = {
    "at": Field("at", "instant"),
    "item_id": Field("item_id", "number"),
    "kind": Field("kind", "text"),
    "by": Field("name_key", "text", fold=name_key),
}


class TimelineEntry(Struct):
    at: datetime
    item_id: int
    kind: str
    by: str | None
    detail: Raw


async def read_timeline(store: Store, caller: Caller, item_id: int, page: PageRequest) -> Page[TimelineEntry]:
    """Of the item's whole chain, oldest first."""
    queue, key = await queue_of_item(store, caller, item_id, "items.view")
    return await fetch_page(
        store.db,
        page,
        _FIELDS,
        _ENTRIES,
        key,
        order={"at": datetime, "item_id": int, "source": int, "id": int},
        to_entry=lambda row: TimelineEntry(row["at"], row["item_id"], row["kind"], row["by"], _detail(row, queue, key)),
    )


def _detail(row: asyncpg.Record, queue: OpenQueue, key: UUID) -> Raw:
    kind = row["kind"]
    if kind in ("failed", "abandoned"):
        return Raw(encode(to_error(row, key.bytes, queue)))
    if row["detail"] is None:
        return NULL
    field = {"comment": COMMENT, "attachment": ATTACHMENT}.get(kind) or event_field(kind)
    plain = queue.cipher.open(row["detail"], key.bytes, field)
    if kind == "comment":
        return Raw(encode({"id": row["id"], "text": plain.decode()}))
    if kind == "attachment":
        return Raw(encode({"id": row["id"], "name": decode(plain, Label).name}))
    return Raw(plain)
