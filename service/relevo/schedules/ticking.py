"""The scheduler's loop: sleep until something is due, and do it."""

import asyncio

import asyncpg

from relevo.base.config_cache import is_stale
from relevo.items.engine import Engine
from relevo.schedules.catalog import read_schedules
from relevo.schedules.firing import SCHEDULES, fire_due
from relevo.schedules.gates import set_windows
from relevo.schedules.locking import lock_schedules

LOOK_EVERY_SECONDS = 1.0
PRUNED_AT_ONCE = 5_000

# Seconds until runs must be held back or let go, and until a schedule fires.
_LOOK = """
    SELECT
        date_part('epoch', least(
            (SELECT min(window_at) FROM schedules), (SELECT min(expires_at) FROM schedule_slots),
            now() + interval '1 hour'
        ) - now()) AS guard,
        CASE WHEN EXISTS (SELECT FROM backlog_needs()) THEN 0 ELSE date_part('epoch', least(
            (SELECT min(wake_at) FROM schedules), (SELECT min(due_at) FROM follow_ons), now() + interval '1 hour'
        ) - now()) END AS fire
"""
_EXPIRED = """
    UPDATE schedule_slots s SET expires_at = NULL
    WHERE id = ANY(ARRAY(SELECT id FROM schedule_slots WHERE expires_at <= $1 ORDER BY expires_at LIMIT $2))
    RETURNING id, schedule_id, (SELECT gates FROM items WHERE id = s.item_id)
"""
_PRUNE = """
    DELETE FROM schedule_slots WHERE id = ANY(ARRAY(
        SELECT old.id FROM slot_owners s, LATERAL (
            SELECT id FROM schedule_slots
            WHERE schedule_id = s.id AND scheduled_for < now() - make_interval(days => s.history_days)
                AND state NOT IN ('waiting', 'running') AND expires_at IS NULL
            LIMIT $1
        ) AS old
        WHERE s.history_days IS NOT NULL LIMIT $1
    ))
"""
_FORGET_DELETED = (
    "DELETE FROM deleted_schedules d WHERE NOT EXISTS (SELECT FROM schedule_slots WHERE schedule_id = d.id)"
)
# A queue's deletion tells the feed nothing, and a schedule that has left the queue may still have had runs in it.
_CANCEL_ORPHANS = """
    UPDATE schedule_slots s SET state = 'cancelled', reason = 'item_removed'
    WHERE state IN ('waiting', 'running') AND NOT EXISTS (SELECT FROM items WHERE key = s.chain OFFSET 0)
"""


async def tick(engine: Engine) -> None:
    ((guard, fire),) = await engine.db.fetch(_LOOK)
    if guard <= 0:
        await guard_runs(engine)
    elif fire <= 0:
        try:
            await fire_due(engine)
        except asyncpg.PostgresError as error:
            if not is_stale(error):  # Otherwise a queue was edited meanwhile, and the next tick will know.
                raise
    else:
        await asyncio.sleep(min(guard, fire, LOOK_EVERY_SECONDS))


async def guard_runs(engine: Engine) -> None:
    """Drops the runs whose grace has run out, and opens and closes windows."""
    async with lock_schedules(engine) as (conn, now):
        if expired := await conn.fetch(_EXPIRED, now, SCHEDULES):
            await conn.execute("SELECT mark_held($1)", [gate for row in expired for gate in row["gates"] or ()])
            await conn.execute(
                "SELECT drop_runs(ARRAY(SELECT id FROM schedule_slots WHERE id = ANY($1) AND NOT held), "
                "'missed', 'too_late')",
                [row["id"] for row in expired],
            )
            await conn.execute("SELECT close_when_grace_ends($1)", list({row["schedule_id"] for row in expired}))
        changing = "s.id = ANY(ARRAY(SELECT id FROM schedules WHERE window_at <= $1 ORDER BY window_at LIMIT $2))"
        await set_windows(conn, await read_schedules(conn, changing, now, SCHEDULES), now)


async def prune_history(engine: Engine) -> bool:
    async with lock_schedules(engine) as (conn, _):
        await conn.execute(_CANCEL_ORPHANS)
        await conn.execute(_FORGET_DELETED)
        return await conn.execute(_PRUNE, PRUNED_AT_ONCE) == f"DELETE {PRUNED_AT_ONCE}"
