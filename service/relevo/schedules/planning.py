"""Works out schedules' next slots afresh, after a change."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from relevo.base.database import Connection
from relevo.schedules.catalog import OpenSchedule


async def plan_from(conn: Connection, schedules: Sequence[OpenSchedule], now: datetime) -> None:
    """With no catch-up. A moved run is forgotten."""
    instants = await asyncio.to_thread(
        lambda: [None if schedule.paused else next(schedule.timed_after(now), None) for schedule in schedules]
    )
    await conn.execute(
        "UPDATE schedules s SET next_at = planned.at, moved_from = NULL, rests_until = NULL "
        "FROM unnest($1::int[], $2::timestamptz[]) AS planned (id, at) WHERE s.id = ANY($1) AND s.id = planned.id",
        [schedule.id for schedule in schedules],
        instants,
    )
