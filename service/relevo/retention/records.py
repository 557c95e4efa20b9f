"""All that is kept about some items, opened and ready to archive."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

import asyncpg
from msgspec import Raw

from relevo.base.database import Connection
from relevo.base.documents import encode
from relevo.items.annexes import ATTACHMENT, COMMENT, chunk_field, event_field
from relevo.items.reading import SELECT_ITEMS, to_item
from relevo.queues.catalog import OpenQueue

Opener = Callable[[bytes], bytes]  # Opens a row's sealed value, given its field.

_BY = "(SELECT name FROM accounts WHERE id = t.account_id) AS by"
# For each kind of record: its table, its plain columns, its sealed column, and what that becomes.
ANNEXES: dict[str, tuple[str, str, str, Callable[[asyncpg.Record, Opener], dict[str, Any]]]] = {
    "event": (
        "item_events",
        f"t.at, t.kind, {_BY}",
        "detail",
        lambda row, opened: {"detail": row["sealed"] and Raw(opened(event_field(row["kind"])))},
    ),
    "log": ("item_logs", "t.at, t.level", "message", lambda _, opened: {"message": opened(b"log").decode()}),
    "step": ("item_steps", "t.started_at", "step", lambda _, opened: {"step": Raw(opened(b"step"))}),
    "comment": (
        "item_comments",
        f"t.created_at, t.edited_at, {_BY}",
        "text",
        lambda _, opened: {"text": opened(COMMENT).decode()},
    ),
    "attachment": (
        "attachments",
        f"t.id, t.created_at, t.kind, t.size, {_BY}",
        "label",
        lambda _, opened: {"file": Raw(opened(ATTACHMENT))},
    ),
}
_OF_ITEMS = "JOIN items i ON (i.queue_id, i.id) = (t.queue_id, t.item_id) WHERE t.queue_id = $1 AND t.item_id = ANY($2)"
_CHUNKS = f"""
    SELECT c.attachment_id, c.number, c.bytes, i.key
    FROM attachments t JOIN attachment_chunks c ON c.attachment_id = t.id {_OF_ITEMS} ORDER BY 1, 2
"""


async def records_of(conn: Connection, queue: OpenQueue, ids: list[int]) -> AsyncIterator[bytes]:
    """Each is a JSON object with one key, which says what it is. The items come first."""
    async for row in conn.cursor(f"{SELECT_ITEMS} WHERE i.id = ANY($1) ORDER BY i.id", ids, prefetch=20):
        yield encode({"item": to_item(row, queue)})
    for kind, (table, columns, sealed, opened) in ANNEXES.items():
        order = "t.started_at" if kind == "step" else "t.id"
        query = f"SELECT t.item_id, {columns}, t.{sealed} AS sealed, i.key FROM {table} t {_OF_ITEMS}"
        async for row in conn.cursor(f"{query} ORDER BY t.item_id, {order}", queue.id, ids):
            plain = {name: value for name, value in row.items() if name not in ("sealed", "key")}
            yield encode({kind: plain | opened(row, partial(queue.cipher.open, row["sealed"], row["key"].bytes))})
    async for attachment_id, number, chunk, key in conn.cursor(_CHUNKS, queue.id, ids, prefetch=4):
        content = queue.cipher.open(chunk, key.bytes, chunk_field(attachment_id, number))
        yield encode({"chunk": {"attachment_id": attachment_id, "number": number, "bytes": content}})
