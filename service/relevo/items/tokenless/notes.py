"""What a client says about an item that items have no field for. It is kept on the timeline."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

from relevo.access.callers import Caller
from relevo.base.store import Store
from relevo.items.events import record_events
from relevo.items.reports import fit_text
from relevo.items.working.heartbeats import MAX_PROGRESS
from relevo.queues.catalog import OpenQueue

NOTE = "note"


class Remark(NamedTuple):
    progress: str | None  # An empty one clears it.
    notes: Mapping[str, object]


def remark(progress: str | None = None, **notes: object) -> Remark | None:
    """None when there is nothing to keep."""
    given = {name: value for name, value in notes.items() if value not in (None, "")}
    return Remark(progress or None, given) if progress or given else None


def _sealed_progress(queue: OpenQueue, key: UUID, progress: str) -> bytes:
    return queue.cipher.seal(fit_text(progress, MAX_PROGRESS).encode(), key.bytes, b"progress")


async def store_remarks(
    store: Store, caller: Caller, queue: OpenQueue, remarks: Sequence[tuple[int, UUID, Remark]]
) -> None:
    """Each goes with an item's id and its chain's key. Only for items that the caller has just added, or holds."""
    progress = [
        (item_id, _sealed_progress(queue, key, said.progress) if said.progress else None)
        for item_id, key, said in remarks
        if said.progress is not None
    ]
    async with store.db.transaction() as conn:
        if progress:
            await conn.executemany("UPDATE items SET progress = $2 WHERE id = $1", progress)
        notes = ((queue, item_id, key, said.notes) for item_id, key, said in remarks if said.notes)
        await record_events(conn, caller.account_id, NOTE, notes)


async def store_batch_remarks(
    store: Store, caller: Caller, queue: OpenQueue, batch_id: int, by_row: Mapping[int, Remark]
) -> None:
    rows = await store.db.fetch(
        "SELECT i.id, i.key, i.batch_row FROM batches b "
        "JOIN items i ON i.id BETWEEN b.first_item_id AND b.last_item_id "
        "WHERE b.id = $1 AND i.batch_id = $1",
        batch_id,
    )
    await store_remarks(store, caller, queue, [(id, key, by_row[row]) for id, key, row in rows if row in by_row])
