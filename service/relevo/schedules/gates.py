"""A schedule's limit, lock and windows are gates of the engine. This keeps them as the schedule says."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta

from relevo.base.database import Connection
from relevo.base.fields import name_key
from relevo.base.logs import log_failure
from relevo.schedules.catalog import OpenSchedule
from relevo.schedules.timing import window_state

REST = timedelta(minutes=1)  # Before something that failed is tried again.

_SET_CAPACITIES = """
    INSERT INTO gates (name, capacity) SELECT * FROM unnest($1::text[], $2::int[])
    ON CONFLICT (name) DO UPDATE SET capacity = excluded.capacity
"""
_SET_WINDOWS = """
    WITH given AS (
        SELECT * FROM unnest($1::int[], $2::text[], $3::boolean[], $4::timestamptz[]) AS given (id, name, open, until)
    ), timed AS (
        UPDATE schedules s SET window_at = given.until FROM given WHERE s.id = ANY($1) AND s.id = given.id
    )
    INSERT INTO gates (name, open, closes_at) SELECT name, open, until FROM given
    ON CONFLICT (name) DO UPDATE SET open = excluded.open, closes_at = excluded.closes_at
"""
# Failed runs too, since a retry inherits its gates.
_SWAP_LOCK = """
    WITH changed AS (
        UPDATE items i
        SET gates = ARRAY(SELECT g FROM unnest(gates) AS g WHERE NOT starts_with(g, 'lock:')) || $2::text[]
        FROM schedule_slots s WHERE s.schedule_id = $1 AND i.key = s.chain
            AND s.state IN ('waiting', 'running', 'failed', 'stopped', 'replaced')
        RETURNING i.queue_id, i.id, i.gates
    )
    UPDATE leases l SET gates = c.gates FROM changed c WHERE (l.queue_id, l.item_id) = (c.queue_id, c.id)
"""
_LIVE = """
    SELECT ARRAY(SELECT item_id FROM waiting WHERE gates @> $1 UNION ALL SELECT item_id FROM leases WHERE gates @> $1)
"""


def limit_gate(schedule: OpenSchedule) -> str:
    """Every run has this one, even with no limit. The functions in SQL spell it too."""
    return f"limit:{schedule.id}"


def _window_gate(schedule: OpenSchedule) -> str:
    return f"window:{schedule.id}"


def _lock_gates(schedule: OpenSchedule) -> list[str]:
    lock = schedule.settings.concurrency.lock
    return [f"lock:{name_key(lock)}"] if lock else []


def capacity_gates(schedule: OpenSchedule) -> list[str]:
    return [limit_gate(schedule), *_lock_gates(schedule)]


def run_gates(schedule: OpenSchedule, by_hand: bool) -> list[str]:
    return capacity_gates(schedule) + ([] if by_hand else [_window_gate(schedule)])


async def live_runs(conn: Connection, schedule: OpenSchedule) -> list[int]:
    """Locks its items that are waiting or in progress, and gives their ids."""
    await conn.execute("SELECT lock_gates('{0}')")
    ids: list[int] = await conn.fetchval(_LIVE, [limit_gate(schedule)])
    await conn.execute("SELECT lock_items($1)", ids)
    return ids


async def set_capacities(conn: Connection, new: OpenSchedule, old: OpenSchedule | None) -> None:
    names = capacity_gates(new)
    if old and (capacity_gates(old), old.settings.run_limit) == (names, new.settings.run_limit):
        return
    await conn.execute(_SET_CAPACITIES, names, [new.settings.run_limit, 1][: len(names)])
    if old:
        ids = await live_runs(conn, old)
        if _lock_gates(old) != _lock_gates(new):
            await conn.execute(_SWAP_LOCK, new.id, _lock_gates(new))
        await conn.execute("SELECT requeue($1), admit_at_gates($2)", ids, capacity_gates(old))
        await conn.execute("SELECT mark_held($1)", names)


async def set_windows(conn: Connection, schedules: Sequence[OpenSchedule], now: datetime) -> None:
    """Claims close an open gate on time by themselves; opening it again is done here."""
    if not schedules:
        return
    states = await asyncio.to_thread(lambda: [_window(schedule, now) for schedule in schedules])
    names = [_window_gate(schedule) for schedule in schedules]
    # A new gate has no runs, so results need not wait while a file of new schedules is applied.
    in_use = await conn.fetch("SELECT lock_gates('{0}') WHERE EXISTS (SELECT FROM gates WHERE name = ANY($1))", names)
    await conn.execute(_SET_WINDOWS, [schedule.id for schedule in schedules], names, *zip(*states, strict=True))
    if in_use:
        await conn.execute("SELECT admit_at_gates($1)", names)


def _window(schedule: OpenSchedule, now: datetime) -> tuple[bool, datetime | None]:
    """Whether the gate is open, and until when."""
    timing = schedule.settings.timing
    try:
        return window_state(timing, now, schedule.calendars) if timing else (True, None)
    except Exception as error:  # Such as a time zone that an upgrade removed.
        log_failure("windows cannot be worked out", error, schedule_id=schedule.id)
        return False, now + REST


async def remove_gates(conn: Connection, schedule: OpenSchedule) -> None:
    await conn.execute("DELETE FROM gates WHERE name = ANY($1)", [limit_gate(schedule), _window_gate(schedule)])
