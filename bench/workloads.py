"""What the race asks of every queue, and the check that it was really done."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

import msgspec

ROBOTS = 32
BATCH = 500
BATCH_ROBOTS = 4
BULK = 100_000


def payload(n: int) -> bytes:
    """About 300 bytes of JSON."""
    lines = [{"sku": f"SKU-{(n + line) % 977:05}", "qty": line + 1, "price": 19.99} for line in range(3)]
    invoice = {"invoice": f"F-2027-{n:08}", "supplier": "Suministros del Norte, S.L.", "total": n % 9000 + 0.5}
    return msgspec.json.encode(
        invoice | {"currency": "EUR", "cost_centre": "4200", "issued": "2027-03-04", "lines": lines}
    )


async def rate(count: int, workers: Sequence[Awaitable[None]]) -> float:
    started = time.perf_counter()
    await asyncio.gather(*workers)
    return count / (time.perf_counter() - started)


def require_once_each(handled: Sequence[int], stored: int, expected: int) -> None:
    if not len(handled) == len(set(handled)) == stored == expected:
        raise SystemExit(
            f"Of {expected} items, {len(handled)} were handled, {len(set(handled))} distinct, {stored} stored."
        )


Workload = Callable[[int], Awaitable[float]]  # Given a number of items, gives items a second.
