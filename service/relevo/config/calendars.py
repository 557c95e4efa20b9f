"""The `calendars` section."""

from functools import partial

from relevo.access.callers import Caller
from relevo.base.paging import every
from relevo.config.kind import Kind
from relevo.items.engine import Engine
from relevo.schedules.calendars import NamedCalendar, create_calendar, edit_calendar, list_calendars


async def _export(engine: Engine, caller: Caller) -> list[NamedCalendar]:
    return await every(partial(list_calendars, engine, caller))


async def _save(engine: Engine, caller: Caller, wanted: NamedCalendar, current: NamedCalendar | None) -> None:
    if current:
        await edit_calendar(engine, caller, current.name, lambda _: wanted)
    else:
        await create_calendar(engine, caller, wanted)


KIND = Kind(section="calendars", order=40, entry=NamedCalendar, export=_export, save=_save)
