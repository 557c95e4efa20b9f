"""The `schedules` section."""

from functools import partial

from msgspec.structs import replace

from relevo.access.callers import Caller
from relevo.base.documents import encode
from relevo.base.fields import name_key
from relevo.base.paging import every
from relevo.config.kind import Kind, entry_of
from relevo.items.engine import Engine
from relevo.schedules.catalog import open_schedule
from relevo.schedules.definition import ScheduleDraft
from relevo.schedules.listing import list_schedules
from relevo.schedules.manage import create_schedule, edit_schedule
from relevo.schedules.timing import Once


async def _export(engine: Engine, caller: Caller) -> list[ScheduleDraft]:
    return [entry_of(ScheduleDraft, schedule) for schedule in await every(partial(list_schedules, engine, caller))]


async def _save(engine: Engine, caller: Caller, wanted: ScheduleDraft, current: ScheduleDraft | None) -> None:
    if current is None:
        await create_schedule(engine, caller, wanted)
        return
    if isinstance(wanted.timing, Once) and isinstance(current.timing, Once) and wanted.timing.at is None:
        # The same `in_seconds` again means the moment that it meant the first time.
        saved = await open_schedule(engine, caller, current.name, "schedules.view")
        if saved.in_seconds is not None and saved.in_seconds == wanted.timing.in_seconds:
            wanted = replace(wanted, timing=replace(wanted.timing, at=current.timing.at, in_seconds=None))
    if encode(wanted) != encode(current):
        # Pausing takes no turn with other changes, so one may have come since `current` was read.
        await edit_schedule(
            engine,
            caller,
            current.name,
            lambda latest: replace(wanted, paused=latest.paused) if wanted.paused == current.paused else wanted,
        )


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
