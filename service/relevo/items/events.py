"""Entries on an item's timeline."""

from collections.abc import Iterable
from uuid import UUID

from relevo.base.database import Connection
from relevo.base.documents import encode
from relevo.queues.catalog import OpenQueue

EVENT = b"event"


async def record_events(
    conn: Connection, account_id: int | None, kind: str, events: Iterable[tuple[OpenQueue, int, UUID, object]]
) -> None:
    """Each event is an item's queue, its id, its chain's key, and a detail (or None) that is sealed as JSON."""
    rows = [
        (queue.id, item_id, None if detail is None else queue.cipher.seal(encode(detail), key.bytes, EVENT))
        for queue, item_id, key, detail in events
    ]
    if rows:
        await conn.execute(
            "INSERT INTO item_events (queue_id, item_id, detail, account_id, kind) "
            "SELECT *, $4::int, $5::text FROM unnest($1::int[], $2::bigint[], $3::bytea[])",
            *zip(*rows, strict=True),
            account_id,
            kind,
        )
