"""pgqueuer in the race: straight to PostgreSQL through its `Queries`, with no HTTP and no encryption."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from importlib.metadata import version

import asyncpg
from pgqueuer import AsyncpgDriver, Queries
from pgqueuer.ports.repository import EntrypointExecutionParameter

from bench.stack import Stack
from bench.workloads import (
    BATCH,
    ROBOTS,
    Workload,
    in_parts,
    payload,
    pickup_ms,
    rate,
    require_once_each,
    running,
    variants,
)

ADD_PART = 5_000  # A large add is faster in parts.
ENTRYPOINTS = {"bench": EntrypointExecutionParameter(concurrency_limit=0)}
LEASE = timedelta(seconds=60)


class PgqueuerRacer:
    name = f"pgqueuer {version('pgqueuer')}"

    def __init__(self, stack: Stack) -> None:
        self._url = stack.database_url

    def workloads(self) -> dict[str, list[Workload]]:
        return {
            "one at a time": variants(self.drain, connections=(2, 4, 8), limit=[1]),
            "batches": variants(self.drain, connections=(2, 4), limit=[BATCH]),
            "single adds": variants(self.add_singly, connections=(2, 4, 8, ROBOTS)),
            "bulk add": [self.add_in_bulk],
            "pickup": [self.pick_up],
        }

    @asynccontextmanager
    async def fresh(self, connections: int) -> AsyncIterator[tuple[asyncpg.Connection, list[Queries]]]:
        conns = [await asyncpg.connect(self._url) for _ in range(connections)]
        clients = [Queries(AsyncpgDriver(conn)) for conn in conns]
        await clients[0].install()
        yield conns[0], clients
        await clients[0].uninstall()
        for conn in conns:
            await conn.close()

    async def fill(self, client: Queries, count: int) -> float:
        parts = in_parts(count, ADD_PART)
        started = time.perf_counter()
        for part in parts:
            await client.enqueue(["bench"] * len(part), part, [0] * len(part))
        return count / (time.perf_counter() - started)

    async def add_in_bulk(self, count: int) -> float:
        async with self.fresh(1) as (conn, (client,)):
            speed = await self.fill(client, count)
            require_once_each(range(count), await conn.fetchval("SELECT count(*) FROM pgqueuer"), count)
        return speed

    async def add_singly(self, count: int, connections: int) -> float:
        ids, payloads = [], iter([payload(n) for n in range(count)])

        async def produce(client: Queries) -> None:
            for data in payloads:
                ids.extend(await client.enqueue("bench", data))

        async with self.fresh(connections) as (conn, clients):
            speed = await rate(count, [produce(client) for client in clients])
            require_once_each(ids, await conn.fetchval("SELECT count(*) FROM pgqueuer"), count)
        return speed

    async def drain(self, count: int, connections: int, limit: int) -> float:
        handled = []

        async def work(client: Queries) -> None:
            manager = uuid.uuid4()
            while jobs := await client.dequeue(limit, ENTRYPOINTS, manager, None, LEASE):
                handled.extend([job.id for job in jobs])
                await client.log_jobs([(job, "successful", None) for job in jobs])

        async with self.fresh(connections) as (conn, clients):
            await self.fill(clients[0], count)
            await conn.execute("ANALYZE pgqueuer")
            speed = await rate(count, [work(client) for client in clients])
            logged = await conn.fetchval("SELECT count(*) FROM pgqueuer_log WHERE status = 'successful'")
        require_once_each(handled, logged, count)
        return speed

    async def pick_up(self, seconds: float) -> float:
        picked, changed, manager = asyncio.Queue(), asyncio.Event(), uuid.uuid4()

        async def work(client: Queries) -> None:
            while await changed.wait():
                changed.clear()
                for job in await client.dequeue(1, ENTRYPOINTS, manager, None, LEASE):
                    picked.put_nowait((job.id, time.perf_counter()))
                    await client.log_jobs([(job, "successful", None)])

        async with self.fresh(2) as (conn, (robot, producer)):
            await conn.add_listener("ch_pgqueuer", lambda *_: changed.set())
            async with running(work(robot)):
                return await pickup_ms(seconds, partial(producer.enqueue, "bench"), picked)
