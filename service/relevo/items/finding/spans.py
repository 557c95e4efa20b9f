"""Finds items by date with no index for adds to pay for.

Ids rise with time, though not strictly: a long upload's items all carry the time that it began. So a duty notes the
earliest and latest creation and deadline in each span of ids, and later when its last item finished. A search reads
only the spans that can match.
"""

import asyncio

from relevo.base.store import Store

SPAN = 5_000
SPANS_PER_STEP = 40

_PROGRESS = "SELECT (SELECT coalesce(max(last_id), 0) FROM item_spans), last_value FROM item_ids"
# Whoever takes an id holds this lock until its transaction ends.
_ADDERS = """
    SELECT ARRAY(
        SELECT virtualtransaction FROM pg_locks
        WHERE relation = 'item_ids'::regclass AND mode = 'RowExclusiveLock'
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    )
"""


async def note_spans(store: Store) -> bool:
    ((noted, taken),) = await store.db.fetch(_PROGRESS)
    if taken - noted < SPAN:
        return False
    if adders := set(await store.db.fetchval(_ADDERS)):
        await asyncio.sleep(0.2)
        if adders.intersection(await store.db.fetchval(_ADDERS)):
            return False  # Some of these ids may belong to items that cannot be seen yet.
    await store.db.execute("SELECT note_item_spans($1, $2)", min(taken, noted + SPAN * SPANS_PER_STEP), SPAN)
    return True


async def close_spans(store: Store) -> bool:
    closed: int = await store.db.fetchval("SELECT close_item_spans($1)", SPANS_PER_STEP)
    return closed == SPANS_PER_STEP


async def watch_clock(store: Store) -> None:
    """Searches by start or finish look wider around times that the clock has shown twice."""
    await store.db.execute("UPDATE clock_watch w SET seen_at = now(), repeated = repeated_times(w)")
