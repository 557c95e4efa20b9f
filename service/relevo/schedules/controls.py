"""Control by hand: pause, resume, run now, move, cancel and stop. Each takes a reason, which the history shows."""

import asyncio
from datetime import UTC, datetime
from typing import Literal

from msgspec import Raw

from relevo.access.audit import audit
from relevo.access.callers import Caller, with_current_config
from relevo.base.documents import NULL, OR_NULL, Body
from relevo.base.errors import Conflict, invalid_field
from relevo.base.fields import Instant, in_utc
from relevo.items.changing.actions import Reason, StopRequest
from relevo.items.engine import Engine
from relevo.items.events import record_events
from relevo.queues.catalog import queue_by_id
from relevo.queues.definition import Priority
from relevo.schedules.catalog import MOST_PASSED, open_schedule, read_schedules
from relevo.schedules.definition import Schedule
from relevo.schedules.events import record_event
from relevo.schedules.history import Run, open_run, to_run
from relevo.schedules.listing import show_schedule
from relevo.schedules.locking import lock_schedules
from relevo.schedules.outcomes import refresh_slots
from relevo.schedules.planning import plan_resumed
from relevo.schedules.runs import prepare_run, queue_of, start_runs
from relevo.schedules.slots import REASONS, Slot, seal_note
from relevo.schedules.timing import window_state

_LAST_ATTEMPT = "SELECT id, queue_id, status FROM item_states WHERE key = $1 ORDER BY id + 0 DESC LIMIT 1"
_HAS_RECORD = "SELECT true FROM schedule_slots WHERE (schedule_id, scheduled_for, number) = ($1, $2, 0)"


class Reasoned(Body, kw_only=True):
    reason: Reason | None = None


class Pause(Reasoned, kw_only=True):
    until: Instant | None = None  # Until it is resumed, when unset.


class Move(Reasoned, kw_only=True):
    to: Instant


class RunNow(Reasoned, kw_only=True):
    priority: Priority = "critical"
    data: Raw = OR_NULL  # In full, in place of the schedule's.


async def pause_schedule(engine: Engine, caller: Caller, name: str, request: Pause) -> Schedule:
    """Its slots are skipped meanwhile. Runs that already exist go on."""
    async with lock_schedules(engine) as (conn, now):
        schedule = await open_schedule(engine, caller, name, "schedules.edit", conn)
        until = request.until and _in_future(request.until, "until", now)
        await conn.execute("UPDATE schedules SET paused = true, paused_until = $2 WHERE id = $1", schedule.id, until)
        await record_event(engine, conn, caller, schedule, "pause", request.reason, until=until)
    return await show_schedule(engine, schedule)


async def resume_schedule(engine: Engine, caller: Caller, name: str, request: Reasoned) -> Schedule:
    async with lock_schedules(engine) as (conn, now):
        schedule = await open_schedule(engine, caller, name, "schedules.edit", conn)
        if schedule.paused:
            await conn.execute("UPDATE schedules SET paused = false, paused_until = NULL WHERE id = $1", schedule.id)
            await plan_resumed(conn, schedule, now)
            await record_event(engine, conn, caller, schedule, "resume", request.reason)
    return await show_schedule(engine, schedule)


async def move_next_run(engine: Engine, caller: Caller, name: str, request: Move) -> Schedule:
    """The timing goes on from the later of the old time and the new."""
    async with lock_schedules(engine) as (conn, now):
        schedule = await open_schedule(engine, caller, name, "schedules.edit", conn)
        if schedule.paused or schedule.next_at is None or schedule.settings.timing is None:
            raise Conflict(
                "no_next_run", f"`{schedule.name}` is paused or has no timed run to come; run it now instead."
            )
        to = _in_future(request.to.replace(microsecond=0), "to", now)
        if not (await asyncio.to_thread(window_state, schedule.settings.timing, to, schedule.calendars))[0]:
            raise invalid_field("to", "falls while the schedule's windows are closed; choose an open time.")
        if len(await asyncio.to_thread(schedule.passed_by_move, to)) > MOST_PASSED:
            raise invalid_field("to", f"lies beyond {MOST_PASSED:,} slots; pause the schedule until then instead.")
        if await conn.fetchval(_HAS_RECORD, schedule.id, to):
            raise invalid_field("to", "is the time of a run that has already been moved; choose another.")
        await conn.execute(
            "UPDATE schedules SET moved_from = coalesce(moved_from, next_at), next_at = $2 WHERE id = $1",
            schedule.id,
            to,
        )
        await record_event(engine, conn, caller, schedule, "move", request.reason, was=schedule.next_at, to=to)
    return await show_schedule(engine, schedule)


