"""Files attached to items, kept in PostgreSQL in chunks. An attachment is seen only once it is whole."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args
from uuid import UUID

import asyncpg
from msgspec import Struct

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.base.documents import decode
from relevo.base.errors import NotFound
from relevo.base.filters import Field, enum_field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.annexes import ATTACHMENT, chunk_field
from relevo.items.reading import queue_of_item
from relevo.queues.catalog import OpenQueue
from relevo.review.annexes import find_annex, sealed_field

Kind = Literal["file", "recording"]

CHUNK_BYTES = 256 * 1024

_FIELDS = {
    "id": Field("id", "number"),
    "kind": enum_field("kind", get_args(Kind)),
    "size": Field("size", "number"),
    "created_at": Field("created_at", "instant"),
}


class Label(Struct):
    """The sealed part of an attachment's row."""

    name: str
    content_type: str


class Attachment(Struct):
    id: int
    item_id: int
    name: str
    content_type: str
    kind: Kind
    size: int
    by: str
    created_at: datetime


@dataclass
class OpenAttachment:
    store: Store
    queue: OpenQueue
    key: UUID
    attachment: Attachment

    async def read(self, start: int, end: int) -> AsyncIterator[bytes]:
        """The bytes from `start` up to `end`."""
        attachment_id = self.attachment.id
        for offset in range(start - start % CHUNK_BYTES, end, CHUNK_BYTES):
            number = offset // CHUNK_BYTES
            sealed = await self.store.db.fetchval(
                "SELECT bytes FROM attachment_chunks WHERE (attachment_id, number) = ($1, $2)", attachment_id, number
            )
            if sealed is None:
                raise NotFound("attachment_not_found", f"Attachment {attachment_id} has just been deleted.")
            chunk = self.queue.cipher.open(sealed, self.key.bytes, chunk_field(attachment_id, number))
            yield chunk[max(start - offset, 0) : end - offset]


def to_attachment(row: asyncpg.Record, queue: OpenQueue, key: UUID) -> Attachment:
    label = decode(queue.cipher.open(row["label"], key.bytes, ATTACHMENT), Label)
    return Attachment(
        row["id"],
        row["item_id"],
        label.name,
        label.content_type,
        row["kind"],
        row["size"],
        row["by"],
        row["created_at"],
    )


async def list_attachments(store: Store, caller: Caller, item_id: int, page: PageRequest) -> Page[Attachment]:
    queue, key = await queue_of_item(store, caller, item_id, "items.view")
    labels = {name: sealed_field(queue, f"json_text(label, '{{{name}}}')") for name in Label.__struct_fields__}
    return await fetch_page(
        store.db,
        page,
        _FIELDS | labels,
        "SELECT * FROM whole_attachments WHERE (queue_id, item_id) = ($1, $2)",
        queue.id,
        item_id,
        order={"id": int},
        to_entry=lambda row: to_attachment(row, queue, key),
    )


async def open_attachment(store: Store, caller: Caller, attachment_id: int) -> OpenAttachment:
    row, queue, key = await find_annex(store, caller, "attachment", "whole_attachments", attachment_id, "items.view")
    return OpenAttachment(store, queue, key, to_attachment(row, queue, key))


async def delete_attachment(store: Store, caller: Caller, attachment_id: int) -> None:
    row, queue, _ = await find_annex(store, caller, "attachment", "whole_attachments", attachment_id, "items.delete")
    async with store.db.transaction() as conn:
        await conn.execute("DELETE FROM attachments WHERE id = $1", attachment_id)
        await audit(conn, caller, "attachment.delete", queue.name, item_id=row["item_id"], attachment_id=attachment_id)
