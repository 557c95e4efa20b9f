"""What bench/wide.py times. Each part makes its own encrypted queues, and checks that the work was really done."""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

import httpx
import msgspec

from bench.stack import Stack, memory_mb, serving
from relevo.queues.definition import PRIORITIES

TOWNS = ("Kraków", "São Paulo", "東京", "Zürich", 'Villa "La Paz", km 3', "Leeds")


class Figure(NamedTuple):
    seconds: float
    megabytes: float


Figures = dict[str, Figure]


def require(found: object, expected: object, what: str) -> None:
    if found != expected:
        raise SystemExit(f"{what}: expected {expected}, found {found}.")


def orders(count: int) -> bytes:
    """A bulk add of items that differ in size, keys and priority."""
    random = Random(count)

    def order(n: int) -> dict:
        data = {"order": n, "town": random.choice(TOWNS), f"extra_{n % 7}": "note " * random.randrange(40)}
        data["lines"] = [{"sku": random.randrange(10**6), "kg": random.random()} for _ in range(random.randrange(5))]
        return {"reference": f"PO-{random.getrandbits(48):x}", "priority": random.choice(PRIORITIES), "data": data}

    return msgspec.json.encode({"items": [order(n) for n in range(count)]})


@dataclass
class Meter:
    stack: Stack
    folder: str
    figures: Figures

    @contextmanager
    def timing(self, work: str) -> Iterator[None]:
        Path(f"/proc/{self.stack.pid}/clear_refs").write_text("5")  # Resets the peak.
        before, started = self.stack.memory_mb(), time.perf_counter()
        yield
        self.figures[work] = Figure(time.perf_counter() - started, max(0, self.stack.memory_mb(peak=True) - before))

    def call(self, work: str, method: str, path: str, **options: object) -> httpx.Response:
        with self.timing(work):
            return self.stack.admin.request(method, path, **options).raise_for_status()

    def command(self, *words: str, title: str = "") -> None:
        settings = {"RELEVO_URL": self.stack.url, "RELEVO_TOKEN": self.stack.admin_token}
        started, peak = time.perf_counter(), 0.0
        with subprocess.Popen(
            [sys.executable, "-m", "relevo", *words],
            env=os.environ | settings,
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as child:
            while child.poll() is None:
                peak = max(peak, memory_mb(child.pid, peak=True))
                time.sleep(0.005)
            require(child.returncode, 0, f"Exit code of {words} ({child.stderr.read().decode()})")
        self.figures[f"`relevo {title or ' '.join(words)}`"] = Figure(time.perf_counter() - started, peak)

    def sql(self, query: str, *values: object) -> object:
        async def run() -> object:
            async with self.stack.connection() as conn:
                return await conn.fetchval(query, *values)

        return asyncio.run(run())

    def filled_queue(self, name: str, items: int, **settings: object) -> tuple[int, int]:
        """The ids of a new queue and of the batch that fills it."""
        queue = self.stack.post("/queues", {"name": name, "encrypted": True, **settings})
        reply = self.stack.admin.post(f"/queues/{name}/items/bulk", content=orders(items))
        return queue["id"], reply.raise_for_status().json()["batch_id"]

    def work_off(self, queue: str, items: int, outcome: dict) -> None:
        results = []
        for start in (*range(0, items, 500), items):
            claim = {"queues": [queue], "limit": min(500, items - start), "results": results}
            results = [
                {"id": i["id"], "lease": i["lease"], **outcome} for i in self.stack.post("/claims", claim)["items"]
            ]


def time_reading(meter: Meter, items: int) -> None:
    _, batch = meter.filled_queue("read", items, sla={"seconds": 28_800, "risk_seconds": 21_600})
    meter.work_off("read", items // 2, {"outcome": "successful", "output": {"posted": True}})
    meter.call("Forecast", "GET", "/queues/read/forecast")
    for work, path in (("Export items", "/items/export?queue=read&"), ("Batch results", f"/batches/{batch}/results?")):
        require(meter.call(f"{work}, CSV", "GET", f"{path}format=csv").text.count("\n"), items + 1, work)
        meter.call(f"{work}, xlsx", "GET", f"{path}format=xlsx")


def time_actions(meter: Meter, items: int) -> None:
    def act(action: str, status: str, **fields: object) -> None:
        body = {"action": action, "queue": "act", "filter": f"status eq '{status}'", **fields}
        report = meter.call(f"Bulk {action}", "POST", "/items/actions", json=body).json()
        require(report["done"], items, f"Bulk {action}")

    meter.filled_queue("act", items)
    act("prioritize", "new", priority="high")
    act("edit", "new", set_data={"town": "Porto"})
    meter.work_off("act", items, {"outcome": "failed", "error": {"kind": "application", "reason": "ERP is down"}})
    meter.call("Exceptions by cause", "GET", "/queues/act/exceptions")
    act("mark", "failed", review_status="in_review")
    act("retry", "failed")
    act("delete", "new")
    queue_id, batch = meter.filled_queue("cancel", items)
    meter.call("Cancel a batch", "POST", f"/batches/{batch}/cancel")
    require(meter.sql("SELECT count(*) FROM waiting WHERE queue_id = $1", queue_id), 0, "Waiting after a cancel")


def time_retention(meter: Meter, items: int) -> None:
    for action in ("delete", "archive"):
        queue_id, _ = meter.filled_queue(action, items, retention={"days": 30, "action": action})
        meter.work_off(action, items, {"outcome": "successful"})
        meter.sql("UPDATE results SET finished_at = finished_at - interval '40 days' WHERE queue_id = $1", queue_id)
        work = f"Retention, {action}"
        with meter.timing(work):
            seconds = asyncio.run(asyncio.wait_for(removal_seconds(meter.stack, queue_id, items), 600))
        meter.figures[work] = meter.figures[work]._replace(seconds=seconds)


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


def time_configuration(meter: Meter, items: int) -> None:
    count = items // 100
    lines = ["folders:", *(f"  - path: Unit {n}" for n in range(count // 10)), "queues:"]
    for n in range(count):
        lines.append(f"  - {{name: q{n}, folder: Unit {n // 10}, retry: {{max_retries: 3}}, labels: [team-{n % 9}]}}")
    text = "\n".join(lines)
    meter.call("Apply, dry run", "POST", "/configuration?dry_run=true", content=text)
    meter.call("Apply", "POST", "/configuration", content=text)
    require(meter.sql("SELECT count(*) FROM queues WHERE name ~ '^q[0-9]'"), count, "Queues applied")
    meter.call("Apply again, no change", "POST", "/configuration", content=text)
    meter.call("Export the configuration", "GET", "/configuration")
    meter.command("queues", "list")
    meter.command("monitor", "queues")


def time_commands(meter: Meter, items: int) -> None:
    meter.stack.post("/queues", {"name": "typed", "encrypted": True})
    rows = (f"PO-{n},{TOWNS[n % 4]},{n % 977}.50\n" for n in range(items))
    Path(meter.folder, "in.csv").write_text("".join(["reference,town,total\n", *rows]), encoding="utf-8")
    meter.command("--help")
    meter.command("upload", "typed", "in.csv")
    meter.command("items", "add", "typed", "--set", "town=Porto")
    meter.command("items", "list", "typed")
    meter.command("items", "list", "typed", "--limit", str(items // 10), title="items list, a tenth of all")
    meter.command("items", "list", "typed", "--limit", str(items), "--json", title="items list --json, all")
    meter.command("download", "items", "out.csv", "--queue", "typed")
    meter.command("monitor")


def time_starting(folder: str, figures: Figures, items: int) -> None:
    """From the command to the first answer, its own PostgreSQL's start included."""
    with serving(folder) as stack:
        Meter(stack, folder, figures).filled_queue("kept", items)
    started = time.perf_counter()
    with serving(folder) as stack:
        while not stack.admin.get(f"{stack.url}/health/ready").is_success:
            time.sleep(0.01)
        figures["Warm start, until ready"] = Figure(time.perf_counter() - started, stack.memory_mb(peak=True))


PARTS = {
    "reading": time_reading,
    "actions": time_actions,
    "retention": time_retention,
    "configuration": time_configuration,
    "commands": time_commands,
}
