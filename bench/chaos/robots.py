"""A process of robots. Most of their work succeeds; some fails, waits, pays, or is reported late or with an old lease.

It ends when its stdin closes.
"""

import asyncio
import json
import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bench.chaos.client import Client
from bench.chaos.producers import QUEUES

ROBOTS = 4
LEASE_SECONDS = 3
HABITS = {"succeed": 920, "break": 40, "refuse": 15, "postpone": 10, "pay": 10, "dawdle": 1}
Item = dict[str, Any]


class Robot:
    def __init__(self, client: Client, name: str, tasks: asyncio.TaskGroup) -> None:
        self._client, self._name, self._tasks = client, name, tasks

    async def work(self) -> None:
        client, results = self._client, []
        while True:
            queues = client.random.choice([[*QUEUES, "runs"], *([queue] for queue in QUEUES)])
            claim = {"queues": queues, "limit": client.random.choice([1, 10, 50]), "lease_seconds": LEASE_SECONDS}
            claim["wait_seconds"] = 0.5 if len(queues) > 1 else 0
            reply = (await client.post("/claims", {**claim, "results": results})).json()
            for result, verdict in zip(results, reply["results"], strict=True):
                client.note("reported", **result, ok=verdict["ok"])
            for item in reply["items"]:
                facts = {name: item[name] for name in ("id", "lease", "queue", "reference", "data")}
                client.note("claimed", **facts, robot=self._name)
            results = [result for result in await asyncio.gather(*map(self._handle, reply["items"])) if result]

    async def _handle(self, item: Item) -> Item | None:
        """The result to send with the next claim, if it has not been sent by itself."""
        held = {"id": item["id"], "lease": item["lease"]}
        if earlier := item.get("checkpoint"):  # As the robot that held it before would, were it confused.
            await self._report({**earlier, "outcome": "successful"})
        success = {**held, "outcome": "successful", "output": {"by": self._name}}
        broke = {**held, "outcome": "failed", "error": {"kind": "application", "reason": "it broke"}}
        match self._client.random.choices(list(HABITS), list(HABITS.values()))[0]:
            case "break":
                return broke
            case "refuse":
                await self._report({**held, "outcome": "failed", "error": {"kind": "business", "reason": "no"}})
            case "postpone":
                now = datetime.now(UTC).isoformat()
                return {**held, "outcome": "postponed", "defer_until": now, "checkpoint": held}
            case "pay":
                beat = {"lease": item["lease"], "no_return": True}
                if (await self._client.post(f"/items/{item['id']}/heartbeat", beat, (409,))).is_success:
                    self._client.note("paid", **held, queue=item["queue"], reference=item["reference"])
                    if ending := self._client.random.choice([success, broke, None]):  # Or it says nothing more.
                        await self._report(ending)
            case "dawdle":  # Its result races the expiry.
                self._tasks.create_task(self._report(success, LEASE_SECONDS + self._client.random.random()))
            case _:
                return success
        return None

    async def _report(self, result: Item, delay: float = 0) -> None:
        await asyncio.sleep(delay)
        body = {name: value for name, value in result.items() if name != "id"}
        reply = await self._client.post(f"/items/{result['id']}/result", body, (409,))
        self._client.note("reported", **result, ok=reply.is_success)


async def main(ports: list[int], token: str, journal: str, seed: str) -> None:
    client = Client(ports, token, Path(journal), seed)
    asyncio.get_running_loop().add_reader(sys.stdin, os._exit, 0)
    async with asyncio.TaskGroup() as tasks:
        for number in range(ROBOTS):
            tasks.create_task(Robot(client, f"{seed}/{number}", tasks).work())


if __name__ == "__main__":
    asyncio.run(main(**json.loads(sys.stdin.readline())))
