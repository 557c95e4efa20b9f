"""What people did to a schedule, and the reasons that they gave."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from msgspec import Raw, Struct

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.base.database import Connection
from relevo.base.documents import encode
from relevo.base.fields import Id
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.schedules.catalog import OpenSchedule, open_schedule
from relevo.schedules.slots import open_note, seal_note

_FIELDS = {"at": Field("at", "instant"), "action": Field("action", "text"), "by": Field("by", "text")}
_EVENTS = """
    SELECT e.at, e.action, a.name AS by, e.reason, e.detail, e.id
    FROM schedule_events e LEFT JOIN accounts a ON a.id = e.account_id WHERE schedule_id = $1
"""


class ScheduleEvent(Struct):
    at: datetime
    action: str  # create, edit, pause, resume, move, run, cancel or stop.
    by: str | None  # None when a pause ran out.
    reason: str | None
    detail: Raw


async def record_event(
    store: Store,
    conn: Connection,
    caller: Caller,
    schedule: OpenSchedule,
    action: str,
    reason: str | None = None,
    /,
    **detail: object,
) -> None:
    await conn.execute(
        "INSERT INTO schedule_events (schedule_id, account_id, action, reason, detail) VALUES ($1, $2, $3, $4, $5)",
        schedule.id,
        caller.account_id,
        action,
        seal_note(store, schedule.key, reason),
        encode(detail).decode(),
    )
    await audit(conn, caller, f"schedule.{action}", schedule.name, **detail)


async def list_events(store: Store, caller: Caller, name: str, page: PageRequest) -> Page[ScheduleEvent]:
    """Newest first."""
    schedule = await open_schedule(store, caller, name, "schedules.view")
    return await fetch_page(
        store.db,
        page,
        _FIELDS,
        _EVENTS,
        schedule.id,
        order={"id": Id},
        descending=True,
        to_entry=lambda row: to_event(store, schedule.key, tuple(row)),
    )


def to_event(store: Store, schedule_key: UUID, values: Sequence[Any]) -> ScheduleEvent:
    at, action, by, reason, detail, *_ = values
    return ScheduleEvent(at, action, by, open_note(store, schedule_key, reason), Raw(detail))
