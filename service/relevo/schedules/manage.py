"""Creating, editing and deleting schedules."""

from collections.abc import Callable
from uuid import uuid4

import asyncpg
from msgspec import Raw
from msgspec.structs import asdict, replace

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.base.database import Connection
from relevo.base.documents import NULL, decode, encode, merge_patch
from relevo.base.errors import Conflict, name_taken
from relevo.base.fields import name_key
from relevo.items.engine import Engine
from relevo.schedules import gates
from relevo.schedules.calendars import checked_timing, shared_calendar_id
from relevo.schedules.catalog import DATA, OpenSchedule, open_schedule, read_schedules
from relevo.schedules.definition import Schedule, ScheduleDraft, ScheduleSettings
from relevo.schedules.events import record_event
from relevo.schedules.listing import draft_of, show_schedule
from relevo.schedules.locking import lock_schedules
from relevo.schedules.outcomes import refresh_slots
from relevo.schedules.planning import plan_from, plan_resumed
from relevo.schedules.references import Home, checked_home, find_predecessor
from relevo.schedules.runs import queue_of
from relevo.schedules.slots import seal_note
from relevo.schedules.timing import Once, Timing

_SAVE = """
    INSERT INTO schedules AS s (key, name, name_key, folder_id, target_queue_id, watched_queue_id, predecessor_id,
        calendar_id, settings, data, paused, author_id, in_seconds)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
    ON CONFLICT (key) DO UPDATE SET name = $2, name_key = $3, folder_id = $4, target_queue_id = $5,
        watched_queue_id = $6, predecessor_id = $7, calendar_id = $8, settings = $9, data = $10, paused = $11,
        paused_until = CASE WHEN $11 THEN s.paused_until END, problem = NULL, rests_until = NULL, in_seconds = $13
"""
_RESET_GRACE = """
    UPDATE schedule_slots SET expires_at = scheduled_for + make_interval(secs => $2)
    WHERE schedule_id = $1 AND state = 'waiting' AND trigger = 'timing' AND attempts = 0 AND NOT held
"""
_DELETE = """
    WITH gone AS (DELETE FROM schedules WHERE id = $1 RETURNING id, key, name, name_key, folder_id, history_days)
    INSERT INTO deleted_schedules SELECT * FROM gone
"""
_NOTE_CANCELLED = """
    UPDATE schedule_slots SET detail = $2
    WHERE state = 'cancelled' AND chain = ANY(ARRAY(SELECT key FROM items WHERE id = ANY($1)))
"""
# A patch that changes a timing's kind keeps these, and drops what belonged to the old kind.
_OF_EVERY_KIND = (
    "timezone", "start", "end", "calendar", "on_holiday", "allowed_windows", "forbidden_windows", "outside_window"
)  # fmt: skip


class _Overtaken(Exception):
    """Someone else changed the schedule while this edit was being checked."""


async def create_schedule(engine: Engine, caller: Caller, draft: ScheduleDraft) -> Schedule:
    home = await checked_home(engine, caller, draft, "schedules.create")
    return await show_schedule(engine, await _save(engine, caller, draft, home, None))


async def patch_schedule(engine: Engine, caller: Caller, name: str, patch: bytes) -> Schedule:
    return await edit_schedule(engine, caller, name, lambda current: _patched(current, patch))


async def edit_schedule(
    engine: Engine, caller: Caller, name: str, change: Callable[[ScheduleDraft], ScheduleDraft]
) -> Schedule:
    """Checks can be slow, so they run outside the scheduler's lock, and again if the schedule changed meanwhile."""
    while True:
        old = await open_schedule(engine, caller, name, "schedules.edit")
        draft = change(draft_of(old, await queue_of(engine, None, old)))
        stays = name_key(draft.folder.strip("/")) == name_key(old.folder)
        if not stays:
            old.require(caller, "schedules.delete")
        home = await checked_home(engine, caller, draft, "schedules.edit" if stays else "schedules.create")
        try:
            return await show_schedule(engine, await _save(engine, caller, draft, home, old))
        except _Overtaken:
            continue


def _patched(current: ScheduleDraft, patch: bytes) -> ScheduleDraft:
    members = decode(patch, dict[str, Raw])

    def part(name: str) -> dict[str, Raw]:
        text = bytes(members.get(name, NULL))
        return decode(text, dict[str, Raw]) if text.startswith(b"{") else {}

    document = decode(encode(current), dict[str, Raw])
    timing = part("timing")
    if current.timing and timing:
        kept = decode(document["timing"], dict[str, Raw])
        if timing.get("kind", kept["kind"]) != kept["kind"]:
            kept = {name: value for name, value in kept.items() if name in _OF_EVERY_KIND}
        if "in_seconds" in timing:
            kept.pop("at", None)
        document["timing"] = Raw(encode(kept))
    draft = decode(merge_patch(encode(document), patch), ScheduleDraft)
    if part("concurrency").get("limit") == NULL:  # Here null means no limit, as it does on creation.
        draft.concurrency.limit = None
    return draft


