"""Writes a queue's archive files, lists them and reads them back."""

import asyncio
import re
import socket
from collections.abc import AsyncIterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice
from uuid import uuid4

from msgspec import Struct

from relevo.access.callers import Caller
from relevo.base.database import Connection
from relevo.base.errors import Conflict, NotFound
from relevo.base.fields import MAX_ID
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.queues.catalog import OpenQueue, open_queue
from relevo.retention.archive_files import SUFFIX, ArchiveWriter, Header, Keys, read_records
from relevo.retention.records import records_of

JSON_LINES = "application/x-ndjson"
BLOCK_BYTES = 1024 * 1024

_WRAPPED_KEYS = "SELECT s.wrapped_key, q.wrapped_key FROM service s, queues q WHERE q.id = $1"
_NOTE = """
    INSERT INTO archives (queue_id, file, server, size, items, first_item_id, last_item_id, finished_from, finished_to)
    SELECT $1, $3, $4, $5, count(*), min(item_id), max(item_id), min(finished_at), max(finished_at)
    FROM results WHERE queue_id = $1 AND item_id = ANY($2)
"""


class Archive(Struct):
    id: int
    file: str  # Below the archive folder.
    server: str  # The machine that wrote it.
    size: int
    items: int
    first_item_id: int
    last_item_id: int
    finished_from: datetime
    finished_to: datetime
    created_at: datetime


_FIELDS = {
    name: Field(name, {int: "number", str: "text", datetime: "instant"}[shape])  # type: ignore[arg-type]
    for name, shape in Archive.__annotations__.items()
}


async def write_archive(store: Store, conn: Connection, queue: OpenQueue, ids: list[int]) -> None:
    """Returns once the file is on disk. No file is ever written over."""
    keys = Keys(*(await conn.fetch(_WRAPPED_KEYS, queue.id))[0]) if queue.settings.encrypted else None
    header = Header("relevo archive 1", uuid4(), queue.name, queue.key, keys)
    folder = re.sub(r"\W+", "-", queue.name)[:40].strip("-") + f"_{queue.id}"
    file = f"{folder}/{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{min(ids)}-{header.key.hex[:8]}{SUFFIX}"
    writer = await asyncio.to_thread(ArchiveWriter, store.settings.archive_path / file, header, queue.cipher)
    with closing(writer):
        block, held = [], 0
        async for record in records_of(conn, queue, ids):
            block.append(record)
            if (held := held + len(record)) >= BLOCK_BYTES:
                await asyncio.to_thread(writer.write, block)
                block, held = [], 0
        await asyncio.to_thread(writer.write, block)
        size = await asyncio.to_thread(writer.finish)
    await conn.execute(_NOTE, queue.id, ids, file, socket.gethostname(), size)


async def list_archives(store: Store, caller: Caller, queue_name: str, page: PageRequest) -> Page[Archive]:
    queue = await open_queue(store, caller, queue_name, "items.view")
    return await fetch_page(
        store.db,
        page,
        _FIELDS,
        f"SELECT {', '.join(_FIELDS)} FROM archives WHERE queue_id = $1",
        queue.id,
        order={"id": int},
        to_entry=lambda row: Archive(**row),
    )


async def open_archive(store: Store, caller: Caller, queue_name: str, archive_id: int) -> AsyncIterator[bytes]:
    """Its records, as JSON lines."""
    queue = await open_queue(store, caller, queue_name, "items.view")
    row = 0 < archive_id <= MAX_ID and await store.db.fetchrow(
        "SELECT file, server FROM archives WHERE (queue_id, id) = ($1, $2)", queue.id, archive_id
    )
    if not row:
        raise NotFound("archive_not_found", f"Queue `{queue.name}` has no archive {archive_id}.")
    records = read_records(store.settings.archive_path / row["file"], lambda _: store.cipher)

    async def some_lines() -> bytes:
        return await asyncio.to_thread(lambda: b"".join(islice(records, 20)))

    async def lines(text: bytes) -> AsyncIterator[bytes]:
        while text:
            yield text
            text = await some_lines()

    try:
        return lines(await some_lines())
    except OSError:
        raise Conflict(
            "archive_elsewhere",
            f"This server cannot open {row['file']}, which {row['server']} wrote. Put it in RELEVO_ARCHIVE_DIR, "
            "or read it where it is with `relevo archives read`.",
        ) from None
