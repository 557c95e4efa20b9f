"""What bench/wide.py times through the API. Each part checks that the work was really done."""

import asyncio
import time

import msgspec

from bench.stack import Stack
from bench.wide_meter import FAILURE, SUCCESS, Meter, orders, queues_file, require

FILTERS = (
    "reference eq '{reference}'",
    "contains(reference, 'nowhere')",
    "status eq 'failed' and error/code eq '503'",
    "finished_at lt {soon}",
    "due_at lt {soon}",
    "batch_id eq {orders}",
)
LISTS = "/queues /schedules /runs /next-runs /audit /tags /counts /items/count /items/{item}/timeline /exceptions"
MONITORING = """
    /monitoring/queues /monitoring/attention /monitoring/robots /monitoring/schedules /queues/big/status
    /queues/big/history?period=month /queues/big/errors /queues/big/exceptions /queues/big/forecast /planner
"""


def time_reading(meter: Meter) -> None:
    meter.read("API: searches", [f"/queues/big/items?filter={text}" for text in FILTERS])
    meter.read("API: lists", LISTS.split())
    meter.read("API: monitoring, forecast, planner", MONITORING.split())
    meter.read("API: monitoring, forecast, planner", ["/metrics"], meter.stack.url)


def time_files(meter: Meter) -> None:
    batch = meter.names["orders"]
    for case, path in ("items", f"/items/export?filter=batch_id eq {batch}&"), ("batch", f"/batches/{batch}/results?"):
        lines = meter.call("API: exports", f"{case}, CSV", "GET", f"{path}format=csv").text.count("\n")
        require(lines, meter.items + 1, f"Lines exported of {case}")
        workbook = meter.call("API: exports", f"{case}, xlsx", "GET", f"{path}format=xlsx").content
    for case, route, content in (
        ("bulk add", "items/bulk", msgspec.json.encode({"items": orders(meter.items)})),
        ("CSV", "uploads", meter.sheet.read_bytes()),
        ("xlsx", "uploads", workbook),
    ):
        meter.queue(case)
        report = meter.call("API: bulk add and uploads", case, "POST", f"/queues/{case}/{route}", content=content)
        require(report.json()["added"], meter.items, f"Added by {case}")


def time_actions(meter: Meter) -> None:
    def act(action: str, status: str, **fields: object) -> None:
        body = {"action": action, "queue": "act", "filter": f"status eq '{status}'", **fields}
        report = meter.call("API: bulk actions", action, "POST", "/items/actions", json=body).json()
        require(report["done"], meter.items, f"Bulk {action}")

    queue_id = meter.queue("act")
    meter.fill("act")
    act("prioritize", "new", priority="high")
    act("edit", "new", set_data={"town": "Porto"})
    meter.work_off("act", meter.items, FAILURE)
    act("mark", "failed", review_status="in_review")
    act("retry", "failed")
    act("delete", "new")
    meter.call("API: bulk actions", "cancel a batch", "POST", f"/batches/{meter.fill('act')}/cancel")
    require(meter.sql("SELECT count(*) FROM waiting WHERE queue_id = $1", queue_id), 0, "Waiting after a cancel")


def time_retention(meter: Meter) -> None:
    for action in ("delete", "archive"):
        queue_id = meter.queue(action, retention={"days": 30, "action": action})
        meter.fill(action)
        meter.work_off(action, meter.items, SUCCESS)
        meter.sql("UPDATE results SET finished_at = finished_at - interval '40 days' WHERE queue_id = $1", queue_id)
        with meter.timing("Retention", action):
            seconds = asyncio.run(asyncio.wait_for(removal_seconds(meter.stack, queue_id, meter.items), 600))
        meter.figures["Retention"][action] = meter.figures["Retention"][action]._replace(seconds=seconds)


async def removal_seconds(stack: Stack, queue_id: int, items: int) -> float:
    """The duty starts when it likes, so it is timed from its first step's end, and that step is added pro rata."""
    query = "SELECT coalesce(sum(n), 0)::int FROM removed_counts WHERE queue_id = $1"
    async with stack.connection() as conn:
        while not (first := await conn.fetchval(query, queue_id)):
            await asyncio.sleep(0.01)
        started = time.perf_counter()
        while await conn.fetchval(query, queue_id) < items:
            await asyncio.sleep(0.01)
    return (time.perf_counter() - started) * items / (items - first)


def time_configuration(meter: Meter) -> None:
    def apply(case: str, text: str, changes: int, **query: object) -> None:
        reply = meter.call("API: apply and export", case, "POST", "/configuration", content=text, params=query)
        require(len(reply.json()["changes"]), changes, f"Changes by {case}")

    count, schedules = meter.items // 100, meter.items * 3 // 1000
    text = queues_file("Desk", count)
    apply("dry run", text, count + count // 10, dry_run=True)
    apply("new queues", text, count + count // 10)
    apply("no change", text, 0)
    apply("edited queues", text.replace("3600", "7200"), count)
    timing = "timing: {kind: daily, times: [03:30], timezone: Europe/Madrid}"
    jobs = "".join(f"\n- {{name: night {n}, folder: Desk 0, queue: Desk0, {timing}}}" for n in range(schedules))
    apply("new schedules", f"schedules:{jobs}", schedules)
    properties = "".join(f"\n    supplier {n}: code {n * 7}" for n in range(meter.items))
    apply("properties", f"queues:\n- name: Desk0\n  properties:{properties}", 1)
    apply("an export", meter.call("API: apply and export", "export", "GET", "/configuration").text, 0)
