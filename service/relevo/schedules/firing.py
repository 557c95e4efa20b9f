"""Fires the schedules that are due. A slot is recorded and its schedule advanced in one transaction, so that it
fires exactly once however many servers look and whichever of them dies."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

from relevo.base.database import Connection
from relevo.base.logs import log_failure
from relevo.items.engine import Engine
from relevo.schedules.admission import catch_up
from relevo.schedules.catalog import OpenSchedule, read_schedules
from relevo.schedules.gates import REST
from relevo.schedules.locking import lock_schedules
from relevo.schedules.runs import CANNOT_FIRE, start_runs
from relevo.schedules.slots import LONGEST_LISTED_ROW, Slot, Trigger

# One step's size. What is left over is due in the next.
SCHEDULES = 200
SLOTS = SCHEDULES * (LONGEST_LISTED_ROW + 50)
BYTES = 16 * 1024 * 1024

_DUE = """
    WITH backlog AS (SELECT * FROM backlog_needs() LIMIT $2), due AS (
        (SELECT id FROM schedules WHERE wake_at <= $1 ORDER BY wake_at LIMIT $2)
        UNION (SELECT schedule_id FROM follow_ons WHERE due_at <= $1 ORDER BY due_at LIMIT $2)
        UNION SELECT schedule_id FROM backlog
    )
    SELECT id, coalesce((SELECT runs FROM backlog WHERE schedule_id = id), 0) FROM (
        SELECT id, sum(octet_length(data)) OVER (ORDER BY wake_at, id) AS bytes
        FROM schedules WHERE id = ANY(ARRAY(TABLE due))
    ) AS weighed WHERE bytes <= $3
"""
# Normally none: only a clock that was set back, or a moved run, leads to a slot that has already fired.
_FIRED = """
    SELECT s.id, fired.scheduled_for FROM schedules s, LATERAL (
        SELECT scheduled_for FROM schedule_slots
        WHERE schedule_id = s.id AND scheduled_for >= least(s.next_at, s.moved_from) AND number = 0 OFFSET 0
    ) AS fired
    WHERE s.id = ANY($1)
"""
_TAKE_FOLLOW_ONS = """
    DELETE FROM follow_ons WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM follow_ons WHERE schedule_id = ANY($1) AND due_at <= $2 ORDER BY due_at LIMIT $3
    )) RETURNING schedule_id, due_at
"""
_ADVANCE = """
    WITH step AS (
        SELECT * FROM unnest($1::int[], $2::timestamptz[], $3::int[], $4::boolean[], $5::timestamptz[], $6::text[],
            $7::boolean[]) AS step (id, next_at, last_number, resumed, rests_until, problem, tried)
    ), told AS (
        INSERT INTO schedule_events (schedule_id, action, detail) SELECT id, 'resume', '{}' FROM step WHERE resumed
    )
    UPDATE schedules s SET next_at = step.next_at, last_number = step.last_number, rests_until = step.rests_until,
        moved_from = CASE WHEN s.next_at = step.next_at THEN s.moved_from END,
        paused = s.paused AND NOT resumed, paused_until = CASE WHEN NOT resumed THEN s.paused_until END,
        problem = CASE WHEN tried THEN step.problem ELSE s.problem END
    FROM step WHERE s.id = ANY($1) AND s.id = step.id
"""
_ATTACH_EVENTS = """
    UPDATE slot_events SET slot_at = ($2::timestamptz[])[array_position($1, schedule_id)]
    WHERE schedule_id = ANY($1::int[]) AND slot_at IS NULL
