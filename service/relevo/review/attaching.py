"""Receives attachments. Each chunk is one statement, so a slow client holds no connection."""

import hashlib
from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import suppress
from uuid import UUID

import asyncpg

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.base.documents import encode
from relevo.base.errors import Conflict, TooLarge, invalid_field
from relevo.base.fields import check_text
from relevo.base.store import Store
from relevo.items.annexes import ATTACHMENT, chunk_field
from relevo.items.changing.locking import lock_items
from relevo.items.engine import Engine
from relevo.items.idempotency import RequestKey, await_first_answer
from relevo.items.reading import queue_of_item
from relevo.items.reports import lease_lost, parse_lease
from relevo.queues.catalog import OpenQueue
from relevo.review.attachments import CHUNK_BYTES, Attachment, Kind, Label, to_attachment

MAX_ATTACHMENT_BYTES = 100 * 1024 * 1024
MAX_NAME = 255

_BEGIN = "INSERT INTO attachments (queue_id, item_id, account_id, kind, label) SELECT $1, $2, $3, $4, $5"
_HELD = "WHERE EXISTS (SELECT FROM leases WHERE (queue_id, item_id, token) = ($1, $2, $6))"


async def add_attachment(
    engine: Engine,
    caller: Caller,
    item_id: int,
    label: Label,
    body: AsyncIterable[bytes],
    kind: Kind = "file",
    lease: str | None = None,
    request_key: Callable[[bytes], RequestKey | None] = lambda _: None,
) -> Attachment:
    """A robot shows its `lease`. `request_key` is given a digest of the file."""
    queue, key = await queue_of_item(engine, caller, item_id, "items.edit" if lease is None else "work")
    for name, text in ("name", label.name), ("Content-Type", label.content_type):
        check_text(text, name)
        if not 1 <= len(text) <= MAX_NAME:
            raise invalid_field(name, f"must have 1 to {MAX_NAME} characters.")
    row = queue.id, item_id, caller.account_id, kind, queue.cipher.seal(encode(label), key.bytes, ATTACHMENT)
    draft_id = await _begin(engine, caller, item_id, lease, row)
    try:
        size, digest = await _store_chunks(engine, queue, key, draft_id, body)
        request = request_key(encode(label) + digest)
        async with engine.db.transaction() as conn:
            if request and (first := await await_first_answer(conn, request)):
                attachment_id = first["item_id"]
            else:
                attachment_id = draft_id
                await conn.execute("UPDATE attachments SET size = $2 WHERE id = $1", draft_id, size)
                if request:
                    await conn.execute(
                        "INSERT INTO request_keys (key, fingerprint, item_id) VALUES ($1, $2, $3)", *request, draft_id
                    )
                if lease is None:
                    await audit(conn, caller, "attachment.add", queue.name, item_id=item_id, attachment_id=draft_id)
            stored = await conn.fetchrow("SELECT * FROM whole_attachments WHERE id = $1", attachment_id)
    except asyncpg.ForeignKeyViolationError:
        stored = None
    finally:
        with suppress(Exception):  # What cannot be dropped now is dropped by the duty.
            await engine.db.execute("DELETE FROM attachments WHERE id = $1 AND size IS NULL", draft_id)
    if stored is None:
        raise Conflict("attachment_gone", "The attachment or its item was deleted meanwhile.")
    return to_attachment(stored, queue, key)


async def _begin(engine: Engine, caller: Caller, item_id: int, lease: str | None, row: tuple[object, ...]) -> int:
    """The lease is checked here only, so a long upload that began in time is kept."""
    if lease is None:
        async with lock_items(engine, caller, [item_id], "items.edit") as locked:
            locked.outcomes().only()
            attachment_id = await locked.conn.fetchval(f"{_BEGIN} RETURNING id", *row)
    else:
        held = parse_lease(lease)
        attachment_id = await engine.db.fetchval(f"{_BEGIN} {_HELD} RETURNING id", *row, held and held.token)
    if attachment_id is None:
        raise lease_lost(item_id)
    return int(attachment_id)


async def _store_chunks(
    store: Store, queue: OpenQueue, key: UUID, attachment_id: int, body: AsyncIterable[bytes]
) -> tuple[int, bytes]:
    size, digest = 0, hashlib.sha256()
    async for chunk in _in_chunks(body):
        number = size // CHUNK_BYTES
        size += len(chunk)
        if size > MAX_ATTACHMENT_BYTES:
            raise TooLarge("too_large", "An attachment may have at most 100 MiB; compress or split the file.")
        digest.update(chunk)
        await store.db.execute(
            "INSERT INTO attachment_chunks (attachment_id, number, queue_id, bytes) VALUES ($1, $2, $3, $4)",
            attachment_id,
            number,
            queue.id,
            queue.cipher.seal(chunk, key.bytes, chunk_field(attachment_id, number)),
        )
    return size, digest.digest()


async def _in_chunks(body: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    pending = bytearray()
    async for piece in body:
        pending += piece
        while len(pending) >= CHUNK_BYTES:
            yield bytes(pending[:CHUNK_BYTES])
            del pending[:CHUNK_BYTES]
    if pending:
        yield bytes(pending)


async def drop_broken_uploads(store: Store) -> bool:
    """What a server that died in mid-upload left behind."""
    dropped = await store.db.execute(
        "DELETE FROM attachments WHERE id = "
        "(SELECT id FROM attachments WHERE size IS NULL AND created_at < now() - interval '1 day' LIMIT 1)"
    )
    return dropped == "DELETE 1"
