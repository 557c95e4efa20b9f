"""Turns slots into runs, many schedules at a time."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import chain

from msgspec import Raw

from relevo.base.database import Connection
from relevo.base.errors import Problem
from relevo.items.drafts import ItemDraft, NewItem, prepare
from relevo.items.engine import Engine
from relevo.queues.catalog import OpenQueue, queue_by_id
from relevo.queues.definition import Priority
from relevo.schedules.admission import Line, UnstartedRun
from relevo.schedules.catalog import OpenSchedule
from relevo.schedules.gates import capacity_gates, run_gates
from relevo.schedules.slots import Slot, record_slots

CANNOT_FIRE = "cannot_fire"
REPLACE_GRACE_SECONDS = 120

_RUNNING = """
    SELECT schedule_id, item_id, stop_code FROM leases WHERE gates IS NOT NULL AND schedule_id = ANY($1)
    ORDER BY started_at, item_id
"""
_UNSTARTED = "SELECT schedule_id, slot_id, trigger, held FROM unstarted_runs WHERE schedule_id = ANY($1) ORDER BY 2"
_NOTE_REPLACED = """
    UPDATE schedule_slots SET reason = 'replaced', item_id = i.id FROM items i WHERE i.id = ANY($1) AND chain = i.key
"""


async def queue_of(engine: Engine, conn: Connection | None, schedule: OpenSchedule) -> OpenQueue:
    queue = await queue_by_id(engine, schedule.queue_id, conn)
    assert queue, "a schedule keeps its queue's link"
    return queue


def prepare_run(queue: OpenQueue, slot: Slot, data: Raw | None = None, priority: Priority | None = None) -> NewItem:
    schedule, settings = slot.schedule, slot.schedule.settings
    draft = ItemDraft(
        data=Raw(schedule.data(queue)) if data is None else data,
        reference=slot.reference,
        priority=priority or settings.priority,
        retry=settings.retry,
        timeout_seconds=settings.timeout_seconds,
    )
    return prepare(queue, draft)._replace(
        schedule_id=schedule.id,
        schedule=schedule.name,
        scheduled_for=slot.scheduled_for,
        gates=run_gates(schedule, slot.trigger == "manual"),
    )


async def start_runs(
    engine: Engine, conn: Connection, config_version: int, slots: Sequence[Slot], now: datetime
) -> list[int]:
    """Records the slots and gives their ids. Those that are let in become runs."""
    schedules = {slot.schedule.id: slot.schedule for slot in slots}
    queues = {schedule.queue_id: await queue_of(engine, conn, schedule) for schedule in schedules.values()}
    gates = list({name for schedule in schedules.values() for name in capacity_gates(schedule)})
    await conn.execute("SELECT hold_queues($1, $2), mark_held($3)", list(queues), config_version, gates)
    lines = await _read_lines(conn, list(schedules))
    await asyncio.to_thread(_admit, slots, queues, lines, now)

    admitted = [slot for slot in slots if slot.run]
    item_ids = await conn.fetchval("SELECT store_items($1, NULL)", [slot.run for slot in admitted]) or []
    for slot, item_id in zip(admitted, item_ids, strict=True):
        slot.item_id = item_id
        if item_id is None:
            slot.drop("skipped", "duplicate_reference")
    slot_ids = await record_slots(engine, conn, slots)
    # From here on the gates are locked, and results wait.
    await _make_room(conn, list(lines.values()))
    await conn.execute("SELECT enqueue($1, true), mark_held($2)", item_ids, gates)
    if graced := list({slot.schedule.id for slot in slots if slot.expires_at}):
        await conn.execute("SELECT close_when_grace_ends($1)", graced)
    return slot_ids


async def _read_lines(conn: Connection, schedule_ids: list[int]) -> Mapping[int, Line]:
    lines: defaultdict[int, Line] = defaultdict(Line)
    for schedule_id, *run in await conn.fetch(_UNSTARTED, schedule_ids):
        lines[schedule_id].waiting.append(UnstartedRun(*run))
    for schedule_id, item_id, stop_code in await conn.fetch(_RUNNING, schedule_ids):
        lines[schedule_id].running += 1
        if stop_code is None:
            lines[schedule_id].stoppable.append(item_id)
    return lines


def _admit(slots: Sequence[Slot], queues: Mapping[int, OpenQueue], lines: Mapping[int, Line], now: datetime) -> None:
    for slot in slots:
        if slot.state != "waiting":
            continue
        queue = queues[slot.schedule.queue_id]
        try:
            slot.run = slot.run or prepare_run(queue, slot)
        except Problem as problem:
            slot.drop("skipped", CANNOT_FIRE)
            # A refusal quotes the data, and this text is stored unsealed as the schedule's `problem`.
            private = f"Its queue refused the run ({problem.code}); save the schedule again to see why."
            slot.detail = private if queue.settings.encrypted else problem.detail.replace("\0", r"\0")
        else:
            lines[slot.schedule.id].admit(slot, now)


async def _make_room(conn: Connection, lines: list[Line]) -> None:
    superseded = list(chain.from_iterable(line.superseded for line in lines))
    replaced = list(chain.from_iterable(line.replaced for line in lines))
    if superseded or replaced:
        await conn.execute(
            "SELECT drop_runs($1, 'missed', 'superseded'), drop_runs($2, 'replaced', 'replaced')", superseded, replaced
        )
    if to_stop := list(chain.from_iterable(line.to_stop for line in lines)):
        await conn.execute("SELECT request_stop($1, $2) FROM lock_items($1)", to_stop, REPLACE_GRACE_SECONDS)
        await conn.execute(_NOTE_REPLACED, to_stop)
