"""Back-tests the SLA forecast on simulated queues, then times it on a long backlog.

Each simulated queue is written to the database as it stood at one moment, and the running service is asked about it.
"""

import argparse
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from random import Random
from statistics import median
from typing import NamedTuple

import asyncpg

from bench.in_database import run
from bench.simulated_work import Story, play
from bench.stack import Stack
from relevo.queues.definition import PRIORITIES

_WRITE = """
    WITH job AS MATERIALIZED (
        SELECT nextval('item_ids') AS id, *, now() + available * interval '1 s' AS available_at,
            now() + nullif(due, 'infinity') * interval '1 s' AS due_at, now() + started * interval '1 s' AS started_at
        FROM unnest($3::text[], $4::int[], $5::float8[], $6::float8[], $7::int[], $8::int[], $9::float8[],
            $10::float8[], $11::boolean[])
            AS job (stage, priority, due, available, retry_number, robot, started, finished, failed)
    ), stored AS (
        INSERT INTO items (id, key, queue_id, priority, retry_number, created_at, defer_until, due_at, data)
        SELECT id, gen_random_uuid(), $1, priority, retry_number, least(available_at, now()), available_at, due_at, '{}'
        FROM job
    ), lined_up AS (
        INSERT INTO waiting (item_id, queue_id, rank, due, since, state)
        SELECT id, $1, priority, coalesce(due_at, 'infinity'), available_at, first_state(available_at, false)
        FROM job WHERE stage = 'waiting'
    ), leased AS (
        INSERT INTO leases (item_id, queue_id, account_id, started_at, until, seconds, retry_number, token)
        SELECT id, $1, ($2::int[])[robot + 1], started_at, now() + interval '1 day', 86400, retry_number, ''
        FROM job WHERE stage = 'running'
    ), ended AS (
        INSERT INTO results (item_id, queue_id, account_id, started_at, finished_at, status, outcome)
        SELECT id, $1, $2[robot + 1], started_at, now() + finished * interval '1 s',
            CASE WHEN failed THEN 'failed' ELSE 'successful' END::item_status,
            CASE WHEN failed THEN 'application' ELSE 'successful' END::outcome
        FROM job WHERE stage = 'done'
    ), counted AS (
        INSERT INTO rolled_counts SELECT $1, 0, 'new', count(*) FROM job WHERE stage = 'waiting'
    )
    INSERT INTO robot_sightings SELECT $1, unnest($2), now()
"""
_FIELDS = ("priority", "due", "available", "retry_number", "robot", "started", "finished", "failed")


class Score(NamedTuple):
    error: float
    plain_error: float
    in_range: bool
    later: bool


async def write_story(stack: Stack, conn: asyncpg.Connection, name: str, story: Story, **settings: object) -> None:
    retry = story.max_retries and {"max_retries": story.max_retries, "backoff": {"delay_seconds": story.backoff}}
    queue = stack.post("/queues", {"name": name, "retry": retry or None, **settings})
    jobs = [(stage, job) for stage in ("done", "running", "waiting") for job in getattr(story, stage)]
    jobs.sort(key=lambda staged: staged[1].id)
    rows = [(stage, *(getattr(job, field) for field in _FIELDS)) for stage, job in jobs]
    await conn.execute(_WRITE, queue["id"], list(range(1_000, 1_000 + story.robots)), *zip(*rows, strict=True))


async def back_test(stack: Stack, conn: asyncpg.Connection, cases: int, seed: int) -> None:
    scores = defaultdict(list)
    for case in range(cases):
        story = play(Random(f"{seed} {case}"))
        await write_story(stack, conn, f"case {case}", story)
        forecast = stack.admin.get(f"/queues/case {case}/forecast").raise_for_status().json()
        stack.admin.delete(f"/queues/case {case}?force=true").raise_for_status()
        now = datetime.fromisoformat(forecast["computed_at"])
        p10, p50, p90, plain = (
            (datetime.fromisoformat(instant) - now).total_seconds()
            for instant in (*forecast["finish_at"].values(), forecast["plain_finish_at"])
        )
        score = Score(abs(p50 / story.end - 1), abs(plain / story.end - 1), p10 <= story.end <= p90, story.end > p90)
        scores["all"].append(score)
        scores[story.times].append(score)
    print("Handling times Cases  Median error  Within 10%  In p10-p90  After p90  Plain estimate's error")
    for times, found in scores.items():
        errors, plain_errors, in_range, later = zip(*found, strict=True)
        close, held = sum(error <= 0.1 for error in errors) / len(found), sum(in_range) / len(found)
        print(
            f"{times:14} {len(found):5} {median(errors):13.1%} {close:11.0%} {held:11.0%} "
            f"{sum(later) / len(found):10.0%} {median(plain_errors):23.1%}"
        )


async def time_long_backlog(stack: Stack, conn: asyncpg.Connection, size: int) -> None:
    random, now = Random(0), datetime.now(UTC)
    story = play(random)
    story.waiting, story.max_retries = [], 3
    await write_story(stack, conn, "long", story, sla={"seconds": 8 * 3600, "risk_seconds": 6 * 3600})

    def some_day(share: float) -> str | None:
        return (now + timedelta(days=random.uniform(0, 30))).isoformat() if random.random() < share else None

    for added in range(0, size, 50_000):
        items = [
            {"data": {}, "priority": random.choice(PRIORITIES), "due_at": some_day(0.5), "defer_until": some_day(0.2)}
            for _ in range(min(50_000, size - added))
        ]
        stack.post("/queues/long/items/bulk", {"items": items, "mode": "independent"})
    took = []
    for _ in range(9):
        began = time.perf_counter()
        forecast = stack.admin.get("/queues/long/forecast").raise_for_status().json()
        took.append((time.perf_counter() - began) * 1000)
    counted = forecast["in_sla"] + forecast["at_risk"] + forecast["out_of_sla"]
    print(f"Forecast of {counted:,} items of mixed priority, deadline and deferral: ", end="")
    print(f"median {median(took):.0f} ms, slowest {max(took):.0f} ms")


async def measure(stack: Stack, conn: asyncpg.Connection, options: argparse.Namespace) -> None:
    if options.items:
        await time_long_backlog(stack, conn, options.items)
    await back_test(stack, conn, options.cases, options.seed)


if __name__ == "__main__":
    run(measure, __doc__, cases=200, seed=1, items=100_000)
