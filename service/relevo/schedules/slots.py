"""A slot is one moment at which a schedule falls due. Each leaves a record, whether or not it becomes a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Literal, get_args
from uuid import UUID

from relevo.base.database import Connection
from relevo.base.store import Store
from relevo.items.drafts import NewItem
from relevo.schedules.catalog import OpenSchedule

Trigger = Literal["timing", "after", "backlog", "manual"]
SlotState = Literal[
    "waiting", "running", "successful", "failed", "stopped", "cancelled", "skipped", "missed", "replaced"
]  # fmt: skip
TRIGGERS: tuple[Trigger, ...] = get_args(Trigger)
SLOT_STATES: tuple[SlotState, ...] = get_args(SlotState)

LONGEST_LISTED_ROW = 200
REASONS = {
    "superseded": "A later slot fell due before this one was started.",
    "too_late": "It was not started within `grace_seconds`.",
    "busy": "The schedule was at its limit of runs in progress.",
    "waiting_line_full": "The schedule already had `max_waiting` runs waiting.",
    "replaced": "A later slot took its place.",
    "item_removed": "Its item was removed for good before it had finished.",
    "paused": "The schedule was paused.",
    "moved": "A person moved the next run away from this time, or past it.",
    "duplicate_reference": "Another item of the queue has this run's reference.",
}
_NOTE = b"schedule note"

_INSERT = """
    INSERT INTO schedule_slots (schedule_id, scheduled_for, number, trigger, account_id, state, reason, detail, slots,
        chain, item_id, expires_at)
    SELECT * FROM unnest($1::int[], $2::timestamptz[], $3::int[], $4::slot_trigger[], $5::int[], $6::slot_state[],
        $7::text[], $8::bytea[], $9::int[], $10::uuid[], $11::bigint[], $12::timestamptz[])
    RETURNING id
"""


@dataclass(slots=True, eq=False)
class Slot:
    """One that is falling due."""

    schedule: OpenSchedule
    scheduled_for: datetime
    trigger: Trigger
    number: int = 0
    account_id: int | None = None
    state: SlotState = "waiting"
    reason: str | None = None
    detail: str | None = None
    expires_at: datetime | None = None
    run: NewItem | None = None
    item_id: int | None = None

    @property
    def reference(self) -> str:
        return f"{self.schedule.name}@{self.scheduled_for:%Y-%m-%dT%H:%M:%SZ}" + f"#{self.number}" * bool(self.number)

    def drop(self, state: SlotState, reason: str) -> None:
        self.state, self.reason, self.run, self.expires_at = state, reason, None, None


def seal_note(store: Store, schedule_key: UUID, text: str | None) -> bytes | None:
    """Sealed whatever the queue, since a schedule's history outlives a change of queue."""
    return store.cipher.seal(text.encode(), schedule_key.bytes, _NOTE) if text else None


def open_note(store: Store, schedule_key: UUID, sealed: bytes | None) -> str | None:
    return store.cipher.open(sealed, schedule_key.bytes, _NOTE).decode() if sealed else None


async def record_slots(store: Store, conn: Connection, slots: Sequence[Slot]) -> list[int]:
    records: list[tuple[Slot, int]] = []
    for (_, reason), alike in groupby(slots, lambda slot: (slot.schedule.id, slot.reason)):
        row = list(alike)
        records += [(row[0], len(row))] if reason and len(row) > LONGEST_LISTED_ROW else [(slot, 1) for slot in row]
    values = [
        (
            slot.schedule.id,
            slot.scheduled_for,
            slot.number,
            slot.trigger,
            slot.account_id or slot.schedule.author_id,
            slot.state,
            slot.reason,
            seal_note(store, slot.schedule.key, slot.detail),
            count,
            slot.run.key if slot.run else None,
            slot.item_id,
            slot.expires_at,
        )
        for slot, count in records
    ]
    return [row["id"] for row in await conn.fetch(_INSERT, *zip(*values, strict=True))] if values else []
