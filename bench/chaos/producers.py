"""Producers: single and bulk adds, repeated until they are acknowledged."""

import asyncio
from collections.abc import Iterator

from bench.chaos.client import Client

# Only one has unique references, so elsewhere nothing but the idempotency key stops a repeat from doubling an item.
QUEUES = {"plain": {}, "sealed": {"encrypted": True}, "unique": {"unique_references": True}}
PRODUCERS = 6


async def produce(client: Client, numbers: range) -> None:
    calls = _calls(client, numbers)

    async def producer() -> None:
        for queue, some in calls:
            items = [_item(number) for number in some]
            if len(items) == 1:
                reply = await client.post(f"/queues/{queue}/items", items[0])
                client.note("added", queue=queue, numbers=[some[0]], id=reply.json()["id"])
            else:
                reply = await client.post(f"/queues/{queue}/items/bulk", {"items": items})
                client.note("added", queue=queue, numbers=list(some), batch_id=reply.json()["batch_id"])

    await asyncio.gather(*(producer() for _ in range(PRODUCERS)))


def _calls(client: Client, numbers: range) -> Iterator[tuple[str, range]]:
    while numbers:
        size = 1 if client.random.random() < 0.8 else client.random.randint(2, 200)
        yield client.random.choice(list(QUEUES)), numbers[:size]
        numbers = numbers[size:]


def _item(number: int) -> dict[str, object]:
    group = f"g{number // 200}" if number % 50 == 0 else None
    return {"reference": str(number), "data": {"n": number}, "group": group}
