"""Works out schedules' next slots afresh, after a change."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from relevo.base.database import Connection
from relevo.schedules.catalog import OpenSchedule

_AHEAD = """
    SELECT schedule_id, scheduled_for FROM schedule_slots
    WHERE schedule_id = ANY($1) AND scheduled_for > $2 AND reason = 'moved'
"""


async def plan_from(conn: Connection, schedules: Sequence[OpenSchedule], now: datetime) -> None:
    """With no catch-up. A move that has yet to fire is forgotten, and a slot that was run early is passed over."""
    ran_early = set(map(tuple, await conn.fetch(_AHEAD, [schedule.id for schedule in schedules], now)))

    def next_slot(schedule: OpenSchedule) -> datetime | None:
        return next((at for at in schedule.timed_after(now) if (schedule.id, at) not in ran_early), None)

    instants = await asyncio.to_thread(lambda: [next_slot(each) for each in schedules])
    await conn.execute(
        "UPDATE schedules s SET next_at = planned.at, moved_from = NULL, rests_until = NULL "
        "FROM unnest($1::int[], $2::timestamptz[]) AS planned (id, at) WHERE s.id = ANY($1) AND s.id = planned.id",
        [schedule.id for schedule in schedules],
        instants,
    )


async def plan_resumed(conn: Connection, schedule: OpenSchedule, now: datetime) -> None:
    """A run that a person has moved beyond the pause stays where they put it."""
    if not (schedule.moved_from and schedule.next_at and schedule.next_at > now):
        await plan_from(conn, [schedule], now)
