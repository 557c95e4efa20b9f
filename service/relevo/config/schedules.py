"""The `schedules` section."""

from functools import partial

from relevo.access.callers import Caller
from relevo.base.fields import name_key
from relevo.config.kind import Kind, entry_of, every
from relevo.items.engine import Engine
from relevo.schedules.definition import ScheduleDraft
from relevo.schedules.listing import list_schedules
from relevo.schedules.manage import create_schedule, edit_schedule


async def _export(engine: Engine, caller: Caller) -> list[ScheduleDraft]:
    return [entry_of(ScheduleDraft, schedule) for schedule in await every(partial(list_schedules, engine, caller))]


async def _save(engine: Engine, caller: Caller, wanted: ScheduleDraft, current: ScheduleDraft | None) -> None:
    if current:
        await edit_schedule(engine, caller, current.name, lambda _: wanted)
    else:
        await create_schedule(engine, caller, wanted)


def _predecessors_first(schedules: list[ScheduleDraft]) -> list[ScheduleDraft]:
    """A cycle comes out in some order, and saving refuses it."""
    left = {name_key(schedule.name): schedule for schedule in schedules}
    arranged: list[ScheduleDraft] = []
    for first in schedules:
        line, key = [], name_key(first.name)
        while schedule := left.pop(key, None):
            line.append(schedule)
            key = name_key(schedule.after.schedule) if schedule.after else ""
        arranged += reversed(line)
    return arranged


KIND = Kind(section="schedules", order=50, entry=ScheduleDraft, export=_export, save=_save, arrange=_predecessors_first)
