"""One fault run. Each fault strikes while a new share of the items is being added and worked."""

import asyncio
import random
import re
import time
from collections import Counter
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from bench.chaos.checker import Evidence, breaches, gather_evidence
from bench.chaos.client import Client, read_journals
from bench.chaos.cluster import FAULTS, Cluster
from bench.chaos.producers import QUEUES, produce
from bench.chaos.proxy import proxy_to
from relevo.base.database import Database, database_problem, open_database
from relevo.base.embedded_postgres import embedded_postgres, free_port

SERVERS = 3
HEAL_SECONDS = 120
# Relevo has to overrule this, or `kill -9` loses acknowledged commits.
POSTGRES_OPTIONS = {"synchronous_commit": "off"}

_UNFINISHED = """
    SELECT (SELECT count(*) FROM waiting) + (SELECT count(*) FROM leases) + (SELECT count(*) FROM feed)
        + (SELECT count(*) FROM follow_ons)
"""
_TICKED_SINCE = """
    SELECT count(*) FROM schedule_slots JOIN schedules s ON s.id = schedule_id
    WHERE s.name = 'tick' AND scheduled_for >= $1
"""


@dataclass
class Outcome:
    breaches: list[str]
    faults: Counter[str]
    evidence: Evidence
    slowest_recovery: dict[str, float]  # Seconds from the end of a fault until all servers were ready, by kind.


def fault_run(folder: Path, items: int, faults: int, seed: int, break_lease_check: bool = False) -> Outcome:
    """The seed fixes the faults and their order. What they hit depends on timing."""
    dice = random.Random(seed)
    plan = [fault for _ in range(0, faults, len(FAULTS)) for fault in dice.sample(FAULTS, len(FAULTS))][:faults]
    with embedded_postgres(folder / "postgres", POSTGRES_OPTIONS) as url:
        return asyncio.run(_run(folder, url, items, plan, seed, break_lease_check))


async def _run(folder: Path, url: str, items: int, plan: list, seed: int, break_lease_check: bool) -> Outcome:
    dice, troubles, slowest = random.Random(seed), [], Counter()
    async with open_database(url, 1, "fault run") as db:
        async with AsyncExitStack() as stack:
            proxies = [await stack.enter_async_context(proxy_to(free_port())) for _ in range(SERVERS)]
            cluster = Cluster(folder, db, proxies, seed)
            stack.callback(cluster.stop)
            client = Client(cluster.ports, cluster.admin_token, folder / "producers.journal", str(seed))
            await stack.enter_async_context(aclosing(client))
            async with asyncio.timeout(HEAL_SECONDS):
                await cluster.all_ready()
                cluster.start_robots(await _set_up(client))
            if break_lease_check:
                await _break_lease_check(db)
            try:
                shares = max(len(plan), 1)
                for nth in range(shares):
                    numbers = range(items * nth // shares, items * (nth + 1) // shares)
                    async with asyncio.timeout(HEAL_SECONDS), asyncio.TaskGroup() as tasks:
                        tasks.create_task(produce(client, numbers))
                        await asyncio.sleep(dice.uniform(0.05, 0.4))
                        for fault in plan[nth : nth + 1]:
                            await fault(cluster)
                            struck = time.monotonic()
                            await cluster.all_ready()
                            slowest[fault.__name__] = max(slowest[fault.__name__], time.monotonic() - struck)
                        await _ask(db, "SELECT 1")
                async with asyncio.timeout(HEAL_SECONDS):
                    ended = datetime.now(UTC)
                    while not await _ask(db, _TICKED_SINCE, ended):  # A scheduler that has stopped leaves no gap.
                        await asyncio.sleep(0.2)
                    await client.post("/schedules/tick/pause", {"reason": "The run is over."})
                    while await _ask(db, _UNFINISHED):
                        await asyncio.sleep(0.2)
            except TimeoutError:
                troubles.append(f"the service did not heal within {HEAL_SECONDS} seconds")
            troubles += cluster.dead()
        async with db.connection() as conn:
            evidence = await gather_evidence(conn, read_journals(folder))
    return Outcome(troubles + breaches(evidence), Counter(fault.__name__ for fault in plan), evidence, slowest)


async def _set_up(admin: Client) -> str:
    """Gives the robots' token."""
    retry = {"failed": True, "abandoned": True, "max_retries": 5}
    for name, options in {**QUEUES, "runs": {}}.items():
        await admin.post("/queues", {"name": name, "retry": retry, **options}, (409,))
    every_second = {"kind": "interval", "every_seconds": 1, "timezone": "UTC"}
    for schedule in (
        {
            "name": "tick",
            "timing": every_second,
            "catch_up": "all",
            "concurrency": {"limit": None, "max_waiting": 1000},
        },
        {"name": "follow", "after": {"schedule": "tick"}, "concurrency": {"limit": 3, "max_waiting": 10}},
    ):
        await admin.post("/schedules", {"queue": "runs", **schedule}, (409,))
    return (await admin.post("/robots", {"name": "robot"})).json()["token"]


async def _ask(db: Database, query: str, *values: object) -> int:
    while True:
        try:
            return await db.fetchval(query, *values)
        except Exception as error:
            if not database_problem(error):
                raise
        await asyncio.sleep(0.1)


async def _break_lease_check(db: Database) -> None:
    """Makes a success count whatever lease comes with it."""
    definition = await db.fetchval("SELECT pg_get_functiondef('record_reports'::regproc)")
    broken, found = re.subn(r"\w+\.token = \w+\.token", "true", definition)
    assert found, "record_reports no longer compares tokens in the way that this expects"
    await db.execute(broken)
