"""What bench/wide.py times through the Orchestrator door, the robot library, the commands and the console."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec

from bench.console import PAGES, signed_in
from bench.library import awaiting, blocking
from bench.stack import serving
from bench.wide_meter import Meter, orders, queues_file, require
from relevo_client import AsyncClient, Client

DOOR_LISTS = """
    QueueItems
    QueueItems?$top=100&$count=true&$filter=QueueDefinitionId eq {queue_id} and Status eq 'Failed'
    QueueItems?$top=100&$orderby=EndProcessing desc&$expand=Robot,QueueDefinition
    QueueItems?$top=100&$skip=5000&$select=Id,Status
    QueueItems({item})/UiPathODataSvc.GetItemProcessingHistory
    QueueItemEvents?$top=100
    QueueItemEvents/UiPath.Server.Configuration.OData.GetQueueItemEventsHistory(queueItemId={item})
    QueueItemComments
    QueueDefinitions
    QueueDefinitions?$filter=Name eq 'big'
    QueueProcessingRecords/UiPathODataSvc.RetrieveQueuesProcessingStatus
    QueueProcessingRecords/UiPathODataSvc.RetrieveLastDaysProcessingRecords(daysNo=30,queueDefinitionId=-1)
    QueueRetention
    Folders
"""
QUICK_COMMANDS = (
    *("queues list", "items list big", "items add big --set town=Porto", "batches list big", "review exceptions big"),
    *("schedules list", "monitor", "monitor queues", "forecast big", "planner"),
)
LONG_COMMANDS = (
    *("upload typed in.csv", "download items out.csv --queue typed", "items list typed --limit {tenth}"),
    *("items list typed --limit {all} --json", "apply relevo.yaml", "export"),
)


def time_door(meter: Meter) -> None:
    odata = f"{meter.stack.url}/org/tenant/orchestrator_/odata/"
    meter.read("Orchestrator: lists", [line.strip() for line in DOOR_LISTS.strip().splitlines()], odata)
    queue_id = meter.queue("door")
    items = [{"Reference": item["reference"], "SpecificContent": item["data"]} for item in orders(meter.items)]
    body = msgspec.json.encode({"queueName": "door", "queueItems": items})
    meter.call("Orchestrator: bulk add", "", "POST", f"{odata}Queues/UiPathODataSvc.BulkAddQueueItems", content=body)
    require(meter.sql("SELECT count(*) FROM waiting WHERE queue_id = $1", queue_id), meter.items, "Added")


def time_library(meter: Meter) -> None:
    async def use(client: Client | AsyncClient, robot: Callable[..., None]) -> None:
        async def call(case: str, method: Callable, *arguments: object) -> object:
            with meter.timing(f"Library, `{queue}`", case):
                answer = method(queue, *arguments) if case != "results" else method(*arguments)
                return await answer if isinstance(answer, Awaitable) else answer

        queue, results = type(client).__name__, Path(meter.folder, "results.csv")
        meter.queue(queue)
        await call("upload", client.upload, meter.sheet)
        with meter.timing(f"Library, `{queue}`", "work, `batch=50`"):
            await asyncio.to_thread(robot, meter.stack, meter.stack.admin_token, queue, 50)
        require(meter.stack.admin.get(f"/queues/{queue}/counts").json()["successful"], meter.items, "Worked")
        report = await call("add_bulk", client.add_bulk, orders(meter.items))
        await call("results", client.download_results, report["batch_id"], results)
        require(results.read_bytes().count(b"\n"), meter.items + 1, "Lines of results")

    async def use_both() -> None:
        with Client(meter.stack.url, meter.stack.admin_token) as client:
            await use(client, blocking)
        async with AsyncClient(meter.stack.url, meter.stack.admin_token) as client:
            await use(client, awaiting)

    asyncio.run(use_both())


def time_commands(meter: Meter) -> None:
    assert meter.names and meter.sheet
    for line in QUICK_COMMANDS:
        meter.command("Commands: everyday", line)
    meter.queue("typed")
    Path(meter.folder, "relevo.yaml").write_text(queues_file("Unit", meter.items // 100))
    for line in LONG_COMMANDS:
        meter.command("Commands: in bulk", line)


def time_console(meter: Meter) -> None:
    with signed_in(meter.stack) as console:
        meter.read("Console: pages", PAGES.split(), client=console)


def time_starting(meter: Meter) -> None:
    """From the command to the first answer, its own PostgreSQL's start included."""
    for _ in range(3):
        meter.command("Help (target 0.3 s)", "--help")
    folder = str(Path(meter.folder, "own"))
    with serving(folder) as stack:
        first_life = Meter(stack, folder, meter.items)
        first_life.queue("kept")
        first_life.fill("kept")
    started = time.perf_counter()
    with serving(folder) as stack:
        while not stack.admin.get(f"{stack.url}/health/ready").is_success:
            time.sleep(0.01)
        meter.note("Warm start until ready (target 2 s)", "", time.perf_counter() - started, stack.memory_mb(peak=True))
