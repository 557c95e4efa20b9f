"""Queues kept stocked, and 32 robots that report and claim on them for as long as they are asked to."""

import asyncio
import itertools
import time
from array import array
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from bench.relevo_racer import CLAIMS, RelevoRacer, bulk_body, decode_reply, successes
from bench.wire import Wire
from bench.workloads import BULK, ROBOTS, bulk_payloads, require_once_each

FAILURE = b'{"id":%d,"lease":"%b","outcome":"failed","error":{"kind":"application","code":"503","reason":"ERP down"}}'


class RanDry(Exception):
    """The stock was too small for the run, whose rate therefore says nothing."""


class Load:
    def __init__(
        self,
        racer: RelevoRacer,
        queues: int = 1,
        body: Callable[[int], bytes] = bulk_body,
        fail_every: int = 0,
        reserve: int = 0,
        names_per_claim: int = 1,
    ) -> None:
        self.racer, self._body, self._fail_every, self._reserve = racer, body, fail_every, reserve
        self.queues = [racer.new_queue(retry={"max_retries": 50} if fail_every else None) for _ in range(queues)]
        claim = b'{"queues":["%b"],"lease_seconds":60,"limit":%%d,"wait_seconds":0,"results":[%%b]}'
        names = [queue["name"].encode() for queue in self.queues]
        self._claims = itertools.cycle(
            [claim % b'","'.join(names[at : at + names_per_claim]) for at in range(0, queues, names_per_claim)]
        )
        self._handled, self._results = array("q"), itertools.count(1)
        self._to_replace, self._added = asyncio.Semaphore(0), 0
        self._working = self._replacing = self._dry = False

    async def add(self, queue: dict, count: int, body: Callable[[int], bytes]) -> None:
        async with self.racer.wires(1) as (wire,):
            for start in range(0, count, BULK):
                path = b"/api/v1/queues/%b/items/bulk" % queue["name"].encode()
                await wire.post(path, body(min(BULK, count - start)))
        self._added += max(count, 0)

    async def _count(self, rows: str) -> dict[int, int]:
        query = f"SELECT queue_id, count(*) FROM {rows} AND queue_id = ANY($1) GROUP BY 1"
        async with self.racer.stack.connection() as conn:
            return dict(await conn.fetch(query, [queue["id"] for queue in self.queues]))

    async def stock(self, count: int) -> None:
        """Add what it takes for `count` items, and the reserve, to be ready."""
        ready = await self._count("waiting WHERE state = 'ready'")
        for queue in self.queues:
            wanted = (count + self._reserve) // len(self.queues)
            await self.add(queue, wanted - ready.get(queue["id"], 0), self._body)

    async def _work(self, wire: Wire) -> None:
        results = b""
        while self._working:
            items = decode_reply(await wire.post(CLAIMS, next(self._claims) % (1, results))).items
            if not items:
                self._dry = True
                return
            self._handled.append(items[0].id)
            if self._replacing:
                self._to_replace.release()
            fails = self._fail_every and next(self._results) % self._fail_every == 0
            results = FAILURE % (items[0].id, items[0].lease.encode()) if fails else successes(items)
        await wire.post(CLAIMS, next(self._claims) % (0, results))

    async def _produce(self, wire: Wire) -> None:
        path = b"/api/v1/queues/%b/items" % self.queues[0]["name"].encode()
        for data in itertools.cycle(bulk_payloads()[:1000]):
            await self._to_replace.acquire()
            if not self._working:
                return
            await wire.post(path, b'{"data":%b}' % data)
            self._added += 1

    @asynccontextmanager
    async def working(self, producers: int = 0) -> AsyncIterator[None]:
        """Producers add one item for each that is claimed."""
        self._working, self._replacing, self._dry = True, producers > 0, False
        async with self.racer.wires(ROBOTS + producers) as wires:
            tasks = asyncio.gather(*map(self._work, wires[:ROBOTS]), *map(self._produce, wires[ROBOTS:]))
            try:
                yield
            finally:
                self._working = False
                for _ in range(producers):
                    self._to_replace.release()
                await tasks

    async def rate(self, seconds: float) -> float:
        started, before = time.perf_counter(), len(self._handled)
        await asyncio.sleep(seconds)
        if self._dry:
            raise RanDry("The queue ran dry, since the robots went far faster than in the first run.")
        return (len(self._handled) - before) / (time.perf_counter() - started)

    async def check_once_each(self) -> None:
        finished = await self._count("results WHERE account_id IS NOT NULL")
        waiting = await self._count("waiting WHERE true")
        retries = len(self._handled) // self._fail_every if self._fail_every else 0
        require_once_each(self._handled, sum(finished.values()), self._added + retries - sum(waiting.values()))
