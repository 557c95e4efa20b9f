"""Finds schedules and shared calendars, ready to work with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain, islice, takewhile
from uuid import UUID

import asyncpg
import msgspec

from relevo.access.callers import Caller, Permission
from relevo.base.database import Connection, Database
from relevo.base.errors import NotFound
from relevo.base.fields import name_key
from relevo.base.store import Store
from relevo.queues.catalog import OpenQueue
from relevo.schedules.definition import ScheduleSettings
from relevo.schedules.timing import Calendar, runs_after

DATA = b"schedule data"
INSTANT = timedelta(microseconds=1)
MOST_PASSED = 10_000

# Append a WHERE clause over `s`.
SELECT_SCHEDULES = """
    SELECT s.*, f.path AS folder, q.name AS queue, c.name AS calendar, c.definition AS calendar_definition,
        (SELECT name FROM queues WHERE id = s.watched_queue_id) AS watched_queue,
        (SELECT name FROM schedules WHERE id = s.predecessor_id) AS predecessor
    FROM schedules s JOIN folders f ON f.id = s.folder_id JOIN queues q ON q.id = s.target_queue_id
        LEFT JOIN calendars c ON c.id = s.calendar_id
"""

_settings = msgspec.json.Decoder(ScheduleSettings)


@dataclass(frozen=True, slots=True)
class OpenSchedule:
    id: int
    key: UUID
    name: str
    folder_id: int
    folder: str
    queue_id: int
    queue: str
    settings: ScheduleSettings
    calendars: Mapping[str, Calendar]  # The shared one that its timing names, if any.
    sealed_data: bytes
    author_id: int
    paused: bool
    paused_until: datetime | None
    next_at: datetime | None
    moved_from: datetime | None
    window_at: datetime | None
    last_number: int
    in_seconds: int | None  # What its timing's `at` was worked out from, if anything.

    def require(self, caller: Caller, permission: Permission) -> None:
        caller.require(permission, [self.folder_id], f"schedule `{self.name}`")

    def data(self, queue: OpenQueue) -> bytes:
        return queue.cipher.open(self.sealed_data, self.key.bytes, DATA)

    def timed_after(self, instant: datetime) -> Iterator[datetime]:
        """What its timing alone gives."""
        return runs_after(self.settings.timing, instant, self.calendars) if self.settings.timing else iter(())

    def passed_by_move(self, to: datetime) -> list[datetime]:
        """The timed slots that give way if the next run is at `to`: its own, and the first MOST_PASSED after that."""
        own = self.moved_from or self.next_at
        assert own
        passed = islice(takewhile(lambda instant: instant < to, self.timed_after(own)), MOST_PASSED)
        return [own, *passed] if own != to else []

    def paused_at(self, instant: datetime) -> bool:
        return self.paused and (self.paused_until is None or instant < self.paused_until)

    def coming_runs(self) -> Iterator[datetime]:
        """The coming slots that no pause will skip."""
        if self.paused_until:
            return self.coming_slots(self.paused_until - INSTANT)
        return iter(()) if self.paused else self.coming_slots()

    def coming_slots(self, after: datetime | None = None) -> Iterator[datetime]:
        """The timed slots that have yet to fire, allowing for a moved run."""
        if self.next_at is None:
            return iter(())
        rest_after = max(self.next_at, self.moved_from or self.next_at)
        if after and after >= self.next_at:
            return self.timed_after(max(after, rest_after))
        return chain([self.next_at], self.timed_after(rest_after))


def to_open_schedule(row: asyncpg.Record) -> OpenSchedule:
    """`row` is from SELECT_SCHEDULES."""
    settings = _settings.decode(row["settings"])
    calendars = {}
    if settings.after:
        settings.after.schedule = row["predecessor"]
    if settings.backlog:
        settings.backlog.queue = row["watched_queue"]
    if settings.timing and row["calendar"]:
        settings.timing = msgspec.structs.replace(settings.timing, calendar=row["calendar"])
        calendars[row["calendar"]] = msgspec.json.decode(row["calendar_definition"], type=Calendar)
    return OpenSchedule(
        id=row["id"],
        key=row["key"],
        name=row["name"],
        folder_id=row["folder_id"],
        folder=row["folder"],
        queue_id=row["target_queue_id"],
        queue=row["queue"],
        settings=settings,
        calendars=calendars,
        sealed_data=row["data"],
        author_id=row["author_id"],
        paused=row["paused"],
        paused_until=row["paused_until"],
        next_at=row["next_at"],
        moved_from=row["moved_from"],
        window_at=row["window_at"],
        last_number=row["last_number"],
        in_seconds=row["in_seconds"],
    )


async def read_schedules(source: Database | Connection, condition: str, *values: object) -> list[OpenSchedule]:
    """With no permission check. `condition` is SQL over `s`, the table."""
    return [to_open_schedule(row) for row in await source.fetch(f"{SELECT_SCHEDULES} WHERE {condition}", *values)]


def schedule_not_found(name: str) -> NotFound:
    return NotFound("schedule_not_found", f"There is no schedule `{name[:100]}` in your folders.")


async def open_schedule(
    store: Store, caller: Caller, name: str, permission: Permission, conn: Connection | None = None
) -> OpenSchedule:
    key = name_key(name)
    found = [] if "\0" in key else await read_schedules(conn or store.db, "s.name_key = $1", key)
    if not found or not caller.sees([found[0].folder_id]):
        raise schedule_not_found(name)
    found[0].require(caller, permission)
    return found[0]


async def visible_schedules(store: Store, caller: Caller, permission: Permission) -> list[OpenSchedule]:
    """By name."""
    return await read_schedules(store.db, "s.folder_id = ANY($1) ORDER BY s.name_key", caller.folders_with(permission))
