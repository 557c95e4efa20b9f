"""Ends leases that have run out, and asks robots to stop items that are past their time limit."""

import asyncpg

from relevo.base.logs import log_failure
from relevo.items.engine import Engine
from relevo.items.reports import Report

STEP = 500


async def expire_leases(engine: Engine) -> bool:
    overdue = await engine.db.fetch("SELECT item_id, queue_id, token FROM overdue_leases($1)", STEP)
    reports = [Report(item_id, queue_id, token, "expired") for item_id, queue_id, token in overdue]
    if not reports:
        return False
    ended = await _end(engine, reports)
    engine.wakeups.changed()
    return ended == STEP


async def _end(engine: Engine, reports: list[Report]) -> int:
    """The statement checks each lease again, so a result or heartbeat that got there first stands."""
    try:
        return len(await engine.db.fetchval("SELECT recorded FROM record_reports($1)", reports))
    except asyncpg.PostgresError as error:
        if len(reports) > 1:  # One item that cannot be ended must not keep the others running.
            return sum([await _end(engine, [report]) for report in reports])
        log_failure("could not end a lease", error, item_id=reports[0].item_id)
        return 0
