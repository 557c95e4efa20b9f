"""Holds what producers and robots were told against what the database has. Each check yields its breaches."""

import base64
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from typing import Any

from asyncpg import Record

from relevo.base.database import Connection


@dataclass
class Evidence:
    notes: dict[str, list[dict[str, Any]]]  # The journals' entries, by kind.
    items: dict[int, Record]
    endings: dict[tuple[int, str], list[Record]]  # How each lease ended, by item and token.
    slots: dict[str, list[Record]]  # By schedule, oldest first.
    counts: dict[tuple[str, str], int]  # What the service shows, by queue and status.


async def gather_evidence(conn: Connection, journal: Iterable[dict[str, Any]]) -> Evidence:
    notes, endings, slots = defaultdict(list), defaultdict(list), defaultdict(list)
    for note in journal:
        notes[note["kind"]].append(note)
    async with conn.transaction(isolation="repeatable_read"):
        items = await conn.fetch(
            """SELECT i.id, i.key, q.name AS queue, i.reference, i.batch_id, i.predecessor_id, i.schedule,
                i.scheduled_for, r.status::text, r.output,
                w.item_id IS NOT NULL OR l.item_id IS NOT NULL AS unfinished
            FROM items i JOIN queues q ON q.id = i.queue_id LEFT JOIN results r ON r.item_id = i.id
                LEFT JOIN waiting w ON w.item_id = i.id LEFT JOIN leases l ON l.item_id = i.id"""
        )
        for row in await conn.fetch(
            """SELECT item_id, token, outcome::text FROM results WHERE token IS NOT NULL
            UNION ALL SELECT item_id, token, outcome::text FROM item_events WHERE kind = 'postponed'"""
        ):
            endings[row["item_id"], base64.b64encode(row["token"]).decode()].append(row)
        # The run ends by pausing its schedule. A slot that was paused any earlier would show as a gap.
        for row in await conn.fetch(
            """SELECT s.name, scheduled_for, slots, chain, state::text
            FROM schedule_slots JOIN schedules s ON s.id = schedule_id
            WHERE reason IS DISTINCT FROM 'paused' ORDER BY scheduled_for"""
        ):
            slots[row["name"]].append(row)
        counts = await conn.fetch(
            "SELECT name, status::text, n FROM item_counts JOIN queues ON id = queue_id WHERE batch_id = 0 AND n <> 0"
        )
    by_id = {row["id"]: row for row in items}
    return Evidence(notes, by_id, endings, slots, {(name, status): n for name, status, n in counts})


def nothing_lost_or_doubled(seen: Evidence) -> Iterator[str]:
    stored = defaultdict(list)
    for item in seen.items.values():
        if item["predecessor_id"] is None and item["schedule"] is None:
            stored[item["queue"], item["reference"]].append(item)
    for note in seen.notes["added"]:
        for number in note["numbers"]:
            found = stored.pop((note["queue"], str(number)), [])
            if len(found) != 1:
                yield f"number {number} was acknowledged once and is stored {len(found)} times"
            elif any(note[name] != found[0][name] for name in ("id", "batch_id") if name in note):
                yield f"number {number} is not stored where its acknowledgement said"
    for queue, reference in stored:
        yield f"{queue} holds {reference}, which no producer was told of"
    for note in seen.notes["claimed"]:
        if note["queue"] != "runs" and note["data"] != {"n": int(note["reference"])}:
            yield f"item {note['id']} was handed out with another's data"


def one_holder_at_a_time(seen: Evidence) -> Iterator[str]:
    """An item has one final result, so each of its other leases must have ended in a postponement."""
    holders = defaultdict(set)
    for note in seen.notes["claimed"]:
        holders[note["id"], note["lease"]].add(note["robot"])
    for (item_id, lease), robots in holders.items():
        if len(robots) > 1:
            yield f"one lease on item {item_id} went to {len(robots)} robots"
        if (endings := len(seen.endings.get((item_id, lease), []))) != 1:
            yield f"a lease on item {item_id} was handed out and ended {endings} times"


def no_retry_past_no_return(seen: Evidence) -> Iterator[str]:
    retried = {item["predecessor_id"] for item in seen.items.values()}
    for note in seen.notes["paid"]:
        if note["id"] in retried:
            yield f"item {note['id']} was retried after its point of no return"
    for (_, reference), n in Counter((note["queue"], note["reference"]) for note in seen.notes["paid"]).items():
        if n > 1:
            yield f"{reference} passed its point of no return {n} times"


def results_stand_as_answered(seen: Evidence) -> Iterator[str]:
    for note in seen.notes["reported"]:
        outcome = note["error"]["kind"] if "error" in note else note["outcome"]
        stored = outcome in [row["outcome"] for row in seen.endings.get((note["id"], note["lease"]), [])]
        if note["ok"] != stored:
            told = "accepted and is not" if note["ok"] else "refused and is"
            yield f"a result for item {note['id']} was {told} recorded under its lease"
        elif stored and "output" in note and (item := seen.items.get(note["id"])):
            readable = item["queue"] != "sealed"
            if readable and json.loads(item["output"] or "null") != note["output"]:
                yield f"item {note['id']} has another robot's output"


def chains_end_once(seen: Evidence) -> Iterator[str]:
    successors = Counter(item["predecessor_id"] for item in seen.items.values())
    for item_id, item in seen.items.items():
        if item["unfinished"] or item["status"] is None:
            yield f"item {item_id} never finished"
        elif successors[item_id] != (item["status"] == "retried"):
            yield f"item {item_id} is {item['status']} and has {successors[item_id]} retries"
    if seen.counts != Counter((item["queue"], item["status"]) for item in seen.items.values()):
        yield "the counts that the service shows differ from its items"


def each_slot_fires_once(seen: Evidence) -> Iterator[str]:
    ticks, follows = seen.slots["tick"], seen.slots["follow"]
    if not ticks:
        yield "the schedule never fired"
    for earlier, later in pairwise(slot["scheduled_for"] for slot in ticks):
        if later - earlier != timedelta(seconds=1):
            yield f"the slot after {earlier} is at {later}"
    for slot in ticks:
        if not slot["chain"]:
            yield f"the slot at {slot['scheduled_for']} has no run"
    runs = Counter(item["key"] for item in seen.items.values() if item["schedule"] and not item["predecessor_id"])
    if runs != Counter(slot["chain"] for slot in ticks + follows if slot["chain"]):
        yield "slots and runs do not pair up"
    earned, fired = sum(slot["state"] == "successful" for slot in ticks), sum(slot["slots"] for slot in follows)
    if earned != fired:
        yield f"{earned} successful runs were followed by {fired} slots"


def every_reply_was_expected(seen: Evidence) -> Iterator[str]:
    for note in seen.notes["odd_reply"]:
        yield f"{note['path']} answered {note['status']}: {note['text']}"


CHECKS = [
    nothing_lost_or_doubled,
    one_holder_at_a_time,
    no_retry_past_no_return,
    results_stand_as_answered,
    chains_end_once,
    each_slot_fires_once,
    every_reply_was_expected,
]


def breaches(seen: Evidence) -> list[str]:
    return [f"{check.__name__}: {breach}" for check in CHECKS for breach in check(seen)]
