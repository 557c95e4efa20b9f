"""Relevo in the race: over HTTP, with a robot's token, on an encrypted queue with a schema, history kept."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial

import msgspec

from bench.stack import Stack
from bench.wire import Wire
from bench.workloads import (
    BATCH,
    BATCH_ROBOTS,
    BULK,
    ROBOTS,
    Workload,
    bulk_payloads,
    payload,
    pickup_ms,
    rate,
    require_once_each,
    running,
)

SCHEMA = {
    "type": "object",
    "required": ["invoice"],
    "properties": {"invoice": {"type": "string"}, "total": {"minimum": 0}},
}
CLAIMS = b"/api/v1/claims"


class Held(msgspec.Struct):
    id: int
    lease: str
    data: msgspec.Raw


class Reply(msgspec.Struct):
    items: list[Held]


decode_reply = msgspec.json.Decoder(Reply).decode


@cache
def bulk_body(count: int) -> bytes:
    return b'{"items":[%b]}' % b",".join(b'{"data":%b}' % data for data in bulk_payloads()[:count])


def successes(items: list[Held]) -> bytes:
    return b",".join([b'{"id":%d,"lease":"%b","outcome":"successful"}' % (i.id, i.lease.encode()) for i in items])


class RelevoRacer:
    name = "Relevo"

    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.token = stack.post("/robots", {"name": "bench"})["token"]
        self._numbers = itertools.count(1)

    def workloads(self) -> dict[str, Workload]:
        return {
            "report and claim": partial(self.drain, robots=ROBOTS, limit=1),
            "claim, then report": partial(self.drain, robots=ROBOTS, limit=1, two_calls=True),
            "batches": partial(self.drain, robots=BATCH_ROBOTS, limit=BATCH),
            "single adds": self.add_singly,
            "bulk add": self.add_in_bulk,
            "pickup": self.pick_up,
        }

    def new_queue(self, **settings: object) -> dict:
        body = {"name": f"bench-{next(self._numbers)}", "encrypted": True, "schemas": {"data": SCHEMA}}
        return self.stack.post("/queues", body | settings)

    @asynccontextmanager
    async def wires(self, count: int) -> AsyncIterator[list[Wire]]:
        wires = [await Wire.open(self.stack.port, self.token) for _ in range(count)]
        yield wires
        for wire in wires:
            wire.close()

    async def fill(self, queue: dict, count: int) -> float:
        bodies = [bulk_body(min(BULK, count - start)) for start in range(0, count, BULK)]

        async def produce(wire: Wire) -> None:
            for body in bodies:
                await wire.post(b"/api/v1/queues/%b/items/bulk" % queue["name"].encode(), body)

        async with self.wires(1) as (wire,):
            return await rate(count, [produce(wire)])

    async def stored(self, queue: dict, rows: str) -> int:
        async with self.stack.connection() as conn:
            return await conn.fetchval(f"SELECT count(*) FROM {rows} AND queue_id = $1", queue["id"])

    async def add_in_bulk(self, count: int) -> float:
        queue = self.new_queue()
        speed = await self.fill(queue, count)
        require_once_each(range(count), await self.stored(queue, "waiting WHERE true"), count)
        return speed

    async def add_singly(self, count: int) -> float:
        queue, ids = self.new_queue(), []
        path = b"/api/v1/queues/%b/items" % queue["name"].encode()
        bodies = iter([b'{"data":%b}' % payload(n) for n in range(count)])

        async def produce(wire: Wire) -> None:
            for body in bodies:
                reply = await wire.post(path, body)
                ids.append(int(reply[6 : reply.index(b",")]))

        async with self.wires(ROBOTS) as wires:
            speed = await rate(count, [produce(wire) for wire in wires])
        require_once_each(ids, await self.stored(queue, "waiting WHERE true"), count)
        return speed

    async def drain(self, count: int, robots: int, limit: int, two_calls: bool = False) -> float:
        queue, handled = self.new_queue(), []
        await self.fill(queue, count)
        claim = b'{"queues":["%b"],"lease_seconds":60,"limit":%d,"wait_seconds":0,"results":[%%b]}'
        claim %= (queue["name"].encode(), limit)

        async def work(wire: Wire) -> None:
            results = b""
            while items := decode_reply(await wire.post(CLAIMS, claim % results)).items:
                handled.extend([item.id for item in items])
                if two_calls:
                    result = b'{"lease":"%b","outcome":"successful"}' % items[0].lease.encode()
                    await wire.post(b"/api/v1/items/%d/result" % items[0].id, result)
                else:
                    results = successes(items)

        async with self.wires(robots) as wires:
            speed = await rate(count, [work(wire) for wire in wires])
        require_once_each(handled, await self.stored(queue, "results WHERE status = 'successful'"), count)
        return speed

    async def pick_up(self, seconds: float) -> float:
        name, picked = self.new_queue()["name"].encode(), asyncio.Queue()
        claim = b'{"queues":["%b"],"wait_seconds":30,"lease_seconds":60,"results":[%%b]}' % name

        async def work(wire: Wire) -> None:
            items = []
            while True:
                items = decode_reply(await wire.post(CLAIMS, claim % successes(items))).items
                for item in items:
                    picked.put_nowait((item.id, time.perf_counter()))

        async with self.wires(2) as (robot, producer), running(work(robot)):
            path = b"/api/v1/queues/%b/items" % name
            return await pickup_ms(seconds, lambda data: producer.post(path, b'{"data":%b}' % data), picked)
