"""Named calendars. The whole service shares them, and a change reaches every schedule that names one."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from typing import Annotated

import asyncpg
from msgspec import Meta
from msgspec.structs import asdict, replace

from relevo.access.audit import audit
from relevo.access.callers import Caller, Permission
from relevo.base.database import Connection, Database
from relevo.base.documents import decode, encode, patched
from relevo.base.errors import Conflict, NotFound, invalid_field, name_taken
from relevo.base.fields import Name, check_name, check_text, name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.engine import Engine
from relevo.schedules.catalog import read_schedules
from relevo.schedules.locking import lock_schedules
from relevo.schedules.planning import plan_from
from relevo.schedules.timing import (
    Calendar,
    Calendars,
    CalendarYear,
    Timing,
    calendar_year,
    check_calendar,
    check_timing,
)

_FIELDS = {"name": Field("name_key", "text", fold=name_key), "description": Field("description", "text")}


class NamedCalendar(Calendar, kw_only=True):
    name: Name
    description: Annotated[str, Meta(max_length=2_000)] = ""

    def days(self) -> Calendar:
        return Calendar(**{name: getattr(self, name) for name in Calendar.__struct_fields__})


def require_somewhere(caller: Caller, permission: Permission) -> None:
    caller.require(permission, caller.permissions, "any folder")


async def create_calendar(engine: Engine, caller: Caller, calendar: NamedCalendar) -> NamedCalendar:
    require_somewhere(caller, "schedules.create")
    await _check(calendar)
    async with engine.db.transaction() as conn:
        await _write(conn, "INSERT INTO calendars VALUES (DEFAULT, $1, $2, $3, $4)", calendar)
        await audit(conn, caller, "calendar.create", calendar.name)
    return calendar


async def get_calendar(store: Store, caller: Caller, name: str) -> NamedCalendar:
    return _to_calendar(await _open(store.db, caller, name, "schedules.view"))


async def list_calendars(store: Store, caller: Caller, page: PageRequest) -> Page[NamedCalendar]:
    query, allowed = "SELECT * FROM calendars WHERE $1", bool(caller.folders_with("schedules.view"))
    return await fetch_page(store.db, page, _FIELDS, query, allowed, order={"name_key": str}, to_entry=_to_calendar)


async def get_calendar_year(store: Store, caller: Caller, name: str, year: int) -> CalendarYear:
    return await asyncio.to_thread(calendar_year, (await get_calendar(store, caller, name)).days(), year)


async def patch_calendar(engine: Engine, caller: Caller, name: str, patch: bytes) -> NamedCalendar:
    return await edit_calendar(engine, caller, name, lambda current: patched(current, patch))


async def edit_calendar(
    engine: Engine, caller: Caller, name: str, change: Callable[[NamedCalendar], NamedCalendar]
) -> NamedCalendar:
    """It moves the runs of the schedules that use it, so the caller must be able to edit them all."""
    async with lock_schedules(engine) as (conn, now):
        row = await _open(conn, caller, name, "schedules.edit")
        users = await conn.fetch("SELECT DISTINCT folder_id FROM schedules WHERE calendar_id = $1", row["id"])
        for user in users:
            caller.require("schedules.edit", [user["folder_id"]], "a folder whose schedules use this calendar")
        old = _to_calendar(row)
        new = change(old)
        await _check(new)
        update = "UPDATE calendars SET name = $1, name_key = $2, description = $3, definition = $4 WHERE id = $5"
        await _write(conn, update, new, row["id"])
        if new.days() != old.days():
            # A run that a person has moved stays where they put it.
            unmoved = await read_schedules(conn, "s.calendar_id = $1 AND s.moved_from IS NULL", row["id"])
            await plan_from(conn, unmoved, now)
        if new != old:
            await audit(conn, caller, "calendar.edit", old.name, before=old, after=new)
    return new


async def delete_calendar(engine: Engine, caller: Caller, name: str) -> None:
    async with lock_schedules(engine) as (conn, _):
        row = await _open(conn, caller, name, "schedules.delete")
        try:
            await conn.execute("DELETE FROM calendars WHERE id = $1", row["id"])
        except asyncpg.ForeignKeyViolationError:
            raise Conflict("calendar_in_use", f"Schedules use `{row['name']}`; give them another first.") from None
        await audit(conn, caller, "calendar.delete", row["name"])


async def calendars_for(db: Database, timing: Timing) -> tuple[Timing, Calendars]:
    """The timing with its shared calendar's name as that is spelt, and the calendar."""
    if isinstance(timing.calendar, str) and (row := await _find(db, timing.calendar)):
        return replace(timing, calendar=row["name"]), {row["name"]: decode(row["definition"], Calendar)}
    return timing, {}


async def checked_timing(store: Store, timing: Timing) -> Timing:
    timing, calendars = await calendars_for(store.db, timing)
    now: datetime = await store.db.fetchval("SELECT clock_timestamp()")
    return await asyncio.to_thread(check_timing, timing, now, calendars)


async def shared_calendar_id(conn: Connection, timing: Timing | None) -> int | None:
    if timing is None or not isinstance(timing.calendar, str):
        return None
    if row := await _find(conn, timing.calendar):
        return int(row["id"])
    raise invalid_field("timing.calendar", "names a calendar that has just been deleted or renamed.")


async def _find(source: Database | Connection, name: str) -> asyncpg.Record | None:
    return (
        None if "\0" in name else await source.fetchrow("SELECT * FROM calendars WHERE name_key = $1", name_key(name))
    )


async def _open(source: Database | Connection, caller: Caller, name: str, permission: Permission) -> asyncpg.Record:
    require_somewhere(caller, permission)
    if row := await _find(source, name):
        return row
    raise NotFound("calendar_not_found", f"There is no calendar `{name[:100]}`.")


def _to_calendar(row: asyncpg.Record) -> NamedCalendar:
    return NamedCalendar(
        **asdict(decode(row["definition"], Calendar)), name=row["name"], description=row["description"]
    )


async def _check(calendar: NamedCalendar) -> None:
    check_name(calendar.name)
    check_text(calendar.description, "description")
    await asyncio.to_thread(check_calendar, calendar.days())


async def _write(conn: Connection, statement: str, calendar: NamedCalendar, *more: object) -> None:
    definition = encode(calendar.days()).decode()
    try:
        await conn.execute(statement, calendar.name, name_key(calendar.name), calendar.description, definition, *more)
    except asyncpg.UniqueViolationError:
        raise name_taken(calendar.name, "a calendar") from None
