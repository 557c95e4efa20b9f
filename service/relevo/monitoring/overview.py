"""How each queue stands now."""

from datetime import datetime

from msgspec import Struct

from relevo.access.callers import Caller
from relevo.base.database import Connection
from relevo.base.errors import NotFound
from relevo.base.store import Store
from relevo.items.finding.counts import Counts, read_counts
from relevo.monitoring.forecast import Outlook
from relevo.monitoring.outlooks import read_outlooks
from relevo.monitoring.scope import snapshot, watched_queue, watched_queue_ids

# Of the queue `q`. The order makes it one step into the ready line's index.
HAS_READY = """(
    SELECT true FROM waiting WHERE queue_id = q.id AND state = 'ready' ORDER BY rank, due, item_id LIMIT 1
) IS NOT NULL"""
_QUEUES = f"""
    SELECT q.id, q.name, q.paused, b.failures, b.tripped_at, b.probe_at, oldest.item_id, oldest.since,
        greatest(0, date_part('epoch', now() - oldest.since)) AS waited, coalesce(working.robots, 0) AS robots,
        {HAS_READY} AS has_ready,
        ARRAY(
            SELECT f.path FROM queue_links l JOIN folders f ON f.id = l.folder_id
            WHERE l.queue_id = q.id AND f.id = ANY($2) ORDER BY l.position
        ) AS folders
    FROM queues q
        LEFT JOIN breakers b ON b.queue_id = q.id AND b.tripped_at IS NOT NULL
        LEFT JOIN (SELECT queue_id, count(*) AS robots FROM working_robots GROUP BY 1) AS working
            ON working.queue_id = q.id
        LEFT JOIN oldest_waiting(q.id) AS oldest ON true
    WHERE q.id = ANY($1) AND q.deleted_at IS NULL ORDER BY q.name_key
"""


class OldestWaiting(Struct):
    item_id: int
    since: datetime  # When it could first be worked.
    seconds: float


class TrippedBreaker(Struct):
    failures: int
    tripped_at: datetime
    next_probe_at: datetime


class QueueStatus(Struct):
    id: int
    name: str
    folders: list[str]
    counts: Counts
    oldest_waiting: OldestWaiting | None  # Deferred items do not count.
    has_ready: bool  # Whether a claim would get an item, were the queue not paused.
    robots: int  # Accounts that are working it.
    paused: bool
    breaker: TrippedBreaker | None
    sla: Outlook | None  # None without an SLA or deadlines.


class Overview(Struct):
    queues: list[QueueStatus]


async def overview(store: Store, caller: Caller) -> Overview:
    """Every queue that the caller may watch, by name."""
    queue_ids = await watched_queue_ids(store, caller)
    async with snapshot(store) as conn:
        return Overview(await read_statuses(conn, caller, queue_ids))


async def queue_status(store: Store, caller: Caller, name: str) -> QueueStatus:
    queue = await watched_queue(store, caller, name)
    async with snapshot(store) as conn:
        found = await read_statuses(conn, caller, [queue.id])
    if not found:
        raise NotFound("queue_not_found", f"`{queue.name}` has just been deleted.")
    return found[0]


async def read_statuses(conn: Connection, caller: Caller, queue_ids: list[int]) -> list[QueueStatus]:
    counts = await read_counts(conn, queue_ids)
    outlooks = await read_outlooks(conn, queue_ids)
    return [
        QueueStatus(
            id=row["id"],
            name=row["name"],
            folders=row["folders"],
            counts=counts[row["id"]],
            oldest_waiting=row["item_id"] and OldestWaiting(row["item_id"], row["since"], row["waited"]),
            has_ready=row["has_ready"],
            robots=row["robots"],
            paused=row["paused"],
            breaker=row["tripped_at"] and TrippedBreaker(row["failures"], row["tripped_at"], row["probe_at"]),
            sla=outlooks.get(row["id"]),
        )
        for row in await conn.fetch(_QUEUES, queue_ids, list(caller.permissions))
    ]
