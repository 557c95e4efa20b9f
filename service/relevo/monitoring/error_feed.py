"""A queue's latest failed attempts, until someone dismisses them. Dismissing changes nothing about the item."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, get_args

import asyncpg
from msgspec import Meta, Struct

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.base.database import Connection
from relevo.base.documents import Body
from relevo.base.fields import Id
from relevo.base.filters import Field, enum_field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.engine import Engine
from relevo.items.feed import Change
from relevo.items.model import ErrorKind, Status
from relevo.items.reading import to_error
from relevo.monitoring.scope import watched_queue

KEPT = 1_000

_FIELDS = {
    "id": Field("id", "number"),
    "item_id": Field("item_id", "number"),
    "at": Field("at", "instant"),
    "status": enum_field("status::text", get_args(Status)),
    "kind": enum_field("error_kind::text", get_args(ErrorKind)),
    "code": Field("error_code", "text"),
    "robot": Field("robot", "text"),
}
_ERRORS = """
    SELECT e.id, e.item_id, r.finished_at AS at, r.status, r.error_kind, r.error_code, r.error, i.key, i.reference,
        i.retry_number, (SELECT name FROM accounts WHERE id = r.account_id) AS robot
    FROM error_feed e JOIN results r USING (queue_id, item_id) JOIN items i ON i.id = e.item_id
    WHERE e.queue_id = $1 AND r.error_kind IS NOT NULL
"""
_TRIM = """
    DELETE FROM error_feed WHERE queue_id = $1
        AND id <= (SELECT id FROM error_feed WHERE queue_id = $1 ORDER BY id DESC OFFSET $2 LIMIT 1)
"""


class ErrorEntry(Struct):
    id: int
    item_id: int
    at: datetime
    status: Status
    retry_number: int
    robot: str | None
    kind: ErrorKind
    code: str | None
    reason: str | None  # This and the reference are shown only to those who may view items.
    reference: str | None


class Dismissal(Body):
    """Some entries, or all up to the newest that the caller has seen, so that none is dismissed unseen."""

    ids: Annotated[list[Id], Meta(max_length=KEPT)] | None = None
    through: Id | None = None

    def __post_init__(self) -> None:
        if (self.ids is None) == (self.through is None):
            raise ValueError("Give either `ids` or `through`")


class Dismissed(Struct):
    dismissed: int


async def record_errors(engine: Engine, conn: Connection, changes: Sequence[Change]) -> None:
    failed: defaultdict[int, list[int]] = defaultdict(list)
    for change in changes:
        if change.error_kind and change.item_ids:
            failed[change.queue_id] += change.item_ids
    if failed:
        await conn.executemany(
            "INSERT INTO error_feed (queue_id, item_id) SELECT $1, unnest($2::bigint[])",
            [(queue_id, item_ids[-KEPT:]) for queue_id, item_ids in failed.items()],
        )
        await conn.executemany(_TRIM, [(queue_id, KEPT) for queue_id in failed])


async def list_errors(store: Store, caller: Caller, name: str, page: PageRequest) -> Page[ErrorEntry]:
    """Newest first."""
    queue = await watched_queue(store, caller, name)
    sees_items = caller.can("items.view", queue.folders)

    def to_entry(row: asyncpg.Record) -> ErrorEntry:
        error = to_error(row, row["key"].bytes, queue) if sees_items else None
        return ErrorEntry(
            **{column: row[column] for column in ("id", "item_id", "at", "status", "retry_number", "robot")},
            kind=row["error_kind"],
            code=row["error_code"],
            reason=error.reason if error else None,
            reference=row["reference"] if sees_items else None,
        )

    return await fetch_page(
        store.db, page, _FIELDS, _ERRORS, queue.id, order={"id": Id}, descending=True, to_entry=to_entry
    )


async def dismiss_errors(store: Store, caller: Caller, name: str, dismissal: Dismissal) -> Dismissed:
    queue = await watched_queue(store, caller, name)
    queue.require(caller, "monitoring.edit")
    async with store.db.transaction() as conn:
        gone = await conn.fetch(
            "DELETE FROM error_feed WHERE queue_id = $1 AND (id = ANY($2) OR id <= $3) RETURNING id",
            queue.id,
            dismissal.ids,
            dismissal.through,
        )
        if gone:
            await audit(conn, caller, "queue.dismiss_errors", queue.name, dismissed=len(gone))
    return Dismissed(len(gone))
