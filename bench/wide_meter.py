"""The stopwatch of bench/wide.py, and the data that its parts share."""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from random import Random
from typing import NamedTuple

import httpx
import msgspec

from bench.console import furnish
from bench.stack import Stack, memory_mb
from relevo.queues.definition import PRIORITIES

TOWNS = ("Kraków", "São Paulo", "東京", "Zürich", 'Villa "La Paz", km 3', "Leeds")
SUCCESS = {"outcome": "successful", "output": {"posted": True}}
FAILURE = {"outcome": "failed", "error": {"kind": "application", "code": "503", "reason": "ERP is down"}}


class Figure(NamedTuple):
    seconds: float
    megabytes: float


Figures = dict[str, dict[str, Figure]]  # By the table's row, then by each case that the row stands for.


def require(found: object, expected: object, what: str) -> None:
    if found != expected:
        raise SystemExit(f"{what}: expected {expected}, found {found}.")


def orders(count: int) -> list[dict]:
    """Items that differ in size, keys, priority and deadline."""
    random, now = Random(count), datetime.now(UTC)

    def order(n: int) -> dict:
        data = {"order": n, "town": random.choice(TOWNS), f"extra_{n % 7}": "note " * random.randrange(40)}
        data["lines"] = [{"sku": random.randrange(10**6), "kg": random.random()} for _ in range(random.randrange(5))]
        item = {"reference": f"F-{random.getrandbits(48):x}", "priority": random.choice(PRIORITIES), "data": data}
        return item | ({"due_at": now + timedelta(days=random.uniform(1, 30))} if n % 3 else {})

    return [order(n) for n in range(count)]


def queues_file(prefix: str, count: int) -> str:
    lines = ["folders:", *(f"  - path: {prefix} {n}" for n in range(count // 10)), "queues:"]
    settings = "retry: {max_retries: 3}, sla: {seconds: 3600}"
    lines += [
        f"  - {{name: {prefix}{n}, folder: {prefix} {n // 10}, {settings}, labels: [t{n % 9}]}}" for n in range(count)
    ]
    return "\n".join(lines)


@dataclass
class Meter:
    stack: Stack
    folder: str
    items: int
    figures: Figures = field(default_factory=dict)

    def note(self, row: str, case: str, seconds: float, megabytes: float) -> None:
        """Of a case that is timed more than once, the quickest counts."""
        cases, figure = self.figures.setdefault(row, {}), Figure(seconds, megabytes)
        cases[case] = min(figure, cases.get(case, figure))

    @contextmanager
    def timing(self, row: str, case: str = "") -> Iterator[None]:
        Path(f"/proc/{self.stack.pid}/clear_refs").write_text("5")  # Resets the peak.
        before, started = self.stack.memory_mb(), time.perf_counter()
        yield
        self.note(row, case, time.perf_counter() - started, max(0, self.stack.memory_mb(peak=True) - before))

    def call(self, row: str, case: str, method: str, path: str, **options: object) -> httpx.Response:
        with self.timing(row, case):
            return self.stack.admin.request(method, path, **options).raise_for_status()

    def read(self, row: str, paths: list[str], prefix: str = "", client: httpx.Client | None = None) -> None:
        """Each twice, as the first reading compiles templates and statements."""
        for path in paths:
            address = prefix + path.format(**self.names)
            for _ in range(2):
                with self.timing(row, f"`{path}`"):
                    (client or self.stack.admin).get(address).raise_for_status()

    def command(self, row: str, line: str) -> None:
        settings = {"RELEVO_URL": self.stack.url, "RELEVO_TOKEN": self.stack.admin_token}
        started, peak = time.perf_counter(), 0.0
        with subprocess.Popen(
            [sys.executable, "-m", "relevo", *line.format(all=self.items, tenth=self.items // 10).split()],
            env=os.environ | settings,
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as child:
            while child.poll() is None:
                peak = max(peak, memory_mb(child.pid, peak=True))
                time.sleep(0.005)
            require(child.returncode, 0, f"Exit code of {line} ({child.stderr.read().decode()})")
        self.note(row, f"`{line}`", time.perf_counter() - started, peak)

    def sql(self, query: str, *values: object) -> object:
        async def run() -> object:
            async with self.stack.connection() as conn:
                return await conn.fetchval(query, *values)

        return asyncio.run(run())

    def queue(self, name: str, **settings: object) -> int:
        return self.stack.post("/queues", {"name": name, "encrypted": True, **settings})["id"]

    def fill(self, queue: str, count: int | None = None) -> int:
        """Gives the batch's id."""
        body = msgspec.json.encode({"items": orders(count or self.items)})
        return self.stack.admin.post(f"/queues/{queue}/items/bulk", content=body).raise_for_status().json()["batch_id"]

    def work_off(self, queue: str, count: int, outcome: dict) -> None:
        results = []
        for start in (*range(0, count, 500), count):
            claim = {"queues": [queue], "limit": min(500, count - start), "results": results}
            items = self.stack.post("/claims", claim)["items"]
            results = [{"id": item["id"], "lease": item["lease"], **outcome} for item in items]

    @cached_property
    def sheet(self) -> Path:
        rows = (f"PO-{n},{TOWNS[n % 4]},{n % 977}.50\n" for n in range(self.items))
        path = Path(self.folder, "in.csv")
        path.write_text("".join(["reference,town,total\n", *rows]), encoding="utf-8")
        return path

    @cached_property
    def names(self) -> dict[str, object]:
        """Makes a service that has been in use, and gives what addresses in it need."""
        queue_id, batch = self.queue("big"), self.fill("big")
        self.work_off("big", self.items // 10, FAILURE)
        self.work_off("big", self.items // 2, SUCCESS)
        self.stack.admin.post("/configuration", content=queues_file("Unit", self.items // 100)).raise_for_status()
        names = furnish(self.stack, self.items * 3 // 1000)
        soon = f"{datetime.now(UTC) + timedelta(days=1, minutes=10):%Y-%m-%dT%H:%M:%SZ}"
        return names | {"queue_id": queue_id, "orders": batch, "soon": soon}
