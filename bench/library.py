"""One robot on items that take no work: what the library and `relevo-robot` cost an item."""

import argparse
import asyncio
import os
import secrets
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import msgspec

from bench.relevo_racer import bulk_body
from bench.stack import Stack, machine, running_stack
from bench.wire import Wire
from relevo_client import AsyncClient, Client

ROUNDS = 3


def blocking(stack: Stack, token: str, queue: str, batch: int) -> None:
    with Client(stack.url, token) as client:
        client.work(queue, lambda item: None, until_idle=True, batch=batch)


def awaiting(stack: Stack, token: str, queue: str, batch: int) -> None:
    async def nothing(item: object) -> None:
        pass

    async def work() -> None:
        async with AsyncClient(stack.url, token) as client:
            await client.work(queue, nothing, until_idle=True, batch=batch)

    asyncio.run(work())


def wrapping(stack: Stack, token: str, queue: str) -> None:
    command = [sys.executable, "-m", "relevo_client.command", "--quiet", "--until-idle", queue, "--", "true"]
    subprocess.run(command, env=os.environ | {"RELEVO_URL": stack.url, "RELEVO_TOKEN": token}, check=True)


def bare_socket(stack: Stack, token: str, queue: str) -> None:
    """The floor for one item at a time: a round trip and a durable commit, with next to no client."""

    async def work() -> None:
        wire, results = await Wire.open(stack.port, token), []
        while True:
            body = msgspec.json.encode({"queues": [queue], "results": results})
            if not (items := msgspec.json.decode(await wire.post(b"/api/v1/claims", body))["items"]):
                return wire.close()
            results = [{"id": items[0]["id"], "lease": items[0]["lease"], "outcome": "successful"}]

    asyncio.run(work())


def measure(stack: Stack, token: str, robot: Callable[[Stack, str, str], None], count: int) -> tuple[float, float]:
    """Items a second, and the robot's microseconds of CPU an item."""
    name = secrets.token_hex(8)
    stack.post("/queues", {"name": name, "encrypted": True})
    stack.admin.post(f"/queues/{name}/items/bulk", content=bulk_body(count)).raise_for_status()
    started, cpu_before = time.perf_counter(), sum(os.times()[:4])
    robot(stack, token, name)
    seconds, cpu = time.perf_counter() - started, sum(os.times()[:4]) - cpu_before
    unfinished = stack.admin.get(f"/queues/{name}/items", params={"filter": "status ne 'successful'"})
    assert unfinished.raise_for_status().json()["items"] == []
    return count / seconds, cpu / count * 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=5_000, help="batched runs take ten times as many")
    size = parser.parse_args().items
    runs = [
        ("a bare socket", bare_socket, size),
        ("Client", partial(blocking, batch=1), size),
        ("AsyncClient", partial(awaiting, batch=1), size),
        ("Client, batch=50", partial(blocking, batch=50), size * 10),
        ("AsyncClient, batch=50", partial(awaiting, batch=50), size * 10),
        ("relevo-robot -- true", wrapping, size // 2),
    ]
    with running_stack() as running:
        robots_token = running.post("/robots", {"name": "bench"})["token"]
        measure(running, robots_token, bare_socket, 300)
        rounds = [[measure(running, robots_token, run, items) for _, run, items in runs] for _ in range(ROUNDS)]
    print(f"{machine()}. One robot, on an encrypted queue. Medians of {ROUNDS} interleaved runs:")
    for (title, *_), *figures in zip(runs, *rounds, strict=True):
        rate, cpu = map(statistics.median, zip(*figures, strict=True))
        print(f"{title:<24}{rate:>8,.0f} items a second; the robot takes {cpu:,.0f} µs of CPU an item")
