"""One server process under too much: waiting robots, large bodies, a database outage, and SIGTERM."""

import argparse
import asyncio
import json
import os
import resource
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

from bench.chaos.proxy import proxy_to
from bench.stack import Stack, machine, running_stack
from relevo.base.embedded_postgres import embedded_postgres
from relevo.base.settings import Settings
from relevo.web.admission import MAX_REQUESTS
from tests.support.processes import ServerProcess

TOKEN = "the-admin-token-of-the-overload-benchmark"
WAIT = json.dumps({"queues": ["q"], "wait_seconds": 60}).encode()
ADD = json.dumps({"data": {}}).encode()
BLOCK_BYTES = 256 * 1024


async def post(port: int, token: str, path: str, body: bytes) -> int | str:
    """The reply's status, on a connection of its own."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST /api/v1{path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(body)}"
    try:
        writer.write(f"{head}\r\n\r\n".encode())
        for start in range(0, len(body), BLOCK_BYTES):
            writer.write(body[start : start + BLOCK_BYTES])
            await writer.drain()
        return int((await reader.readline()).split()[1])
    except (OSError, IndexError):
        return "no reply"
    finally:
        writer.close()


async def waiting_robots(stack: Stack, count: int) -> list[asyncio.Task]:
    robots = []
    for _ in range(0, count, 250):
        robots += [asyncio.create_task(post(stack.port, stack.admin_token, "/claims", WAIT)) for _ in range(250)]
        await asyncio.sleep(0.1)
    await asyncio.sleep(2)
    return robots


def answered(calls: list[asyncio.Task]) -> dict:
    return dict(Counter(call.result() for call in calls if call.done()))


async def too_many_robots(stack: Stack, count: int) -> None:
    robots = await waiting_robots(stack, count)
    print(f"{len(robots):,} waiting robots: {stack.memory_mb():.0f} MB")
    started = time.monotonic()
    await post(stack.port, stack.admin_token, "/queues/q/items", ADD)
    await asyncio.wait(robots, return_when=asyncio.FIRST_COMPLETED)
    seconds = time.monotonic() - started
    await asyncio.sleep(1)
    print(f"one item: claimed after {seconds * 1000:.0f} ms; replies {answered(robots)}")

    more = await waiting_robots(stack, MAX_REQUESTS + 2_000 - count)
    print(f"{len(robots + more):,} robots: replies {answered(more)}; peak {stack.memory_mb(peak=True):.0f} MB")
    for robot in more:
        robot.cancel()
    await asyncio.sleep(2)

    waiting = [robot for robot in robots if not robot.done()]
    started = time.monotonic()
    os.kill(stack.pid, signal.SIGTERM)
    await asyncio.wait(waiting)
    while Path(f"/proc/{stack.pid}/stat").read_text().split()[2] != "Z":
        await asyncio.sleep(0.02)
    print(f"SIGTERM with {len(waiting):,} waiting: ended in {time.monotonic() - started:.1f} s; {answered(waiting)}")


async def too_many_bytes(stack: Stack, callers: int) -> None:
    body = json.dumps({"items": [{"data": {"text": "x" * 1_000}}] * 99_000}).encode()
    for _ in range(3):  # Later rounds show whether the first left anything behind.
        calls = [post(stack.port, stack.admin_token, "/queues/q/items/bulk", body) for _ in range(callers)]
        statuses = dict(Counter(await asyncio.gather(*calls)))
        print(
            f"{callers} bulk adds of {len(body) / 1e6:.0f} MB at once: {statuses}; peak {stack.memory_mb(True):.0f} MB"
        )


async def outage(database_url: str, folder: str, seconds: int) -> None:
    database_port = urlsplit(database_url).port
    async with proxy_to(database_port) as network:
        url = database_url.replace(f":{database_port}/", f":{network.port}/")
        with ServerProcess(Settings(data_dir=folder, database_url=url, admin_token=TOKEN)) as server:
            port = urlsplit(await asyncio.to_thread(server.ready)).port
            await post(port, TOKEN, "/queues", b'{"name": "q"}')
            robot = asyncio.create_task(post(port, TOKEN, "/claims", WAIT))
            await asyncio.sleep(1)
            lines, network.attempts, network.refusing = server.log().count("\n"), 0, True
            network.cut()
            await asyncio.sleep(seconds)
            attempts, lines, network.refusing = network.attempts, server.log().count("\n") - lines, False
            recovered = time.monotonic()
            async with asyncio.timeout(30):
                while await post(port, TOKEN, "/queues/q/items", ADD) != 201:
                    await asyncio.sleep(0.02)
                status = await robot
            print(
                f"database refusing for {seconds} s: {attempts} attempts, {lines} log lines; "
                f"the waiting robot got {status} {time.monotonic() - recovered:.2f} s after it came back"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robots", type=int, default=5_000)
    parser.add_argument("--bodies", type=int, default=20)
    parser.add_argument("--outage-seconds", type=int, default=20)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    print(machine())
    for trial, size in (too_many_robots, options.robots), (too_many_bytes, options.bodies):
        with running_stack() as stack:
            stack.post("/queues", {"name": "q"})
            asyncio.run(trial(stack, size))
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder, "postgres")) as url:
        asyncio.run(outage(url, folder, options.outage_seconds))


main()