"""


@dataclass
class _Step:
    """What one schedule does in this transaction."""

    schedule: OpenSchedule
    most: int  # Slots.
    next_at: datetime | None
    last_number: int
    resumed: bool
    rests: bool = False
    slots: list[Slot] = field(default_factory=list)

    def add_timed(self, fired: set[datetime], now: datetime) -> None:
        due: list[Slot] = []
        try:
            coming = (instant.astimezone(UTC) for instant in self.schedule.coming_slots())
            following = next(coming, None)
            if self.schedule.moved_from and following and following <= now:
                # Its own slot may lie ahead. With a record it cannot fire as well, if the timing is planned afresh.
                passed = [instant for instant in self.schedule.passed_by_move(following) if instant not in fired]
                self.slots += [Slot(self.schedule, at, "timing", state="skipped", reason="moved") for at in passed]
            while following and following <= now and len(due) < self.most:
                if following not in fired:
                    due.append(Slot(self.schedule, following, "timing"))
                following = next(coming, None)
        except Exception as error:  # Such as a time zone that an upgrade removed.
            log_failure("timing cannot be worked out", error, schedule_id=self.schedule.id)
            self.rests = True
            if self.next_at and self.next_at not in fired:
                detail = "Its timing cannot be worked out; save the timing again to see why."
                self.slots.append(Slot(self.schedule, self.next_at, "timing", 0, None, "skipped", CANNOT_FIRE, detail))
            return
        self.next_at = following
        for slot in due:
            if self.schedule.paused_at(slot.scheduled_for):
                slot.drop("skipped", "paused")
        free = [slot for slot in due if slot.reason is None]
        catch_up(self.schedule.settings, free, following is not None and following <= now, now)
        self.slots += due

    def add(self, trigger: Trigger, at: datetime) -> None:
        self.last_number += 1
        self.slots.append(Slot(self.schedule, at, trigger, self.last_number))
        if self.schedule.paused and not self.resumed:
            self.slots[-1].drop("skipped", "paused")


async def fire_due(engine: Engine, at: datetime | None = None) -> None:
    """One step. `at` stands in for the database's clock."""
    config_version = await engine.cache.refresh()
    async with lock_schedules(engine) as (conn, now):
        now = at or now
        backlog_runs: dict[int, int] = {row[0]: row[1] for row in await conn.fetch(_DUE, now, SCHEDULES, BYTES)}
        if not backlog_runs:
            return
        schedules = await read_schedules(conn, "s.id = ANY($1)", list(backlog_runs))
        steps = {schedule.id: _begin(schedule, len(schedules), now) for schedule in schedules}
        await _add_timed(conn, steps, now)
        if followers := [step for step in steps.values() if step.schedule.settings.after]:
            most = min(step.most for step in followers)
            taken = await conn.fetch(_TAKE_FOLLOW_ONS, [step.schedule.id for step in followers], now, most)
            for schedule_id, due_at in sorted(map(tuple, taken)):
                steps[schedule_id].add("after", due_at)
        for step in steps.values():
            for _ in range(min(backlog_runs[step.schedule.id], step.most)):
                step.add("backlog", now)
        if slots := [slot for step in steps.values() for slot in step.slots]:
            await start_runs(engine, conn, config_version, slots, now)
        await conn.execute(_ADVANCE, *zip(*(_advanced(step, now) for step in steps.values()), strict=True))
        firsts = {slot.schedule.id: slot.scheduled_for for slot in reversed(slots) if slot.reason != "moved"}
        await conn.execute(_ATTACH_EVENTS, list(firsts), list(firsts.values()))


def _begin(schedule: OpenSchedule, among: int, now: datetime) -> _Step:
    most = SLOTS // among
    if not (schedule.settings.timing and schedule.settings.catch_up == "latest"):  # That makes one run at most.
        most = max(1, min(most, BYTES // among // len(schedule.sealed_data)))
    resumed = schedule.paused_until is not None and schedule.paused_until <= now
    return _Step(schedule, most, schedule.next_at, schedule.last_number, resumed)


async def _add_timed(conn: Connection, steps: dict[int, _Step], now: datetime) -> None:
    fired = defaultdict(set)
    for schedule_id, instant in await conn.fetch(_FIRED, list(steps)):
        fired[schedule_id].add(instant)

    def work_out() -> None:
        for schedule_id, step in steps.items():
            step.add_timed(fired[schedule_id], now)

    await asyncio.to_thread(work_out)


def _advanced(step: _Step, now: datetime) -> tuple[object, ...]:
    last = step.slots[-1] if step.slots else None
    problem = last.detail if last and last.reason == CANNOT_FIRE else None
    # A backlog that got no run would ask again at once.
    rests = step.rests or (last is not None and last.trigger == "backlog" and last.run is None)
    rests_until = now + REST if rests else None
    return step.schedule.id, step.next_at, step.last_number, step.resumed, rests_until, problem, last is not None
