"""How long a plan takes, and how long claims wait meanwhile. Run: python -m bench planner [--schedules N]"""

import argparse
import asyncio
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import asyncpg

from bench.stack import Stack, machine, running_stack

TARGET_SECONDS = 2
PAST_RUNS = 30
SERVICES = 50

# Each schedule ran once a day, in three steps; the last used its service.
_HISTORY = """
    WITH runs AS (
        SELECT nextval('item_ids') AS id, gen_random_uuid() AS key, s.id AS schedule_id, target_queue_id AS queue_id,
            author_id, settings -> 'services' -> 0 ->> 'name' AS service, now() - n * interval '23 hours' AS at,
            (20 + s.id % 200) * interval '1 second' AS took
        FROM schedules s, generate_series(1, $1) AS n
    ), items AS (
        INSERT INTO items (id, key, queue_id, priority, schedule_id, data)
        SELECT id, key, queue_id, 2, schedule_id, '{}' FROM runs
    ), results AS (
        INSERT INTO results (item_id, started_at, finished_at, queue_id, status, outcome)
        SELECT id, at, at + took, queue_id, 'successful', 'successful' FROM runs
    ), steps AS (
        INSERT INTO item_steps
        SELECT queue_id, id, began, ended, '', convert_to(json_build_object(
            'name', 'step ' || n, 'started_at', began, 'finished_at', ended, 'service', CASE n WHEN 3 THEN service END
        )::text, 'UTF8')
        FROM runs, generate_series(1, 3) AS n,
            LATERAL (SELECT at + took * (n - 1) / 3, at + took * n / 3) t (began, ended)
    )
    INSERT INTO schedule_slots
        (schedule_id, scheduled_for, number, trigger, account_id, state, item_id, duration_seconds)
    SELECT schedule_id, at, 0, 'timing', author_id, 'successful', id, extract(epoch FROM took) FROM runs
"""


def mixed_timing(rng: random.Random) -> dict:
    clock = f"{rng.randrange(24):02}:{rng.randrange(60):02}"
    office = [{"weekdays": ["mon", "tue", "wed", "thu", "fri"], "from": "08:00", "to": "18:00"}]
    return rng.choice(
        [
            {"kind": "cron", "expression": f"{rng.randrange(15)}/15 * * * *"},
            {"kind": "cron", "expression": f"{rng.randrange(60)} * * * *"},
            {"kind": "interval", "every_seconds": 600, "allowed_windows": office},
            {"kind": "daily", "times": [clock], "calendar": {"country": "ES"}, "on_holiday": "next"},
            {"kind": "weekly", "weekdays": ["mon", "thu"], "times": [clock]},
            {"kind": "monthly", "working_days": [1, -1], "times": [clock], "calendar": {"market": "XECB"}},
        ]
    )


async def seed_history(url: str) -> None:
    conn = await asyncpg.connect(url)
    await conn.execute(_HISTORY, PAST_RUNS)
    await conn.execute("VACUUM ANALYZE")
    await conn.close()


def claim_ms(stack: Stack) -> float:
    stack.post("/queues/work/items", {"data": {}})
    start = time.perf_counter()
    (_,) = stack.post("/claims", {"queues": ["work"]})["items"]
    return (time.perf_counter() - start) * 1000


def measure(stack: Stack, title: str, query: dict) -> None:
    def ask() -> tuple[float, object]:
        start = time.perf_counter()
        reply = stack.admin.get("/planner", params=query).raise_for_status()
        return time.perf_counter() - start, reply

    seconds, reply = sorted((ask() for _ in range(3)), key=lambda result: result[0])[1]
    waits = []
    with ThreadPoolExecutor(1) as pool:
        planning = pool.submit(ask)
        while not planning.done():
            waits.append(claim_ms(stack))
    plan = reply.json()
    runs = sum(day["runs"] for day in plan["load"])
    print(
        f"{title}: {seconds:.2f} s for {runs:,} runs and {len(plan['collisions']):,} collisions, "
        f"{len(reply.content) / 1e6:.1f} MB; claims meanwhile: median {statistics.median(waits):.0f} ms, "
        f"longest {max(waits):.0f} ms"
    )
    for note in plan["truncated"]:
        print(f"    {note}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=1_000)
    count, rng = parser.parse_args().schedules, random.Random(1)
    year = time.gmtime().tm_year + 1  # Nothing fires while it is measured.
    with running_stack() as stack:

        def create(name: str, timing: dict, service: str) -> None:
            timing |= {"timezone": "Europe/Madrid", "start": f"{year}-02-01"}
            services = [{"name": service}]
            stack.post("/schedules", {"name": name, "queue": "jobs", "timing": timing, "services": services})

        for queue in ("jobs", "work"):
            stack.post("/queues", {"name": queue})
        for number in range(count):
            create(f"job {number}", mixed_timing(rng), f"service {rng.randrange(SERVICES)}")
        asyncio.run(seed_history(stack.database_url))
        print(f"{count:,} schedules, {PAST_RUNS} past runs each; {machine()}; median of 3")
        print(f"Claims with no plan under way: median {statistics.median(claim_ms(stack) for _ in range(50)):.0f} ms")
        week = {"from": f"{year}-03-01", "timezone": "Europe/Madrid"}
        measure(stack, "A day", week | {"to": week["from"]})
        measure(stack, f"A week (target: under {TARGET_SECONDS} s)", week)
        measure(stack, "A month", {"month": f"{year}-03", "timezone": "Europe/Madrid"})
        for number in range(2):
            create(f"every second {number}", {"kind": "interval", "every_seconds": 1}, "service 0")
            stack.admin.patch(f"/schedules/every second {number}", json={"estimate_seconds": 600}).raise_for_status()
        measure(stack, "A week, with two schedules that fire every second", week)
        print(f"Server's peak memory: {stack.memory_mb(peak=True):.0f} MB")


if __name__ == "__main__":
    main()
