"""Why a claim got nothing."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from relevo.base.store import Store
from relevo.items.flushes import Line

_MATCHES = """(
    coalesce(($2::claim_line).reference, ($2).reference_prefix) IS NULL OR (
        SELECT reference = coalesce(($2).reference, reference)
            AND starts_with(reference, coalesce(($2).reference_prefix, ''))
        FROM items WHERE id = w.item_id
    )
)"""
_QUEUES = f"""
    SELECT q.paused OR b.probe_at IS NOT NULL AS paused, b.probe_at,
        EXISTS (SELECT FROM peek_ready(q.id, $2, 1, '{{}}')) AS ready,
        (
            SELECT true FROM waiting w WHERE queue_id = q.id AND state = 'held' AND {_MATCHES}
            ORDER BY gates IS NULL LIMIT 1
        ) AS held,
        (
            SELECT since FROM waiting w WHERE queue_id = q.id AND state = 'deferred' AND {_MATCHES}
            ORDER BY since LIMIT 1
        ) AS next_at
    FROM queues q LEFT JOIN breakers b ON b.queue_id = q.id WHERE q.id = ANY($1)
"""


class Idle(Struct):
    reason: Literal["empty", "deferred", "paused", "blocked"]
    next_at: datetime | None = None


async def why_idle(store: Store, queue_ids: Iterable[int], line: Line) -> Idle | None:
    """None when there is work after all, and the claim should try again."""
    queues = await store.db.fetch(_QUEUES, list(queue_ids), (*line, 0, 0))
    running = [queue for queue in queues if not queue["paused"]]
    if any(queue["ready"] for queue in running):
        return None
    next_at = min(filter(None, (queue["next_at"] for queue in running)), default=None)
    if any(queue["held"] for queue in running):
        given_places = not line.narrowed and await store.db.fetchval("SELECT ask_for_places($1)", line.queue_ids)
        if given_places and any(
            queue["ready"] for queue in await store.db.fetch(_QUEUES, line.queue_ids, (*line, 0, 0))
        ):
            return None
        return Idle("blocked", next_at)
    if not running or any(queue["ready"] for queue in queues):
        return Idle("paused", min(filter(None, (queue["probe_at"] for queue in queues)), default=None))
    return Idle("deferred", next_at) if next_at else Idle("empty")