async def _save(
    engine: Engine, caller: Caller, draft: ScheduleDraft, home: Home, old: OpenSchedule | None
) -> OpenSchedule:
    key = old.key if old else uuid4()
    in_seconds = _in_seconds(draft.timing, old)
    if draft.timing and (old is None or draft.timing != old.settings.timing):
        draft = replace(draft, timing=await checked_timing(engine, draft.timing))
    settings = ScheduleSettings(**{name: getattr(draft, name) for name in ScheduleSettings.__struct_fields__})
    async with lock_schedules(engine) as (conn, now):
        if old and list(map(_as_saved, await read_schedules(conn, "s.id = $1", old.id))) != [_as_saved(old)]:
            raise _Overtaken
        predecessor_id = None
        if draft.after:
            predecessor_id = await find_predecessor(conn, draft.after.schedule, home.folder, old.id if old else None)
        try:
            await conn.execute(
                _SAVE,
                key,
                draft.name,
                name_key(draft.name),
                home.folder.id,
                home.queue.id,
                home.watched_queue_id,
                predecessor_id,
                await shared_calendar_id(conn, draft.timing),
                encode(settings).decode(),
                home.queue.cipher.seal(home.data, key.bytes, DATA),
                draft.paused,
                caller.account_id,
                in_seconds,
            )
        except asyncpg.UniqueViolationError:
            raise name_taken(draft.name, "a schedule") from None
        except asyncpg.ForeignKeyViolationError as error:
            if "predecessor_shares_the_folder" in str(error):
                raise Conflict("schedule_in_use", "Schedules in its folder run after it; change them first.") from None
            raise Conflict("queue_unlinked", "The queue has just left the folder; link it again.") from None
        (new,) = await read_schedules(conn, "s.key = $1", key)
        if old is None or old.settings.timing != new.settings.timing:
            await plan_from(conn, [new], now)
            await gates.set_windows(conn, [new], now)
        elif old.paused and not new.paused:
            await plan_resumed(conn, new, now)
        await gates.set_capacities(conn, new, old)
        if old:
            await _follow_edit(engine, conn, caller, old, new, home)
        else:
            await record_event(engine, conn, caller, new, "create", folder=new.folder, queue=new.queue)
    return new


def _in_seconds(timing: Timing | None, old: OpenSchedule | None) -> int | None:
    """It is remembered for as long as the `at` that came from it."""
    if not isinstance(timing, Once):
        return None
    if old and isinstance(old.settings.timing, Once) and old.settings.timing.at == timing.at:
        return old.in_seconds
    return timing.in_seconds


def _as_saved(schedule: OpenSchedule) -> dict[str, object]:
    placed = {"name": schedule.name, "folder": schedule.folder, "queue": schedule.queue, "paused": schedule.paused}
    return asdict(schedule.settings) | placed | {"data": schedule.sealed_data}


async def _follow_edit(
    engine: Engine, conn: Connection, caller: Caller, old: OpenSchedule, new: OpenSchedule, home: Home
) -> None:
    before, after = _as_saved(old), _as_saved(new)
    changes: dict[str, object] = {
        name: {"before": before[name], "after": value}
        for name, value in after.items()
        if value != before[name] and name != "data"
    }
    if old.data(await queue_of(engine, conn, old)) != home.data:
        changes["data"] = "changed"
    if changes.keys() & {"catch_up", "grace_seconds"}:
        await conn.execute(
            _RESET_GRACE, new.id, new.settings.grace_seconds if new.settings.catch_up == "none" else None
        )
        await conn.execute("SELECT close_when_grace_ends($1)", [new.id])
    if "after" in changes and new.settings.after is None:
        await conn.execute("DELETE FROM follow_ons WHERE schedule_id = $1", new.id)
    if changes:
        await record_event(engine, conn, caller, new, "edit", **changes)


async def delete_schedule(engine: Engine, caller: Caller, name: str) -> None:
    """Its history stays. Its waiting runs are cancelled, and those in progress go on."""
    async with lock_schedules(engine) as (conn, _):
        schedule = await open_schedule(engine, caller, name, "schedules.delete", conn)
        if follower := await conn.fetchval("SELECT min(name) FROM schedules WHERE predecessor_id = $1", schedule.id):
            raise Conflict("schedule_in_use", f"`{follower}` runs after `{schedule.name}`; change or delete it first.")
        await conn.execute(_DELETE, schedule.id)
        live = await gates.live_runs(conn, schedule)
        await conn.execute("SELECT delete_items($1)", live)
        await gates.remove_gates(conn, schedule)
        await refresh_slots(conn, live)
        await conn.execute(_NOTE_CANCELLED, live, seal_note(engine, schedule.key, "Its schedule was deleted."))
        await audit(conn, caller, "schedule.delete", schedule.name)
