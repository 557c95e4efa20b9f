"""Follows runs through the feed: keeps each slot's record current, and starts what comes after a success."""

from collections.abc import Sequence

from relevo.base.database import Connection
from relevo.items.engine import Engine
from relevo.items.feed import Change
from relevo.items.reading import STATUS

# Each is looked up on its own: when ANALYZE has seen `leases` empty, a plain join scans it all for every item.
_ATTEMPTS = """
    items i
    LEFT JOIN LATERAL (SELECT * FROM leases WHERE (queue_id, item_id) = (i.queue_id, i.id) OFFSET 0) AS l ON true
    LEFT JOIN LATERAL (SELECT * FROM results WHERE (queue_id, item_id) = (i.queue_id, i.id) OFFSET 0) AS r ON true
"""
# A record is read afresh from its chain, so the order of the feed's rows does not matter.
_REFRESH = f"""
    UPDATE schedule_slots s
    SET state = ending.state, item_id = last.id,
        reason = CASE WHEN ending.state = 'failed' THEN last.error_code WHEN ending.replaced THEN 'replaced' END,
        attempts = greatest(s.attempts, tried.attempts), started_at = least(s.started_at, tried.started_at),
        finished_at = CASE WHEN last.status <> 'deleted' OR last.outcome IS NOT NULL THEN last.finished_at END,
        duration_seconds = date_part('epoch', last.finished_at - last.started_at)
    FROM schedule_slots was,
        LATERAL (
            SELECT i.id, {STATUS} AS status, r.outcome, r.error_code, r.started_at, r.finished_at
            FROM {_ATTEMPTS} WHERE i.key = was.chain ORDER BY i.id + 0 DESC LIMIT 1
        ) AS last,
        LATERAL (
            SELECT count(coalesce(l.started_at, r.started_at)), min(coalesce(l.started_at, r.started_at))
            FROM {_ATTEMPTS} WHERE i.key = was.chain
        ) AS tried (attempts, started_at),
        LATERAL (
            SELECT was.reason = 'replaced' AND was.item_id = last.id AND last.outcome IS DISTINCT FROM 'successful'
        ) AS asked (to_make_way),
        LATERAL (
            SELECT asked.to_make_way, CASE
                WHEN last.status = 'new' THEN 'waiting'
                WHEN last.status = 'in_progress' THEN 'running'
                WHEN last.outcome = 'successful' THEN 'successful'
                WHEN last.status = 'deleted' AND last.outcome IS NULL THEN 'cancelled'
                WHEN last.error_code = 'stopped' THEN CASE WHEN asked.to_make_way THEN 'replaced' ELSE 'stopped' END
                ELSE 'failed' END::slot_state
        ) AS ending (replaced, state)
    WHERE was.chain = ANY(ARRAY(SELECT key FROM items WHERE id = ANY($1))) AND s.id = was.id
        AND last.id >= was.item_id AND last.status <> 'retried'
        AND NOT (was.state IN ('missed', 'replaced') AND was.attempts = 0)
"""
_FOLLOW = """
    INSERT INTO follow_ons
    SELECT s.id, success.at + make_interval(secs => s.delay_seconds)
    FROM unnest($1::int[], $2::timestamptz[], $3::int[]) AS success (schedule_id, at, n)
        JOIN schedules s ON s.predecessor_id = success.schedule_id, generate_series(1, success.n)
"""
_HOLD = "SELECT mark_held(ARRAY(SELECT DISTINCT unnest(gates) FROM items WHERE id = ANY($1)))"


async def refresh_slots(conn: Connection, item_ids: list[int]) -> None:
    await conn.execute(_REFRESH, item_ids)


async def follow_runs(engine: Engine, conn: Connection, changes: Sequence[Change]) -> None:
    moves = [change for change in changes if change.schedule_id and change.was and change.became]
    if not moves:
        return
    await conn.execute("SELECT lock_schedules()")
    await refresh_slots(conn, [item_id for move in moves for item_id in move.item_ids or ()])
    if started := [item_id for move in moves if move.became == "in_progress" for item_id in move.item_ids or ()]:
        await conn.execute(_HOLD, started)
    if successes := [(move.schedule_id, move.at, move.n) for move in moves if move.became == "successful"]:
        await conn.execute(_FOLLOW, *zip(*successes, strict=True))
