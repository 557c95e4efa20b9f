"""What the race asks of every queue, and the check that it was really done."""

import asyncio
import itertools
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache, partial

import msgspec

ROBOTS = 32
BATCH = 500
BATCH_ROBOTS = 4
BULK = 100_000
IDLE_SECONDS = 0.02  # Between one pickup and the next add.


def payload(n: int) -> bytes:
    """About 300 bytes of JSON."""
    lines = [{"sku": f"SKU-{(n + line) % 977:05}", "qty": line + 1, "price": 19.99} for line in range(3)]
    invoice = {"invoice": f"F-2027-{n:08}", "supplier": "Suministros del Norte, S.L.", "total": n % 9000 + 0.5}
    return msgspec.json.encode(
        invoice | {"currency": "EUR", "cost_centre": "4200", "issued": "2027-03-04", "lines": lines}
    )


@cache
def bulk_payloads() -> list[bytes]:
    return [payload(n) for n in range(BULK)]


def in_parts(count: int, size: int = BULK) -> list[list[bytes]]:
    """`count` payloads, in lists of at most `size`, which divides BULK."""
    return [bulk_payloads()[start % BULK :][: min(size, count - start)] for start in range(0, count, size)]


async def rate(count: int, workers: Sequence[Awaitable[None]]) -> float:
    started = time.perf_counter()
    await asyncio.gather(*workers)
    return count / (time.perf_counter() - started)


def require_once_each(handled: Sequence[int], stored: int, expected: int) -> None:
    if not len(handled) == len(set(handled)) == stored == expected:
        raise SystemExit(
            f"Of {expected} items, {len(handled)} were handled, {len(set(handled))} distinct, {stored} stored."
        )


@asynccontextmanager
async def running(robot: Coroutine) -> AsyncIterator[None]:
    task = asyncio.create_task(robot)
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def pickup_ms(seconds: float, add: Callable[[bytes], Awaitable[object]], picked: asyncio.Queue) -> float:
    """The median time from an add to an idle robot holding the item. The robot puts `(id, time)` in `picked`."""
    taken, ids, end = [], [], time.perf_counter() + seconds
    while time.perf_counter() < end:
        await asyncio.sleep(IDLE_SECONDS)
        data, started = payload(len(taken)), time.perf_counter()
        await add(data)
        item_id, at = await asyncio.wait_for(picked.get(), 60)
        ids.append(item_id)
        taken.append(at - started)
    require_once_each(ids, len(ids) + picked.qsize(), len(taken))
    return statistics.median(taken) * 1000


# Given a number of items, gives items a second. "pickup" is given seconds, and gives milliseconds.
Workload = Callable[[int], Awaitable[float]]


def variants(run: Callable, **choices: Sequence[int]) -> list[Workload]:
    """`run` with each combination of settings. Which is fastest depends on the machine, so the race tries them all."""
    return [partial(run, **dict(zip(choices, values, strict=True))) for values in itertools.product(*choices.values())]
