"""Why an item is waiting."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

import asyncpg
from msgspec import Struct

from relevo.access.callers import Caller
from relevo.base.errors import Conflict
from relevo.base.store import Store
from relevo.base.wording import utc_clock
from relevo.items.reading import queue_of_item
from relevo.monitoring.scope import snapshot

MOST_COUNTED = 10_000

_WAITING = f"""
    SELECT w.state, w.since, w.gates, i.retry_number, q.paused, b.tripped_at, b.probe_at,
        EXISTS (SELECT FROM working_robots WHERE queue_id = $1) AS has_robots,
        EXISTS (SELECT FROM item_events WHERE (queue_id, item_id) = ($1, $2) AND kind = 'postponed') AS postponed,
        coalesce(
            (SELECT item_id FROM leases WHERE queue_id = $1 AND group_name = w.group_name),
            (SELECT nullif(head, $2) FROM group_head($1, w.group_name) AS head)
        ) AS behind,
        CASE WHEN w.state = 'ready' THEN (
            SELECT count(*) FROM (
                SELECT FROM waiting
                WHERE queue_id = $1 AND state = 'ready' AND (rank, due, item_id) < (w.rank, w.due, w.item_id)
                ORDER BY rank, due, item_id LIMIT {MOST_COUNTED}
            ) AS front
        ) END AS ahead
    FROM waiting w JOIN items i ON i.id = w.item_id JOIN queues q ON q.id = w.queue_id
        LEFT JOIN breakers b ON b.queue_id = w.queue_id
    WHERE (w.queue_id, w.item_id) = ($1, $2)
"""
# A ready item has its place at a gate reserved, so it fills the gate as a running one does.
_SHUT_GATES = """
    SELECT g.name, g.open, g.capacity,
        (SELECT window_at FROM schedules WHERE id = (SELECT schedule_id FROM items WHERE id = $2)) AS opens_at
    FROM gates g WHERE g.name = ANY($1) AND (
        NOT g.open OR g.capacity <= (SELECT count(*) FROM leases WHERE gates @> ARRAY[g.name])
            + (SELECT count(*) FROM waiting WHERE gates @> ARRAY[g.name] AND state::text = 'ready')
    ) ORDER BY g.name
"""


class WaitReason(Struct):
    code: Literal[
        "paused", "breaker", "deferred", "backoff", "postponed", "group", "window", "limit", "lock", "no_robot",
        "in_line",
    ]  # fmt: skip
    message: str
    until: datetime | None = None
    behind_item_id: int | None = None
    ahead: int | None = None


class WhyWaiting(Struct):
    reasons: list[WaitReason]  # Every one that holds, the weightiest first.


async def why_waiting(store: Store, caller: Caller, item_id: int) -> WhyWaiting:
    queue, _ = await queue_of_item(store, caller, item_id, "items.view")
    async with snapshot(store) as conn:
        row = await conn.fetchrow(_WAITING, queue.id, item_id)
        if row is None:
            raise Conflict("not_waiting", f"Item {item_id} is not waiting; its status tells what became of it.")
        gates = await conn.fetch(_SHUT_GATES, row["gates"], item_id) if row["state"] == "held" else []
    return WhyWaiting(list(_reasons(row, gates)))


def _reasons(row: asyncpg.Record, gates: list[asyncpg.Record]) -> Iterator[WaitReason]:
    if row["paused"]:
        yield WaitReason("paused", "The queue is paused.")
    if row["tripped_at"]:
        message = (
            "The queue paused itself after failures in a row. One item is let through at a time until one succeeds."
        )
        yield WaitReason("breaker", message, until=row["probe_at"])
    if row["state"] == "deferred":
        when = utc_clock(row["since"])
        if row["postponed"]:
            yield WaitReason("postponed", f"A robot postponed it until {when}.", row["since"])
        elif row["retry_number"]:
            yield WaitReason("backoff", f"It is a retry, held back until {when}.", row["since"])
        else:
            yield WaitReason("deferred", f"It is deferred until {when}.", row["since"])
    if behind := row["behind"]:
        yield WaitReason("group", f"Its group is worked in order, and item {behind} is first.", behind_item_id=behind)
    yield from map(_at_gate, gates)
    if row["state"] == "ready":
        if not row["has_robots"]:
            yield WaitReason("no_robot", "No robot is asking for this queue's work.")
        ahead = row["ahead"]
        place = (
            f"It is number {ahead + 1:,} in line." if ahead < MOST_COUNTED else f"At least {ahead:,} are ahead of it."
        )
        yield WaitReason("in_line", place, ahead=ahead)


def _at_gate(gate: asyncpg.Record) -> WaitReason:
    kind, _, name = gate["name"].partition(":")
    if not gate["open"]:
        return WaitReason("window", "Its schedule's window is closed.", until=gate["opens_at"])
    if kind == "lock":
        return WaitReason("lock", f"Another run has the lock `{name}`.")
    return WaitReason("limit", f"Its schedule runs at most {gate['capacity']:,} at once, and others come first.")
