"""Keeps a recent forecast of every queue with an SLA or deadlines, for those who need many at once."""

import time
from collections.abc import Iterable

import msgspec

from relevo.base.database import Connection, Database
from relevo.base.documents import encode
from relevo.base.store import Store
from relevo.monitoring.forecast import Outlook, assess, read_situation
from relevo.monitoring.scope import snapshot
from relevo.queues.catalog import read_queue

FRESH_SECONDS = 5
REST_FACTOR = 100  # An outlook is kept this many times as long as it took, so a huge backlog costs 1% of a core.
STEP_SECONDS = 0.1

# Asked of every queue each second, so it looks for deadlines only at the front of the ready line.
_WANTED = """(
    q.sla_folder_id IS NOT NULL
    OR EXISTS (SELECT FROM alert_rules WHERE queue_id = q.id AND enabled AND kind IN ('sla_at_risk', 'sla_broken'))
    OR EXISTS (
        SELECT FROM rolled_counts, generate_series(0, 4) AS level, LATERAL (
            SELECT FROM waiting WHERE queue_id = q.id AND state = 'ready' AND rank = level AND due < 'infinity'
            ORDER BY due LIMIT 1
        ) AS front
        WHERE queue_id = q.id AND batch_id = 0 AND status = 'new' AND n > 0
    )
)"""
# An outlook is kept while any deadline is open, be its item running, held or deferred.
_HAS_DEADLINES = """(
    (SELECT true FROM waiting WHERE queue_id = q.id AND due < 'infinity' LIMIT 1) IS NOT NULL OR (
        SELECT true FROM leases WHERE queue_id = q.id AND (SELECT due_at FROM items WHERE id = item_id) IS NOT NULL
        LIMIT 1
    ) IS NOT NULL
)"""
_STALE = f"""
    SELECT q.id, q.deleted_at IS NULL AND ({_WANTED} OR {_HAS_DEADLINES})
    FROM queues q LEFT JOIN outlooks o ON o.queue_id = q.id
    WHERE CASE WHEN o.queue_id IS NULL THEN q.deleted_at IS NULL AND {_WANTED} ELSE o.stale_at <= now() END
    ORDER BY o.stale_at NULLS FIRST
"""
# Putting off the next turn first keeps other servers from doing the same work.
_TAKE = """
    INSERT INTO outlooks AS o (queue_id, stale_at) VALUES ($1, now() + interval '30 seconds')
    ON CONFLICT (queue_id) DO UPDATE SET stale_at = excluded.stale_at WHERE o.stale_at <= now() RETURNING true
"""


async def read_outlooks(source: Database | Connection, queue_ids: Iterable[int]) -> dict[int, Outlook]:
    """With no permission check. A queue with no SLA and no deadlines has no entry."""
    rows = await source.fetch(
        "SELECT queue_id, outlook FROM outlooks WHERE queue_id = ANY($1) AND outlook IS NOT NULL", list(queue_ids)
    )
    return {queue_id: msgspec.json.decode(outlook, type=Outlook) for queue_id, outlook in rows}


async def refresh_outlooks(store: Store) -> None:
    stop_at = time.monotonic() + STEP_SECONDS
    for queue_id, watched in await store.db.fetch(_STALE):
        if not watched:
            await store.db.execute("DELETE FROM outlooks WHERE queue_id = $1", queue_id)
        elif await store.db.fetchval(_TAKE, queue_id):
            await _refresh(store, queue_id)
            if time.monotonic() > stop_at:
                return


async def _refresh(store: Store, queue_id: int) -> None:
    began = time.monotonic()
    async with snapshot(store) as conn:
        queue = await read_queue(store, conn, queue_id)
        if queue is None:
            return
        situation = await read_situation(conn, queue)
    outlook = await assess(situation)
    await store.db.execute(
        "UPDATE outlooks SET outlook = $2, stale_at = now() + make_interval(secs => $3) WHERE queue_id = $1",
        queue_id,
        encode(outlook).decode(),
        min(60, max(FRESH_SECONDS, REST_FACTOR * (time.monotonic() - began))),
    )
