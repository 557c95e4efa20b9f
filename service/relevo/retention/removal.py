"""Removes finished chains that are older than their queue keeps, a small step at a time."""

import asyncpg

from relevo.base.database import Connection
from relevo.base.duties import take_turn
from relevo.base.logs import log, log_failure
from relevo.base.store import Store
from relevo.items.plans import PLAN_BY_KEY
from relevo.queues.catalog import read_queue
from relevo.retention.archives import write_archive
from relevo.retention.records import ANNEXES

STEP_CHAINS = 1_000
STEP_BYTES = 64 * 1024 * 1024
CHAIN_TABLES = [*(table for table, *_ in ANNEXES.values()), "moved_deadlines", "results"]

_DUE = "SELECT queue_id FROM retention_cutoffs c WHERE EXISTS (SELECT FROM old_chain_ends(c.queue_id, c.cutoff, 1))"
# Once a chain's last result is locked, nobody can retry or settle it. A chain that someone else holds is left.
_LOCK = """
    WITH ends AS (
        SELECT item_id FROM results
        WHERE queue_id = $1 AND item_id = ANY(ARRAY(
            SELECT old_chain_ends(queue_id, cutoff, $2) FROM retention_cutoffs WHERE queue_id = $1
        ))
        FOR UPDATE SKIP LOCKED
    )
    SELECT item_id FROM results
    WHERE queue_id = $1 AND item_id = ANY(ARRAY(
        SELECT id FROM items WHERE key = ANY(ARRAY(SELECT key FROM items WHERE id = ANY(ARRAY(TABLE ends))))
    ))
    FOR UPDATE SKIP LOCKED
"""
# Read after the locks are held, so that it sees a retry or a late success that got in first.
_WHOLE_CHAINS = """
    SELECT array_agg(i.id) AS ids, sum(length(i.data) + coalesce(length(r.output), 0) + coalesce(files.size, 0)) AS size
    FROM items i
        LEFT JOIN LATERAL (SELECT * FROM results WHERE (queue_id, item_id) = ($1, i.id) OFFSET 0) AS r ON true,
        LATERAL (
            SELECT sum(size) AS size, bool_or(size IS NULL) AS arriving FROM attachments
            WHERE (queue_id, item_id) = ($1, i.id)
        ) AS files
    WHERE i.key = ANY(ARRAY(SELECT key FROM items WHERE id = ANY($2)))
    GROUP BY i.key
    HAVING bool_and(i.id = ANY($2) AND files.arriving IS NOT TRUE
        AND NOT awaits_a_person(r.status, r.outcome_unknown, r.review_status, r.resolution))
    ORDER BY min(i.id)
"""
_COUNT = """
    WITH removed AS (
        SELECT status, count(*) AS n FROM results WHERE queue_id = $1 AND item_id = ANY($2) GROUP BY status
    ), told AS (
        INSERT INTO feed (queue_id, was, n) SELECT $1, status, n FROM removed
    )
    INSERT INTO removed_counts AS c SELECT $1, status, n FROM removed
    ON CONFLICT (queue_id, status) DO UPDATE SET n = c.n + excluded.n
"""
# A batch hears that it has lost items, so that its stored rows are purged, but with no status: its figures stay.
_REMOVE = """
    WITH removed AS (DELETE FROM items WHERE id = ANY($2) RETURNING batch_id)
    INSERT INTO feed (queue_id, batch_id, n)
    SELECT DISTINCT $1::int, batch_id, 0 FROM removed WHERE batch_id IS NOT NULL
"""


class _QueueChanged(Exception):
    pass


async def remove_old_chains(store: Store) -> bool:
    more = False
    for (queue_id,) in await store.db.fetch(_DUE):
        # One queue's trouble must stop neither the others nor, through the readiness check, the robots.
        try:
            async with store.db.transaction() as conn:
                more |= await take_turn(conn, f"retention {queue_id}") and await _step(store, conn, queue_id)
        except _QueueChanged:
            continue
        except OSError as error:
            log.error("could not archive; nothing was removed", queue_id=queue_id, error=str(error))
        except asyncpg.PostgresError as error:
            log_failure("could not remove old items", error, queue_id=queue_id)
    return more


async def _step(store: Store, conn: Connection, queue_id: int) -> bool:
    await conn.execute(PLAN_BY_KEY)
    queue = await read_queue(store, conn, queue_id)
    if queue is None or (retention := queue.settings.retention) is None:
        return False
    locked = [item_id for (item_id,) in await conn.fetch(_LOCK, queue_id, STEP_CHAINS)]
    ids: list[int] = []
    room = STEP_BYTES
    for chain in await conn.fetch(_WHOLE_CHAINS, queue_id, locked):
        ids += chain["ids"]
        if (room := room - chain["size"]) <= 0:
            break
    if not ids:
        return False
    if retention.action == "archive":
        await write_archive(store, conn, queue, ids)

    # Taken last, since an edit of the queue would wait for it, and adds would wait for the edit.
    await conn.execute("SELECT pg_advisory_xact_lock_shared(queue_lock($1))", queue_id)
    current = await read_queue(store, conn, queue_id)
    if current is None or current.settings.retention != retention:
        raise _QueueChanged
    await conn.execute(_COUNT, queue_id, ids)
    for table in CHAIN_TABLES:
        await conn.execute(f"DELETE FROM {table} WHERE queue_id = $1 AND item_id = ANY($2)", queue_id, ids)
    await conn.execute(_REMOVE, queue_id, ids)
    return True
