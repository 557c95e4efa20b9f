"""Housekeeping that keeps the engine's tables small and current."""

from relevo.base.duties import take_turn
from relevo.items.engine import Engine

STEP = 5_000
DEAD_ROWS = 20_000

_CHURNED = """
    SELECT name FROM unnest('{waiting,leases,feed}'::text[]) AS name
    WHERE pg_stat_get_dead_tuples(name::regclass) > $1 + pg_stat_get_live_tuples(name::regclass) / 10
        AND coalesce(pg_stat_get_last_vacuum_time(name::regclass), '-infinity') < now() - interval '2 seconds'
        AND NOT EXISTS (  -- A snapshot older than the last vacuum would keep this one from removing anything.
            SELECT FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'
                AND greatest(age(backend_xmin), age(backend_xid)) > 200
                AND xact_start < coalesce(pg_stat_get_last_vacuum_time(name::regclass), '-infinity')
        )
"""
# Every table with a `queue_id` belongs to the queue, and goes with it. Items go after the rows that describe them.
_QUEUE_TABLES = """
    SELECT attrelid::regclass::text FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE attname = 'queue_id' AND relkind = 'r' AND relnamespace = current_schema()::regnamespace
    ORDER BY relname <> 'waiting', relname <> 'leases', relname IN ('items', 'batches'), relname
"""


async def move_waiting_items(engine: Engine) -> bool:
    """Deferred items whose time has come join the line, and aged ones move up."""
    row = await engine.db.fetchrow("SELECT release_deferred($1), lift_aged($1)", STEP)
    assert row
    if row[0]:
        engine.wakeups.changed()
    return STEP in tuple(row)


async def vacuum_hot_tables(engine: Engine) -> None:
    """Claims step over every dead row at the front of the line, and autovacuum looks only once a minute."""
    for (table,) in await engine.db.fetch(_CHURNED, DEAD_ROWS):
        await engine.db.execute(f"VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON, TRUNCATE OFF) {table}")


async def follow_claims(engine: Engine) -> None:
    """Notes which robots asked for work, and bookmarks those of their queues that an old snapshot slows."""
    seen, engine.sightings = engine.sightings, set()
    pairs = {(queue_id, account_id) for account_id, queue_ids in seen for queue_id in queue_ids}
    if pairs:
        await engine.db.execute("SELECT set_bookmarks($1)", list({queue_id for queue_id, _ in pairs}))
        await engine.db.execute(
            "INSERT INTO robot_sightings SELECT *, now() FROM unnest($1::int[], $2::int[]) "
            "ON CONFLICT (queue_id, account_id) DO UPDATE SET seen_at = excluded.seen_at",
            *zip(*sorted(pairs), strict=True),
        )


async def clear_deleted_queues(engine: Engine) -> bool:
    queue_id = await engine.db.fetchval("SELECT min(id) FROM queues WHERE deleted_at IS NOT NULL")
    if queue_id is None:
        return False
    async with engine.db.transaction() as conn:
        if not await take_turn(conn, "feed"):  # The feed's readers write rows for the queue too.
            return False
        for (table,) in await conn.fetch(_QUEUE_TABLES):
            removed = await conn.execute(
                f"DELETE FROM {table} WHERE ctid = ANY(ARRAY(SELECT ctid FROM {table} WHERE queue_id = $1 LIMIT $2))",
                queue_id,
                STEP,
            )
            if removed == f"DELETE {STEP}":
                return True
        await conn.execute("DELETE FROM queues WHERE id = $1", queue_id)
    return True
