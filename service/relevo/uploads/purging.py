"""Keeps uploaded rows from outliving their items."""

from collections.abc import Sequence

from relevo.base.database import Connection
from relevo.items.adding.batch_rows import batch_owner, pack
from relevo.items.engine import Engine
from relevo.items.feed import Change
from relevo.queues.catalog import queue_by_id
from relevo.uploads.kept_rows import KeptChunk

_THIS_CHUNK = "(queue_id, batch_id, number) = ($1, $2, $3)"
_HAS_ITEMS = """
    SELECT EXISTS (
        SELECT FROM batches b JOIN items i ON i.queue_id = b.queue_id AND i.id BETWEEN first_item_id AND last_item_id
        WHERE b.id = $1 AND i.batch_id = $1
    )
"""


async def note_removed_items(engine: Engine, conn: Connection, changes: Sequence[Change]) -> None:
    """The wait lets one rewrite serve many removals. A chunk that is due may be in mid-rewrite, so it is waited for."""
    if removed := {change.batch_id: change.queue_id for change in changes if change.batch_id and not change.became}:
        await conn.execute(
            "UPDATE batch_chunks SET purge_at = coalesce(purge_at, now() + interval '10 minutes') "
            "WHERE queue_id = ANY($1) AND batch_id = ANY($2) AND (purge_at IS NULL OR purge_at <= now())",
            list(set(removed.values())),
            list(removed),
        )


async def purge_rows(engine: Engine) -> bool:
    """Empties the rows whose items are gone. Rejected rows stay until the batch's last item goes."""
    if not await engine.db.fetchval("SELECT EXISTS (SELECT FROM batch_chunks WHERE purge_at <= now())"):
        return False
    async with engine.db.transaction() as conn:
        found = await conn.fetchrow("SELECT * FROM batch_chunks WHERE purge_at <= now() LIMIT 1 FOR UPDATE SKIP LOCKED")
        if found is None:
            return False
        place = found["queue_id"], found["batch_id"], found["number"]
        queue = await queue_by_id(engine, found["queue_id"], conn)
        if queue is None or not await conn.fetchval(_HAS_ITEMS, found["batch_id"]):
            await conn.execute(f"DELETE FROM batch_chunks WHERE {_THIS_CHUNK}", *place)
            return True
        chunk = KeptChunk(queue, found)
        staying = (await chunk.last_items(conn)).keys() | chunk.problems.keys()
        rows = pack([(row, cells if row in staying else []) for row, cells in chunk.rows])
        sealed = queue.cipher.seal(rows, batch_owner(found["batch_id"]), b"rows")
        await conn.execute(f"UPDATE batch_chunks SET rows = $4, purge_at = NULL WHERE {_THIS_CHUNK}", *place, sealed)
    return True
