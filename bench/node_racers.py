"""graphile-worker and pg-boss in the race: straight to PostgreSQL from Node, and by their documented SQL for bulk."""

import asyncio
import shutil
import statistics
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import PIPE

import asyncpg
import msgspec

from bench.stack import Stack
from bench.workloads import BATCH, IDLE_SECONDS, ROBOTS, Workload, in_parts, payload, require_once_each, variants

HERE = Path(__file__).parent
ADD_PART = 5_000


def why_node_peers_cannot_run() -> str | None:
    if not shutil.which("node"):
        return "Node is not installed"
    return None if (HERE / "node_modules").exists() else "they are not installed (`make bench` does that, with npm)"


class NodeRacer:
    package: str
    schema: str
    table: str
    add_sql: str  # Adds $1, an array of JSON texts.
    finished_sql: str  # Counts the finished jobs, out of $1.
    poll_seconds = 0.0

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        manifest = msgspec.json.decode((HERE / "node_modules" / self.package / "package.json").read_bytes())
        self.name = f"{self.package} {manifest['version']}"

    def drains(self) -> tuple[list[Workload], list[Workload]]:
        """Ways to drain one at a time, and in batches."""
        raise NotImplementedError

    def workloads(self) -> dict[str, list[Workload]]:
        singly, batched = self.drains()
        return {
            "one at a time": singly,
            "batches": batched,
            "single adds": variants(self.add_singly, connections=(2, 4, 10)),
            "bulk add": [self.add_in_bulk],
            "pickup": [self.pick_up],
        }

    async def node(self, work: str, processes: int = 1, **settings: object) -> tuple[float, list[str], list[float]]:
        """The seconds that the work took, once connected; the ids handled; and the pickup times, if any."""
        job = {"peer": self.package, "url": self._stack.database_url, "work": work, "robots": 1, "connections": 1}
        nodes = []
        for _ in range(processes):
            nodes.append(await asyncio.create_subprocess_exec("node", HERE / "node_peers.js", stdin=PIPE, stdout=PIPE))
            nodes[-1].stdin.write(msgspec.json.encode(job | settings) + b"\n")
            await nodes[-1].stdout.readuntil(b"ready\n")
        started = time.perf_counter()
        for node in nodes:
            node.stdin.write(b"go\n")
        await asyncio.gather(*(node.stdout.readuntil(b"done\n") for node in nodes))
        seconds = time.perf_counter() - started
        reports = [msgspec.json.decode((await node.communicate())[0]) for node in nodes]
        return seconds, [job_id for report in reports for job_id in report["ids"]], reports[0]["milliseconds"]

    @asynccontextmanager
    async def fresh(self) -> AsyncIterator[asyncpg.Connection]:
        await self.node("install")
        async with self._stack.connection() as conn:
            yield conn
            await conn.execute(f"DROP SCHEMA {self.schema} CASCADE")

    async def stored(self, conn: asyncpg.Connection) -> int:
        return await conn.fetchval(f"SELECT count(*) FROM {self.table}")

    async def fill(self, conn: asyncpg.Connection, count: int) -> float:
        parts = [[data.decode() for data in part] for part in in_parts(count, ADD_PART)]
        started = time.perf_counter()
        for part in parts:
            await conn.execute(self.add_sql, part)
        return count / (time.perf_counter() - started)

    async def add_in_bulk(self, count: int) -> float:
        async with self.fresh() as conn:
            speed = await self.fill(conn, count)
            require_once_each(range(count), await self.stored(conn), count)
        return speed

    async def add_singly(self, count: int, connections: int) -> float:
        payloads = [msgspec.Raw(payload(n)) for n in range(count)]
        async with self.fresh() as conn:
            seconds, ids, _ = await self.node("add", robots=ROBOTS, connections=connections, payloads=payloads)
            require_once_each(ids, await self.stored(conn), count)
        return count / seconds

    async def drain(self, count: int, **settings: int) -> float:
        async with self.fresh() as conn:
            await self.fill(conn, count)
            await conn.execute(f"ANALYZE {self.table}")
            seconds, ids, _ = await self.node("drain", **settings)
            require_once_each(ids, await conn.fetchval(self.finished_sql, count), count)
        return count / seconds

    async def pick_up(self, seconds: float) -> float:
        pace = {"seconds": seconds, "idle": IDLE_SECONDS, "poll": self.poll_seconds}
        async with self.fresh():
            _, ids, taken = await self.node("pickup", connections=4, payloads=[msgspec.Raw(payload(0))], **pace)
        require_once_each(ids, len(ids), len(taken))
        return statistics.median(taken)


class GraphileRacer(NodeRacer):
    package, schema, table = "graphile-worker", "graphile_worker", "graphile_worker._private_jobs"
    add_sql = """
        SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(
            SELECT ('bench', data, null, null, null, null, null, null)::graphile_worker.job_spec
            FROM unnest($1::json[]) AS data
        ))
    """
    finished_sql = f"SELECT $1 - count(*) FROM {table}"  # It deletes what is finished.

    def drains(self) -> tuple[list[Workload], list[Workload]]:
        return (
            variants(self.drain, robots=[ROBOTS], connections=(4, 10, ROBOTS), batch=[1]),
            variants(self.drain, processes=(1, 2), robots=[24], connections=[8], batch=[BATCH]),
        )


class PgBossRacer(NodeRacer):
    package, schema, table = "pg-boss", "pgboss", "pgboss.job"
    add_sql = "INSERT INTO pgboss.job (name, data) SELECT 'bench', unnest($1::jsonb[])"
    finished_sql = f"SELECT count(*) FROM {table} WHERE state = 'completed' AND $1 > 0"
    poll_seconds = 0.5  # Its shortest.

    def drains(self) -> tuple[list[Workload], list[Workload]]:
        return (
            variants(self.drain, robots=(4, ROBOTS), connections=[8], batch=[1]),
            # Each fetch sorts the backlog, so it is allowed ten times the batch that the others take.
            variants(self.drain, robots=(2, 4), connections=[4], batch=[10 * BATCH]),
        )
