"""How soon the runs of many schedules that fall due together can be claimed, and what an idle scheduler costs."""

import argparse
import asyncio
import os
import time
from datetime import UTC, datetime
from pathlib import Path

import asyncpg
import httpx

from bench.in_database import run
from bench.stack import Stack

QUEUES = [f"jobs-{number}" for number in range(10)]
IDLE_SECONDS = 10
FAR_OFF = [
    {"kind": "cron", "expression": "30 8 * * 1-5"},
    {"kind": "daily", "times": ["23:30"]},
    {"kind": "interval", "every_seconds": 900, "from": "08:00", "to": "18:00"},
    {"kind": "monthly", "working_days": [-1], "times": ["23:00"], "calendar": {"country": "ES"}},
]
# Saving each through the API would take most of the run, so the idle ones are copies of a few.
COPY = """
    INSERT INTO schedules (key, name, name_key, folder_id, target_queue_id, settings, data, author_id, next_at)
    SELECT gen_random_uuid(), name || n, name || n, folder_id, target_queue_id, settings, data, author_id, next_at
    FROM schedules, generate_series(2, $1) AS n
"""


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def idle_share(stack: Stack, conn: asyncpg.Connection) -> str:
    backends = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
    pids = [stack.pid, *(row["pid"] for row in await conn.fetch(backends))]
    before = [cpu_seconds(pid) for pid in pids]
    await asyncio.sleep(IDLE_SECONDS)
    server, *database = (100 * (cpu_seconds(pid) - was) / IDLE_SECONDS for pid, was in zip(pids, before, strict=True))
    return f"server {server:.1f}% of a core, PostgreSQL {sum(database):.1f}%"


def claim_all(admin: httpx.Client, count: int) -> float:
    """The time at which the last run was in a robot's hands."""
    held = []
    while len(held) < count:
        reply = admin.post("/claims", json={"queues": QUEUES, "limit": 1000, "wait_seconds": 60})
        items = reply.raise_for_status().json()["items"]
        assert items, f"only {len(held)} runs came"
        held += items
    done = time.time()
    assert len({item["reference"] for item in held}) == count
    results = [{"id": item["id"], "lease": item["lease"], "outcome": "successful"} for item in held]
    for start in range(0, count, 100):
        body = {"queues": QUEUES, "limit": 0, "results": results[start : start + 100]}
        admin.post("/claims", json=body).raise_for_status()
    return done


async def measure(stack: Stack, conn: asyncpg.Connection, options: argparse.Namespace) -> None:
    total, due = options.schedules, options.due
    for name in QUEUES:
        stack.post("/queues", {"name": name})
    print("Idle with no schedules, all duties:", await idle_share(stack, conn))
    for number, rule in enumerate(FAR_OFF):
        timing = {**rule, "timezone": "Europe/Madrid", "start": "2050-01-01"}
        stack.post("/schedules", {"name": f"idle-{number}-", "queue": QUEUES[number], "timing": timing})
    await conn.execute(COPY, (total - due) // len(FAR_OFF))
    for number in range(due):
        timing = {"kind": "cron", "expression": "0 0 1 1 *", "timezone": "Europe/Madrid"}
        stack.post("/schedules", {"name": f"due-{number}", "queue": QUEUES[number % len(QUEUES)], "timing": timing})
    stored = await conn.fetchval("SELECT count(*) FROM schedules")
    print(f"Idle with {stored:,} schedules, all duties:", await idle_share(stack, conn))
    for _ in range(options.rounds):
        slot = int(time.time()) + 3
        moved = datetime.fromtimestamp(slot, UTC)
        await conn.execute("UPDATE schedules SET next_at = $1 WHERE name LIKE 'due-%'", moved)
        print(
            f"{due:,} runs due in one second were all claimed {claim_all(stack.admin, due) - slot:.2f} s after it began"
        )


if __name__ == "__main__":
    run(measure, __doc__, schedules=10_000, due=1_000, rounds=3)
