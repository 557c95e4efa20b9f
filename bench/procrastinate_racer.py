"""procrastinate in the race: straight to PostgreSQL through its job manager. It cannot fetch a batch."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import msgspec
from procrastinate import App, PsycopgConnector
from procrastinate.jobs import Status

from bench.stack import Stack
from bench.workloads import ROBOTS, Workload, in_parts, payload, pickup_ms, rate, require_once_each, running, variants

ADD_PART = 1_000

logging.getLogger("procrastinate").setLevel(logging.ERROR)


class ProcrastinateRacer:
    name = f"procrastinate {version('procrastinate')}"

    def __init__(self, stack: Stack) -> None:
        self._stack = stack

    def workloads(self) -> dict[str, list[Workload]]:
        return {
            "one at a time": variants(self.drain, connections=(4, 8)),
            "single adds": variants(self.add_singly, connections=(2, 8)),
            "bulk add": [self.add_in_bulk],
            "pickup": [self.pick_up],
        }

    @asynccontextmanager
    async def fresh(self, connections: int = 4) -> AsyncIterator[App]:
        connector = PsycopgConnector(
            conninfo=self._stack.database_url,
            kwargs={"options": "-c search_path=procrastinate"},
            min_size=connections,
            json_dumps=msgspec.json.encode,
            json_loads=msgspec.json.decode,
        )
        async with self._stack.connection() as self._conn:
            await self._conn.execute("CREATE SCHEMA procrastinate")
            async with App(connector=connector).open_async() as app:
                await app.schema_manager.apply_schema_async()
                yield app
            await self._conn.execute("DROP SCHEMA procrastinate CASCADE")

    async def stored(self, status: str) -> int:
        return await self._conn.fetchval(
            "SELECT count(*) FROM procrastinate.procrastinate_jobs WHERE status = $1", status
        )

    async def fill(self, app: App, count: int) -> float:
        parts = [[{"data": msgspec.Raw(data)} for data in part] for part in in_parts(count, ADD_PART)]
        started = time.perf_counter()
        for part in parts:
            await app.configure_task("bench").batch_defer_async(*part)
        return count / (time.perf_counter() - started)

    async def add_in_bulk(self, count: int) -> float:
        async with self.fresh() as app:
            speed = await self.fill(app, count)
            require_once_each(range(count), await self.stored("todo"), count)
        return speed

    async def add_singly(self, count: int, connections: int) -> float:
        ids, payloads = [], iter([msgspec.Raw(payload(n)) for n in range(count)])

        async def produce(app: App) -> None:
            task = app.configure_task("bench")
            for data in payloads:
                ids.append(await task.defer_async(data=data))

        async with self.fresh(connections) as app:
            speed = await rate(count, [produce(app) for _ in range(ROBOTS)])
            require_once_each(ids, await self.stored("todo"), count)
        return speed

    async def drain(self, count: int, connections: int) -> float:
        handled = []

        async def work(app: App) -> None:
            worker = await app.job_manager.register_worker()
            while job := await app.job_manager.fetch_job(None, worker):
                handled.append(job.id)
                await app.job_manager.finish_job(job, Status.SUCCEEDED, delete_job=False)

        async with self.fresh(connections) as app:
            await self.fill(app, count)
            await self._conn.execute("ANALYZE procrastinate.procrastinate_jobs")
            speed = await rate(count, [work(app) for _ in range(connections)])
            require_once_each(handled, await self.stored("succeeded"), count)
        return speed

    async def pick_up(self, seconds: float) -> float:
        picked = asyncio.Queue()
        async with self.fresh() as app:

            @app.task(name="bench", pass_context=True)
            async def task(context, data) -> None:
                picked.put_nowait((context.job.id, time.perf_counter()))

            async with running(app.run_worker_async(install_signal_handlers=False)):
                return await pickup_ms(seconds, lambda data: task.defer_async(data=msgspec.Raw(data)), picked)
