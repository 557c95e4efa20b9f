"""The frame of every action by a person on items: lock them, check each, and give a verdict per item."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar
from uuid import UUID

from relevo.access.audit import audit
from relevo.access.callers import Caller, Permission
from relevo.base.database import Connection
from relevo.base.errors import Conflict, Problem
from relevo.base.fields import MAX_ID
from relevo.items.engine import Engine
from relevo.items.events import record_events
from relevo.items.model import Status
from relevo.items.reading import item_not_found
from relevo.queues.catalog import OpenQueue, queue_by_id

T = TypeVar("T")
AUDITED_IDS = 100


@dataclass(frozen=True, slots=True)
class LockedItem:
    queue: OpenQueue
    id: int
    key: UUID
    status: Status
    outcome_unknown: bool
    resolution: str | None

    def require_status(self, action: str, *allowed: Status) -> None:
        if self.status not in allowed:
            raise Conflict(
                "wrong_status", f"Item {self.id} is {self.status}; it can be {action} only if {' or '.join(allowed)}."
            )


class Matched(list[int]):
    """Ids that a filter chose. It is asked again once they are locked, since a robot may have got there first."""

    def __init__(
        self, ids: Sequence[int], still_matching: Callable[[Connection, list[int]], Awaitable[Collection[int]]]
    ) -> None:
        super().__init__(ids)
        self.still_matching = still_matching


@dataclass
class Outcomes(Generic[T]):
    done: dict[int, T] = field(default_factory=dict)
    refused: dict[int, Problem] = field(default_factory=dict)

    def only(self) -> T:
        """The outcome of an action on one item."""
        for problem in self.refused.values():
            raise problem
        return next(iter(self.done.values()))


@dataclass
class Locked:
    conn: Connection
    caller: Caller
    items: list[LockedItem]  # Oldest first; those that have not been refused.
    refused: dict[int, Problem]

    @property
    def ids(self) -> list[int]:
        return [item.id for item in self.items]

    def check(self, rule: Callable[[LockedItem], T]) -> dict[int, T]:
        """Refuses the items for which `rule` raises a Problem, and gives its value for the rest."""
        values = {}
        for item in self.items:
            try:
                values[item.id] = rule(item)
            except Problem as problem:
                self.refused[item.id] = problem
        self.items = [item for item in self.items if item.id in values]
        return values

    async def record(self, action: str, detail: Callable[[LockedItem], object] = lambda _: None) -> None:
        """Puts the action on each item's timeline, and in the audit log once per queue."""
        events = ((item.queue, item.id, item.key, detail(item)) for item in self.items)
        await record_events(self.conn, self.caller.account_id, action, events)
        by_queue: dict[str, list[int]] = {}
        for item in self.items:
            by_queue.setdefault(item.queue.name, []).append(item.id)
        for name, ids in by_queue.items():
            await audit(self.conn, self.caller, f"item.{action}", name, count=len(ids), item_ids=ids[:AUDITED_IDS])

    def outcomes(self) -> Outcomes[None]:
        return Outcomes(dict.fromkeys(self.ids), self.refused)


@asynccontextmanager
async def lock_items(
    engine: Engine, caller: Caller, ids: Sequence[int], permission: Permission
) -> AsyncIterator[Locked]:
    """A transaction in which these items stay as they are. Keep `ids` to about a thousand: robots may be waiting."""
    async with engine.db.transaction() as conn:
        refused: dict[int, Problem] = {item_id: item_not_found(item_id) for item_id in ids}
        queues: dict[int, OpenQueue] = {}
        possible = [item_id for item_id in ids if 0 < item_id <= MAX_ID]
        for item_id, queue_id in await conn.fetch("SELECT id, queue_id FROM items WHERE id = ANY($1)", possible):
            queue = await queue_by_id(engine, queue_id, conn)
            if queue and caller.sees(queue.folders):
                try:
                    queue.require(caller, permission)
                    queue.require(caller, "items.view")  # Replies and refusals show what an item holds.
                    queues[item_id] = queue
                except Problem as problem:
                    refused[item_id] = problem
        await conn.execute("SELECT lock_items($1)", list(queues))
        rows = await conn.fetch(
            "SELECT id, key, status, outcome_unknown, resolution FROM item_states WHERE id = ANY($1) ORDER BY id",
            list(queues),
        )
        for row in rows:
            del refused[row["id"]]
        locked = Locked(conn, caller, [LockedItem(queues[row["id"]], *row) for row in rows], refused)
        if isinstance(ids, Matched):
            locked.check(partial(_require_among, await ids.still_matching(conn, locked.ids)))
        yield locked
    engine.wakeups.changed()


def _require_among(matching: Collection[int], item: LockedItem) -> None:
    if item.id not in matching:
        raise Conflict("no_longer_matches", f"Item {item.id} has changed, and no longer matches the filter.")