def _in_future(instant: datetime, field: str, now: datetime) -> datetime:
    in_utc(instant, field)
    if instant <= now:
        raise invalid_field(field, f"must be later than now, {now:%Y-%m-%dT%H:%M:%SZ}.")
    return instant.astimezone(UTC)


async def run_now(engine: Engine, caller: Caller, name: str, request: RunNow) -> Run:
    """It ignores windows, the calendar and a pause, waits for the limit and the lock, and leaves the next run alone."""

    async def start(caller: Caller) -> Run:
        async with lock_schedules(engine) as (conn, now):
            schedule = await open_schedule(engine, caller, name, "schedules.edit", conn)
            schedule.require(caller, "items.create")
            slot = Slot(schedule, now, "manual", schedule.last_number + 1, caller.account_id, detail=request.reason)
            data = None if request.data == NULL else request.data
            slot.run = prepare_run(await queue_of(engine, conn, schedule), slot, data, request.priority)
            await conn.execute("UPDATE schedules SET last_number = $2 WHERE id = $1", schedule.id, slot.number)
            (run_id,) = await start_runs(engine, conn, caller.config_version, [slot], now)
            await record_event(engine, conn, caller, schedule, "run", request.reason, run_id=run_id)
            return to_run(engine, await open_run(conn, caller, run_id, "schedules.edit"))

    run = await with_current_config(engine, caller, start)
    if run.reason:
        raise Conflict(run.reason, f"The run was recorded as skipped. {REASONS[run.reason]}", run_id=run.id)
    return run


async def cancel_run(engine: Engine, caller: Caller, run_id: int, request: Reasoned) -> Run:
    return await _end_run(engine, caller, run_id, "cancel", request)


async def stop_run(engine: Engine, caller: Caller, run_id: int, request: StopRequest) -> Run:
    """Its robot is asked to stop, and after `grace_seconds` the run ends without its word."""
    return await _end_run(engine, caller, run_id, "stop", request)


async def _end_run(
    engine: Engine, caller: Caller, run_id: int, action: Literal["cancel", "stop"], request: Reasoned | StopRequest
) -> Run:
    async with lock_schedules(engine) as (conn, _):
        run = await open_run(conn, caller, run_id, "schedules.edit")
        await conn.execute("SELECT lock_items(ARRAY(SELECT id FROM items WHERE key = $1))", run["chain"])
        item = await conn.fetchrow(_LAST_ATTEMPT, run["chain"])
        status, needs = ("new", "waiting") if action == "cancel" else ("in_progress", "running")
        if item is None or item["status"] != status:
            raise Conflict("wrong_status", f"Run {run_id} is not {needs}. Cancel a waiting run; stop a running one.")
        if isinstance(request, StopRequest):
            await conn.execute("SELECT request_stop($1, $2)", [item["id"]], request.grace_seconds)
        else:
            await conn.execute("SELECT delete_items($1)", [item["id"]])
        if queue := await queue_by_id(engine, item["queue_id"], conn):
            kind = "delete" if action == "cancel" else action
            await record_events(conn, caller.account_id, kind, [(queue, item["id"], run["chain"], request)])
        note = seal_note(engine, run["key"], request.reason)
        await conn.execute("UPDATE schedule_slots SET detail = coalesce($2, detail) WHERE id = $1", run_id, note)
        await refresh_slots(conn, [item["id"]])
        if run["schedule_deleted"]:
            await audit(conn, caller, f"schedule.{action}", run["schedule"], run_id=run_id)
        else:
            (schedule,) = await read_schedules(conn, "s.id = $1", run["schedule_id"])
            await record_event(engine, conn, caller, schedule, action, request.reason, run_id=run_id)
        return to_run(engine, await open_run(conn, caller, run_id, "schedules.edit"))
