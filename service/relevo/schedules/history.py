"""The record of every slot."""

from contextlib import suppress
from datetime import datetime

import asyncpg
from msgspec import Struct
from msgspec.structs import asdict

from relevo.access.callers import Caller, Permission
from relevo.base.database import Connection, Database
from relevo.base.errors import Forbidden, NotFound
from relevo.base.fields import MAX_ID, Id, Instant, name_key
from relevo.base.filters import Field, enum_field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.model import Item
from relevo.items.reading import get_chain
from relevo.schedules.catalog import open_schedule
from relevo.schedules.events import ScheduleEvent, to_event
from relevo.schedules.slots import REASONS, SLOT_STATES, TRIGGERS, SlotState, Trigger, open_note

FIELDS = {
    "id": Field("id", "number"),
    "schedule": Field("name_key", "text", fold=name_key),
    "state": enum_field("state", SLOT_STATES),
    "trigger": enum_field("trigger", TRIGGERS),
    "reason": Field("reason", "text"),
    "by": Field("account_key", "text", fold=name_key),
    "attempts": Field("attempts", "number"),
    "duration_seconds": Field("duration_seconds", "number"),
    **{name: Field(name, "instant") for name in ("scheduled_for", "started_at", "finished_at")},
}
_RUNS = """
    SELECT slot.*, s.name AS schedule, s.name_key, s.key, s.folder_id, s.deleted AS schedule_deleted,
        a.name AS by, a.name_key AS account_key, ARRAY(
            SELECT (e.at, e.action, (SELECT name FROM accounts WHERE id = e.account_id), e.reason, e.detail::text)
            FROM slot_events e
            WHERE (e.schedule_id, e.slot_at) = (slot.schedule_id, slot.scheduled_for) AND slot.trigger <> 'manual'
            ORDER BY e.id
        ) AS events
    FROM schedule_slots slot JOIN slot_owners s ON s.id = slot.schedule_id JOIN accounts a ON a.id = slot.account_id
"""


class Run(Struct, kw_only=True):
    """A slot, and what came of it."""

    id: int
    schedule: str
    schedule_deleted: bool
    scheduled_for: datetime
    trigger: Trigger
    by: str  # Who started it by hand, or else the schedule's author.
    state: SlotState
    reason: str | None  # A code: why it did not run, or the error's.
    detail: str | None  # The same in words, or the reason that a person gave.
    slots: int  # Above 1 when a long row of dropped slots, of which this is the first, shares the record.
    item_id: int | None  # Its latest attempt.
    attempts: int
    started_at: datetime | None
    finished_at: datetime | None
    duration_seconds: float | None  # Of its last attempt.
    events: list[ScheduleEvent]  # The pauses, resumes and moves since the slot before, with their reasons.


class RunInFull(Run, kw_only=True):
    items: list[Item]  # Its attempts, oldest first. Empty once retention has removed them.


async def list_runs(store: Store, caller: Caller, page: PageRequest, schedule: str | None = None) -> Page[Run]:
    """Newest first."""
    scope: object
    if schedule is None:
        condition, scope = "s.folder_id = ANY($1)", caller.folders_with("schedules.view")
    else:
        condition, scope = "slot.schedule_id = $1", await _owner_id(store, caller, schedule)
    return await fetch_page(
        store.db,
        page,
        FIELDS,
        f"{_RUNS} WHERE {condition}",
        scope,
        order={"scheduled_for": Instant, "id": Id},
        descending=True,
        to_entry=lambda row: to_run(store, row),
    )


async def _owner_id(store: Store, caller: Caller, name: str) -> int:
    """The schedule of that name, or else the last deleted one."""
    try:
        return (await open_schedule(store, caller, name, "schedules.view")).id
    except NotFound:
        query = "SELECT max(id) FROM deleted_schedules WHERE name_key = $1 AND folder_id = ANY($2)"
        folders = caller.folders_with("schedules.view")
        if "\0" in name or not (deleted := await store.db.fetchval(query, name_key(name), folders)):
            raise
        return int(deleted)


async def get_run(store: Store, caller: Caller, run_id: int) -> RunInFull:
    row = await open_run(store.db, caller, run_id, "schedules.view")
    items = []
    if row["item_id"]:
        with suppress(NotFound, Forbidden):  # Retention has removed them, or the caller may not read items.
            items = await get_chain(store, caller, row["item_id"])
    return RunInFull(**asdict(to_run(store, row)), items=items)


async def open_run(
    source: Database | Connection, caller: Caller, run_id: int, permission: Permission
) -> asyncpg.Record:
    row = await source.fetchrow(f"{_RUNS} WHERE slot.id = $1", run_id) if 0 < run_id <= MAX_ID else None
    if row is None or not caller.sees([row["folder_id"]]):
        raise NotFound("run_not_found", f"There is no run {run_id} in your folders.")
    caller.require(permission, [row["folder_id"]], f"schedule `{row['schedule']}`")
    return row


def to_run(store: Store, row: asyncpg.Record) -> Run:
    stock_words = None if row["state"] == "failed" else REASONS.get(row["reason"])
    detail = open_note(store, row["key"], row["detail"]) or stock_words
    events = [to_event(store, row["key"], event) for event in row["events"]]
    as_stored = {name: row[name] for name in Run.__struct_fields__ if name not in ("detail", "events")}
    return Run(**as_stored, detail=detail, events=events)
