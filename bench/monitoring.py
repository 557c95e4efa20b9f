"""Times the monitoring reads on a big queue with 30 days of history, and the feed's roll-up."""

import argparse
import time
from datetime import UTC, datetime
from random import Random
from statistics import median

import asyncpg

from bench.in_database import run
from bench.stack import Stack
from relevo.items.feed import Change
from relevo.monitoring.tallies import COUNTS, record_tallies

# The first half is finished, one in ten of them failed, and the second half waits.
_ITEMS = """
    WITH stored AS (
        INSERT INTO items (id, key, queue_id, priority, due_at, data)
        SELECT nextval('item_ids'), gen_random_uuid(), $1, n % 5, now() + n * interval '0.1 s', '{}'
        FROM generate_series(1, $2) AS n RETURNING id, priority, due_at
    ), lined_up AS (
        INSERT INTO waiting (item_id, queue_id, rank, due, since, state)
        SELECT id, $1, priority, due_at, now(), 'ready' FROM stored WHERE id > $2 / 2
    ), ended AS (
        INSERT INTO results (item_id, queue_id, account_id, started_at, finished_at, status, outcome, error_kind)
        SELECT id, $1, 1, at - random() * interval '1 s', at,
            CASE WHEN id % 10 = 0 THEN 'failed' ELSE 'successful' END::item_status,
            CASE WHEN id % 10 = 0 THEN 'business' ELSE 'successful' END::outcome,
            CASE WHEN id % 10 = 0 THEN 'business' END::error_kind
        FROM stored, LATERAL (SELECT now() - ($2 / 2 - id) * interval '1 s') AS ending (at) WHERE id <= $2 / 2
    ), listed AS (
        INSERT INTO error_feed (queue_id, item_id) SELECT $1, generate_series(10, least(10000, $2 / 2), 10)
    )
    INSERT INTO rolled_counts
    VALUES ($1, 0, 'new', $2 / 2), ($1, 0, 'failed', $2 / 20), ($1, 0, 'successful', $2 / 20 * 9)
"""
_TALLIES = f"""
    INSERT INTO tallies (queue_id, width, start, seconds, most_retries, times, {", ".join(COUNTS)})
    SELECT q.id, width, date_bin(width * interval '1 s', now() - ago * interval '1 s', 'epoch'), 900, 1,
        (SELECT jsonb_object_agg(band, 3) FROM generate_series(1, 300) AS band), {", ".join(["900"] * len(COUNTS))}
    FROM queues q, (VALUES (60, 0, 7100), (3600, 7200, 160000), (21600, 172800, 2592000)) AS ages (width, low, high),
        generate_series(low, high, width) AS ago
"""
_SLOTS = """
    INSERT INTO schedule_slots (schedule_id, scheduled_for, number, trigger, account_id, state, duration_seconds)
    SELECT id, now() - day * interval '1 day', 0, 'timing', 1,
        CASE WHEN random() < 0.02 THEN 'failed' ELSE 'successful' END::slot_state, 60
    FROM schedules, generate_series(1, 30) AS day
"""


async def fill(stack: Stack, conn: asyncpg.Connection, options: argparse.Namespace) -> int:
    queue_id = stack.post("/queues", {"name": "big", "sla": {"seconds": 86_400}})["id"]
    await conn.execute(_ITEMS, queue_id, options.items)
    for number in range(options.queues - 1):
        stack.post("/queues", {"name": f"queue {number}"})
    await conn.execute(_TALLIES)
    for number in range(options.queues - 1):
        stack.post(f"/queues/queue {number}/items/bulk", {"items": [{"data": {}}] * 300})
    for number in range(options.schedules):
        times = [f"{hour:02}:{number % 60:02}" for hour in range(number // 60 % 6, 24, 6)]
        timing = {"kind": "daily", "times": times, "timezone": "Europe/Madrid"}
        stack.post("/schedules", {"name": f"schedule {number}", "queue": "big", "timing": timing})
    await conn.execute(_SLOTS)
    await conn.execute("ANALYZE")
    return queue_id


def time_read(stack: Stack, path: str) -> None:
    took = []
    for _ in range(7):
        began = time.perf_counter()
        stack.admin.get(path).raise_for_status()
        took.append((time.perf_counter() - began) * 1000)
    print(f"{path.removeprefix(stack.url):40} median {median(took):5.0f} ms, slowest {max(took):5.0f} ms")


async def time_roll_up(conn: asyncpg.Connection, queue_id: int) -> None:
    """One second's feed at 15,000 items a second, flushed ten at a time."""
    random, took = Random(0), []
    for _ in range(7):
        changes = [
            Change(datetime.now(UTC), queue_id, None, None, was, became, 10, None, None, 0, seconds)
            for _ in range(1_500)
            for was, became, seconds in (
                (None, "new", None),
                ("new", "in_progress", None),
                ("in_progress", "successful", [random.lognormvariate(0, 1) for _ in range(10)]),
            )
        ]
        began = time.perf_counter()
        await record_tallies(None, conn, changes)
        took.append((time.perf_counter() - began) * 1000)
    print(f"{'Rolling up 15,000 items':40} median {median(took):5.0f} ms")


async def measure(stack: Stack, conn: asyncpg.Connection, options: argparse.Namespace) -> None:
    queue_id = await fill(stack, conn, options)
    for part in "queues", "attention", "robots", "schedules":
        time_read(stack, f"/monitoring/{part}")
    for part in "status", "errors", "history?period=hour", "history?period=month", "forecast":
        time_read(stack, f"/queues/big/{part}")
    time_read(stack, f"/items/{options.items}/why-waiting")
    time_read(stack, f"{stack.url}/metrics")
    await time_roll_up(conn, queue_id)


if __name__ == "__main__":
    run(measure, __doc__, items=400_000, queues=50, schedules=200)
