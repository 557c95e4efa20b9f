"""Uploads a 10-column CSV into an encrypted queue with a schema and unique references, while a robot works another."""

import argparse
import statistics
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx

from bench.stack import Stack, machine, running_stack

FIELDS = {
    "supplier": {"type": "string"},
    "amount": {"type": "number", "minimum": 0},
    "quantity": {"type": "integer"},
    "issued": {"type": "string", "format": "date"},
    "approved": {"type": "boolean"},
    "currency": {"enum": ["EUR", "USD"]},
    "cost_centre": {"type": "string"},
    "iban": {"type": "string", "maxLength": 34},
    "note": {"type": "string"},
}
SCHEMA = {"type": "object", "properties": FIELDS, "required": ["supplier", "amount"], "additionalProperties": False}


def write_invoices(path: Path, rows: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(f"Reference,{','.join(FIELDS)}\n")
        file.writelines(
            f"F-{n:08},Peña {n % 977} S.L.,{n * 37 % 99_991 / 100:.2f},{n % 40 + 1},"
            f"2027-{n % 12 + 1:02}-{n % 28 + 1:02},"
            f"{'true' if n % 3 else 'false'},EUR,{n % 500:05},ES91{n * 7919:020},Order {n * 31} of the month\n"
            for n in range(rows)
        )


class Bystander(threading.Thread):
    """Times claims on another queue, and notes the most memory that the server and its reader hold together."""

    def __init__(self, stack: Stack) -> None:
        super().__init__()
        self._stack, self.finished = stack, threading.Event()
        self.claim_ms: list[float] = []
        self.memory_mb = 0.0

    def run(self) -> None:
        admin, results = self._stack.admin, []
        with httpx.Client(base_url=admin.base_url, headers=admin.headers, trust_env=False) as robot:
            while not self.finished.wait(0.03):
                started = time.perf_counter()
                reply = robot.post("/claims", json={"queues": ["other"], "results": results}).raise_for_status()
                self.claim_ms.append((time.perf_counter() - started) * 1000)
                (item,) = reply.json()["items"]
                results = [{"id": item["id"], "lease": item["lease"], "outcome": "successful"}]
                self.memory_mb = max(self.memory_mb, _memory_mb(self._stack.pid))


def _memory_mb(pid: int) -> float:
    with suppress(OSError, IndexError):  # A reader may end at any moment.
        own = int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024
        return own + sum(map(_memory_mb, map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())))
    return 0


def measure(stack: Stack, path: Path, rows: int) -> None:
    name = f"invoices-{rows}"
    stack.post("/queues", {"name": name, "encrypted": True, "unique_references": True, "schemas": {"data": SCHEMA}})
    write_invoices(path, rows)
    bystander = Bystander(stack)
    bystander.start()
    started = time.perf_counter()
    try:
        with path.open("rb") as file:
            report = stack.admin.post(f"/queues/{name}/uploads", content=file).raise_for_status().json()
        seconds = time.perf_counter() - started
    finally:
        bystander.finished.set()
        bystander.join()
    waiting = stack.admin.get(f"/batches/{report['batch_id']}").json()["counts"]["new"]
    assert report["added"] == waiting == rows, report
    p99 = statistics.quantiles(bystander.claim_ms, n=100, method="inclusive")[-1]
    print(
        f"{rows:>9,} rows: {rows / seconds:>7,.0f} a second; server and reader {bystander.memory_mb:.0f} MB; "
        f"claims p50 {statistics.median(bystander.claim_ms):.1f} ms, p99 {p99:.1f} ms of {len(bystander.claim_ms)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="A tenth of this is uploaded first, to compare.")
    rows = parser.parse_args().rows
    print(machine())
    with running_stack() as stack, tempfile.TemporaryDirectory() as folder:
        stack.post("/queues", {"name": "other"})
        stack.post("/queues/other/items/bulk", {"items": [{"data": {}}] * 20_000})
        for size in (rows // 10, rows):
            measure(stack, Path(folder, "invoices.csv"), size)


if __name__ == "__main__":
    main()
