"""A schedule's limit, lock and windows are gates of the engine. This keeps them as the schedule says."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta

from relevo.base.database import Connection
from relevo.base.fields import name_key
from relevo.base.logs import log_failure
from relevo.schedules.catalog import OpenSchedule
from relevo.schedules.timing import window_state

# A gate shuts this much early, so that it is shut on time although shutting it takes a moment.
HEAD_START = timedelta(seconds=0.25)
REST = timedelta(minutes=1)

_SET_GATES = """
    INSERT INTO gates SELECT * FROM unnest($1::text[], $2::int[], $3::boolean[])
    ON CONFLICT (name) DO UPDATE SET capacity = excluded.capacity, open = excluded.open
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
    """Every run has this one, even with no limit. SQL's backlog_needs() spells it too."""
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
    await conn.execute(_SET_GATES, names, [new.settings.run_limit, 1][: len(names)], [True] * len(names))
    if old:
        ids = await live_runs(conn, old)
        if _lock_gates(old) != _lock_gates(new):
            await conn.execute(_SWAP_LOCK, new.id, _lock_gates(new))
        await conn.execute("SELECT requeue($1), admit_at_gates($2)", ids, capacity_gates(old))
        await conn.execute("SELECT mark_held($1)", names)


async def set_windows(conn: Connection, schedules: Sequence[OpenSchedule], now: datetime) -> None:
    if not schedules:
        return
    states = await asyncio.to_thread(lambda: [_window(schedule, now) for schedule in schedules])
    names = [_window_gate(schedule) for schedule in schedules]
    await conn.execute(_SET_GATES, names, [], [is_open for is_open, _ in states])
    await conn.execute(
        "UPDATE schedules s SET window_at = w.at FROM unnest($1::int[], $2::timestamptz[]) AS w (id, at) "
        "WHERE s.id = w.id",
        [schedule.id for schedule in schedules],
        [look_again for _, look_again in states],
    )
    # With no slot yet there is no run, and results need not wait for a file of new schedules to be applied.
    await conn.execute(
        "SELECT admit_at_gates($1) WHERE EXISTS (SELECT FROM schedule_slots WHERE schedule_id = ANY($2))",
        names,
        [schedule.id for schedule in schedules],
    )


def _window(schedule: OpenSchedule, now: datetime) -> tuple[bool, datetime | None]:
    """Whether the gate is open, and when to look again."""
    if schedule.settings.timing is None:
        return True, None
    try:
        is_open, change = window_state(schedule.settings.timing, now, schedule.calendars)
    except Exception as error:  # Such as a time zone that an upgrade removed.
        log_failure("windows cannot be worked out", error, schedule_id=schedule.id)
        return False, now + REST
    if is_open and change and change - HEAD_START > now:
        return True, change - HEAD_START
    return is_open and change is None, change


async def remove_gates(conn: Connection, schedule: OpenSchedule) -> None:
    await conn.execute("DELETE FROM gates WHERE name = ANY($1)", [limit_gate(schedule), _window_gate(schedule)])
