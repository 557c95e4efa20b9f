"""Relevo in the race through its Orchestrator door: StartTransaction, then SetTransactionResult."""

import asyncio

from bench.relevo_racer import RelevoRacer
from bench.wire import Wire
from bench.workloads import ROBOTS, Workload, rate, require_once_each

QUEUES = b"/org/tenant/orchestrator_/odata/Queues"
FOLDER = b"X-UIPATH-FolderPath: Shared\r\n"
SUCCESS = b'{"transactionResult":{"IsSuccessful":true}}'


class OrchestratorRacer(RelevoRacer):
    """RelevoRacer with one more workload."""

    def workloads(self) -> dict[str, Workload]:
        return super().workloads() | {"orchestrator door": self.drain_through_the_door}

    async def drain_through_the_door(self, count: int) -> float:
        queue, handled = self.new_queue(), []
        await self.fill(queue, count)
        await asyncio.sleep(0.5)
        start = b'{"transactionData":{"Name":"%b"}}' % queue["name"].encode()

        async def work(wire: Wire) -> None:
            while item := await wire.post(QUEUES + b"/UiPathODataSvc.StartTransaction", start):
                at = item.index(b'"Id":') + len(b'"Id":')
                handled.append(int(item[at : item.index(b",", at)]))
                await wire.post(QUEUES + b"(%d)/UiPathODataSvc.SetTransactionResult" % handled[-1], SUCCESS)
            wire.close()

        wires = [await Wire.open(self.stack.port, self.token, FOLDER) for _ in range(ROBOTS)]
        speed = await rate(count, [work(wire) for wire in wires])
        require_once_each(handled, await self.stored(queue, "results WHERE status = 'successful'"), count)
        return speed
