"""The comments and the events of many items at once. The caller has checked `items.view` on the queues."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, get_args
from uuid import UUID

import asyncpg
from msgspec import Struct

from relevo.base.documents import decode
from relevo.base.fields import name_key
from relevo.base.filters import Field, Fields, enum_field
from relevo.base.filters.slices import Slice, Sliced, fetch_slice
from relevo.base.store import Store
from relevo.items.annexes import event_field
from relevo.items.model import ReviewStatus, Status
from relevo.queues.catalog import OpenQueue
from relevo.review.comments import Comment, to_comment

Action = Literal["create", "edit", "delete", "status", "retry"]

# An event's id is its item's id times this, plus its place among the item's events.
EVENTS_PER_ITEM = 1_000_000

_SHARED_FIELDS = {
    "id": Field("id", "number"),
    "item_id": Field("item_id", "number"),
    "account_id": Field("account_id", "number"),
    "account": Field("name_key", "text", fold=name_key),
}
COMMENT_FIELDS = _SHARED_FIELDS | {"at": Field("created_at", "instant"), "text": Field("plain_text(text)", "text")}
EVENT_FIELDS = _SHARED_FIELDS | {
    "at": Field("at", "instant"),
    "action": enum_field("action", get_args(Action)),
    "status": enum_field("status", get_args(Status)),
}

_COMMENTS = """
    SELECT c.*, a.name, a.name_key, i.key
    FROM item_comments c JOIN accounts a ON a.id = c.account_id JOIN items i ON i.id = c.item_id
    WHERE c.queue_id = ANY($1) AND ($2::uuid IS NULL OR i.key = $2) AND ($3::bigint IS NULL OR c.id = $3)
"""
_EVENTS = f"""
    SELECT e.*, i.id * {EVENTS_PER_ITEM} + e.place AS id, i.id AS item_id, i.queue_id, i.key, a.name, a.name_key,
        CASE WHEN e.kind IN ('create', 'delete', 'retry') THEN e.kind
            WHEN e.kind IN ('started', 'finished', 'postponed', 'outage') THEN 'status' ELSE 'edit' END AS action,
        CASE WHEN e.kind = 'delete' THEN 'deleted' WHEN e.kind = 'retry' THEN 'retried'
            WHEN e.kind = 'started' THEN 'in_progress' WHEN e.kind IN ('create', 'postponed', 'outage') THEN 'new'
            WHEN e.at >= r.finished_at THEN CASE
                WHEN r.outcome = 'successful' THEN 'successful'
                WHEN r.error_code IN ('lease_expired', 'late_success') AND r.error IS NULL THEN 'abandoned'
                WHEN r.outcome IS NOT NULL THEN 'failed' ELSE r.status::text END
            WHEN e.at >= coalesce(l.started_at, r.started_at) THEN 'in_progress' ELSE 'new' END AS status
    FROM items i
        LEFT JOIN leases l ON (l.queue_id, l.item_id) = (i.queue_id, i.id)
        LEFT JOIN results r ON (r.queue_id, r.item_id) = (i.queue_id, i.id)
        CROSS JOIN LATERAL (
            VALUES (0::bigint, i.created_at, 'create', NULL::int, NULL::bytea),
                (1, coalesce(l.started_at, r.started_at), 'started', coalesce(l.account_id, r.account_id), NULL),
                (2, CASE WHEN r.outcome IS NOT NULL THEN r.finished_at END, 'finished', r.account_id, NULL)
            UNION ALL
            SELECT 2 + row_number() OVER (ORDER BY id), at, kind, account_id, detail FROM item_events
            WHERE (queue_id, item_id) = (i.queue_id, i.id)
        ) AS e (place, at, kind, account_id, detail)
        LEFT JOIN accounts a ON a.id = e.account_id
    WHERE i.queue_id = ANY($1) AND e.at IS NOT NULL AND ($2::uuid IS NULL OR i.key = $2)
        AND ($3::bigint IS NULL OR (i.id, e.place) = ($3 / {EVENTS_PER_ITEM}, $3 % {EVENTS_PER_ITEM}))
