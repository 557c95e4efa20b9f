"""Schedules as callers see them."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from itertools import islice

import asyncpg
from msgspec import Raw
from msgspec.structs import asdict

from relevo.access.callers import Caller
from relevo.base.errors import Problem
from relevo.base.fields import name_key
from relevo.base.filters import Field, enum_field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.queues.catalog import OpenQueue, queue_by_id
from relevo.schedules.catalog import SELECT_SCHEDULES, OpenSchedule, open_schedule, schedule_not_found, to_open_schedule
from relevo.schedules.definition import Schedule, ScheduleDraft, ScheduleSettings
from relevo.schedules.slots import SLOT_STATES
from relevo.schedules.timing import describe

FIELDS = {
    "name": Field("name_key", "text", fold=name_key),
    "folder": Field("folder", "text"),
    "queue": Field("queue", "text"),
    "calendar": Field("calendar", "text"),
    "author": Field("author", "text"),
    "paused": Field("paused", "boolean"),
    "next_run_at": Field("next_run_at", "instant"),
    "problem": Field("problem", "text"),
    "waiting": Field("waiting", "number"),
    "running": Field("running", "number"),
    "last_state": enum_field("last_state", SLOT_STATES),
}
_SHOWN = f"""
    SELECT s.*, (SELECT name FROM accounts WHERE id = s.author_id) AS author,
        CASE WHEN NOT s.paused THEN coalesce(s.next_at, (SELECT min(due_at) FROM follow_ons WHERE schedule_id = s.id))
        END AS next_run_at,
        (SELECT count(*) FROM schedule_slots WHERE schedule_id = s.id AND state = 'waiting') AS waiting,
        (SELECT count(*) FROM schedule_slots WHERE schedule_id = s.id AND state = 'running') AS running,
        last.state AS last_state, last.scheduled_for AS last_scheduled_for
    FROM ({SELECT_SCHEDULES}) AS s LEFT JOIN LATERAL (
        SELECT state, scheduled_for FROM schedule_slots
        WHERE schedule_id = s.id AND state NOT IN ('waiting', 'running') AND reason IS DISTINCT FROM 'moved'
        ORDER BY scheduled_for DESC, number DESC LIMIT 1
    ) AS last ON true
"""


async def get_schedule(store: Store, caller: Caller, name: str) -> Schedule:
    return await show_schedule(store, await open_schedule(store, caller, name, "schedules.view"))


async def show_schedule(store: Store, schedule: OpenSchedule) -> Schedule:
    shown = await _show(store, await store.db.fetch(f"{_SHOWN} WHERE s.id = $1", schedule.id))
    if not shown:
        raise schedule_not_found(schedule.name)
    return shown[0]


async def list_schedules(store: Store, caller: Caller, page: PageRequest) -> Page[Schedule]:
    """By name."""
    rows = await schedule_rows(store, caller, page)
    return Page(await _show(store, rows.items), rows.next_cursor)


async def schedule_rows(
    store: Store, caller: Caller, page: PageRequest, names: Sequence[str] | None = None
) -> Page[asyncpg.Record]:
    return await fetch_page(
        store.db,
        page,
        FIELDS,
        f"{_SHOWN} WHERE s.folder_id = ANY($1) AND ($2::text[] IS NULL OR s.name_key = ANY($2))",
        caller.folders_with("schedules.view"),
        None if names is None else [name_key(name) for name in names],
        order={"name_key": str},
        to_entry=lambda row: row,
    )


def draft_of(schedule: OpenSchedule, queue: OpenQueue) -> ScheduleDraft:
    return ScheduleDraft(
        **asdict(schedule.settings),
        name=schedule.name,
        folder=schedule.folder,
        queue=schedule.queue,
        data=Raw(schedule.data(queue)),
        paused=schedule.paused,
    )


async def _show(store: Store, rows: Sequence[asyncpg.Record]) -> list[Schedule]:
    queues = {queue_id: await queue_by_id(store, queue_id) for queue_id in {row["target_queue_id"] for row in rows}}
    return await asyncio.to_thread(
        lambda: [_to_schedule(row, queue) for row in rows if (queue := queues[row["target_queue_id"]])]
    )


def _to_schedule(row: asyncpg.Record, queue: OpenQueue) -> Schedule:
    schedule = to_open_schedule(row)
    return Schedule(
        **asdict(draft_of(schedule, queue)),
        id=schedule.id,
        rule=rule_in_words(schedule.settings),
        next_run_at=min(runs_to_come(schedule, 1), default=None) if schedule.paused_until else row["next_run_at"],
        paused_until=schedule.paused_until,
        **{
            name: row[name]
            for name in ("problem", "waiting", "running", "last_state", "last_scheduled_for", "author", "created_at")
        },
    )


def rule_in_words(settings: ScheduleSettings) -> str:
    if after := settings.after:
        when = f"{after.delay_seconds:,} s after" if after.delay_seconds else "After"
        return f"{when} each successful run of {after.schedule}."
    if backlog := settings.backlog:
        more = f", and one more for every {backlog.items_per_run:,} beyond, up to {backlog.max_runs:,} runs"
        return f"When {backlog.queue} has {backlog.threshold:,} ready{more if backlog.max_runs > 1 else ''}."
    assert settings.timing
    try:
        return describe(settings.timing)
    except Problem as problem:
        return problem.detail


def runs_to_come(schedule: OpenSchedule, count: int) -> list[datetime]:
    """A timing that no longer works, say because an upgrade removed its zone, has none. It must not break a list."""
    try:
        return list(islice(schedule.coming_runs(), count))
    except Problem:
        return []
