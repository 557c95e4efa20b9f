"""Comments on items. Only its author changes one."""

from datetime import datetime
from typing import Annotated
from uuid import UUID

import asyncpg
from msgspec import Meta, Struct

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.base.documents import Body
from relevo.base.errors import Forbidden, NotFound, invalid_field
from relevo.base.fields import check_text, name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.annexes import COMMENT
from relevo.items.changing.locking import lock_items
from relevo.items.engine import Engine
from relevo.items.reading import queue_of_item
from relevo.queues.catalog import OpenQueue
from relevo.review.annexes import find_annex, sealed_field

_OF_CHAIN = """
    SELECT c.*, a.name AS author, a.name_key FROM item_comments c JOIN accounts a ON a.id = c.account_id
    WHERE c.queue_id = $1 AND c.item_id = ANY(ARRAY(SELECT id FROM items WHERE key = $2))
"""
_FIELDS = {
    "id": Field("id", "number"),
    "item_id": Field("item_id", "number"),
    "author": Field("name_key", "text", fold=name_key),
    "created_at": Field("created_at", "instant"),
    "edited_at": Field("edited_at", "instant"),
}


class CommentDraft(Body):
    text: Annotated[str, Meta(max_length=10_000)]


class Comment(Struct):
    id: int
    item_id: int
    author: str
    author_id: int
    text: str
    created_at: datetime
    edited_at: datetime | None


def to_comment(row: asyncpg.Record, author: str, queue: OpenQueue, key: UUID) -> Comment:
    text = queue.cipher.open(row["text"], key.bytes, COMMENT).decode()
    return Comment(row["id"], row["item_id"], author, row["account_id"], text, row["created_at"], row["edited_at"])


def _sealed(draft: CommentDraft, queue: OpenQueue, key: UUID) -> bytes:
    check_text(draft.text, "text")
    if not draft.text.strip():
        raise invalid_field("text", "may not be empty.")
    return queue.cipher.seal(draft.text.encode(), key.bytes, COMMENT)


async def list_comments(store: Store, caller: Caller, item_id: int, page: PageRequest) -> Page[Comment]:
    """Of the item's whole chain, oldest first."""
    queue, key = await queue_of_item(store, caller, item_id, "items.view")
    return await fetch_page(
        store.db,
        page,
        _FIELDS | {"text": sealed_field(queue, "plain_text(text)")},
        _OF_CHAIN,
        queue.id,
        key,
        order={"id": int},
        to_entry=lambda row: to_comment(row, row["author"], queue, key),
    )


async def add_comment(engine: Engine, caller: Caller, item_id: int, draft: CommentDraft) -> Comment:
    async with lock_items(engine, caller, [item_id], "items.edit") as locked:
        locked.outcomes().only()
        (item,) = locked.items
        (row,) = await locked.conn.fetch(
            "INSERT INTO item_comments (queue_id, item_id, account_id, text) VALUES ($1, $2, $3, $4) RETURNING *",
            item.queue.id,
            item_id,
            caller.account_id,
            _sealed(draft, item.queue, item.key),
        )
        await audit(locked.conn, caller, "comment.add", item.queue.name, item_id=item_id, comment_id=row["id"])
    return to_comment(row, caller.name, item.queue, item.key)


async def edit_comment(store: Store, caller: Caller, comment_id: int, draft: CommentDraft) -> Comment:
    item_id, queue, key = await _own_comment(store, caller, comment_id)
    async with store.db.transaction() as conn:
        row = await conn.fetchrow(
            "UPDATE item_comments SET text = $2, edited_at = now() WHERE id = $1 RETURNING *",
            comment_id,
            _sealed(draft, queue, key),
        )
        if row is None:
            raise NotFound("comment_not_found", f"Comment {comment_id} has just been deleted.")
        await audit(conn, caller, "comment.edit", queue.name, item_id=item_id, comment_id=comment_id)
    return to_comment(row, caller.name, queue, key)


async def delete_comment(store: Store, caller: Caller, comment_id: int) -> None:
    item_id, queue, _ = await _own_comment(store, caller, comment_id)
    async with store.db.transaction() as conn:
        await conn.execute("DELETE FROM item_comments WHERE id = $1", comment_id)
        await audit(conn, caller, "comment.delete", queue.name, item_id=item_id, comment_id=comment_id)


async def _own_comment(store: Store, caller: Caller, comment_id: int) -> tuple[int, OpenQueue, UUID]:
    row, queue, key = await find_annex(store, caller, "comment", "item_comments", comment_id, "items.edit")
    if row["account_id"] != caller.account_id:
        raise Forbidden("not_the_author", f"Only its author can change comment {comment_id}; add one of your own.")
    return row["item_id"], queue, key