"""
_REVIEWS = """
    SELECT e.item_id, e.at, e.kind, e.detail
    FROM items i JOIN item_events e ON (e.queue_id, e.item_id) = (i.queue_id, i.id)
    WHERE i.id = ANY($1) AND e.kind IN ('review', 'settle', 'retry') ORDER BY e.id
"""


class Event(Struct):
    """With the item's state just after it."""

    id: int
    item_id: int
    at: datetime
    action: Action
    account_id: int | None
    account: str | None
    detail: bytes | None  # JSON.
    status: Status
    review_status: ReviewStatus = "none"
    reviewer: str | None = None
    reviewer_id: int | None = None


class Among(Struct):
    queues: Sequence[OpenQueue]
    chain: UUID | None = None
    only_id: int | None = None

    async def rows(self, store: Store, wanted: Slice, fields: Fields, query: str, order: str) -> Sliced[asyncpg.Record]:
        queue_ids = [queue.id for queue in self.queues]
        return await fetch_slice(store.db, wanted, fields, query, queue_ids, self.chain, self.only_id, order=order)


async def slice_comments(store: Store, among: Among, wanted: Slice, fields: Fields) -> Sliced[Comment]:
    """`fields` are COMMENT_FIELDS under the caller's names."""
    queues, text = {queue.id: queue for queue in among.queues}, COMMENT_FIELDS["text"]
    if any(queue.settings.encrypted for queue in among.queues):
        sealed = Field(text.sql, "text", refusal="one of these queues is encrypted, so the database cannot read it.")
        fields = {name: sealed if field is text else field for name, field in fields.items()}
    found = await among.rows(store, wanted, fields, _COMMENTS, "id")
    comments = [to_comment(row, row["name"], queues[row["queue_id"]], row["key"]) for row in found.entries]
    return Sliced(comments, found.more, found.count)


async def slice_events(store: Store, among: Among, wanted: Slice, fields: Fields) -> Sliced[Event]:
    """`fields` are EVENT_FIELDS under the caller's names."""
    queues = {queue.id: queue for queue in among.queues}
    found = await among.rows(store, wanted, fields, _EVENTS, "item_id, at, place")
    reviews: dict[int, list[asyncpg.Record]] = {}
    for review in await store.db.fetch(_REVIEWS, [row["item_id"] for row in found.entries]):
        reviews.setdefault(review["item_id"], []).append(review)
    events = [_to_event(row, queues[row["queue_id"]], reviews.get(row["item_id"], [])) for row in found.entries]
    names = [name_key(event.reviewer) for event in events if event.reviewer]
    rows = await store.db.fetch("SELECT name_key, id FROM accounts WHERE name_key = ANY($1) ORDER BY id", names)
    reviewer_ids = {row["name_key"]: row["id"] for row in rows}
    for event in events:
        event.reviewer_id = reviewer_ids.get(name_key(event.reviewer or ""))
    return Sliced(events, found.more, found.count)


def _to_event(row: asyncpg.Record, queue: OpenQueue, reviews: list[asyncpg.Record]) -> Event:
    def detail(of: asyncpg.Record) -> bytes:
        return queue.cipher.open(of["detail"], row["key"].bytes, event_field(of["kind"]))

    columns = {name: row[name] for name in ("id", "item_id", "at", "action", "account_id", "status")}
    event = Event(**columns, account=row["name"], detail=row["detail"] and detail(row))
    for review in (review for review in reviews if review["at"] <= event.at):
        said = decode(detail(review), dict[str, Any])
        if review["kind"] == "review":
            event.review_status = said.get("status", event.review_status)
            event.reviewer = said.get("reviewer", event.reviewer)
        elif review["kind"] == "settle":
            event.review_status = "verified" if said["resolution"] == "done" else "in_review"
        else:
            event.review_status = "retried"
    return event
