"""Goes past each stated limit on a server that may use 1 GB, and fails unless each gets its 4xx. Linux only."""

import io
import itertools
import json
import resource
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator

import httpx
import openpyxl

from bench.stack import Stack, serving

MIB = 1024**2
Case = tuple[str, str, bytes | Iterator[bytes]]  # What it is, where it is posted, and its body.


def body(**fields: object) -> bytes:
    return json.dumps(fields).encode()


def streamed(mebibytes: int, head: bytes = b"") -> Iterator[bytes]:
    """With no Content-Length, so that the server has to count."""
    return itertools.chain([head], itertools.repeat(b"a" * (MIB - 1) + b"\n", mebibytes), [b"a"])


def workbook_with_a_far_cell() -> bytes:
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["A2"], book.active["ALL20001"] = "a", 1, 1
    book.save(file)
    return file.getvalue()


def start_of_a_workbook() -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("[Content_Types].xml", "")
    return file.getvalue()


def cases(stack: Stack) -> Iterator[Case]:
    stack.post("/queues", {"name": "q"})
    stack.post("/queues/q/items", {"data": {}})
    (held,) = stack.post("/claims", {"queues": ["q"]})["items"]
    item, lease, long = f"/items/{held['id']}", held["lease"], "x" * 257

    yield "queue name", "/queues", body(name="x" * 101)
    yield "label", "/queues", body(name="p", labels=[long])
    yield "property key", "/queues", body(name="p", properties={long: "x"})
    yield "property value", "/queues", body(name="p", properties={"x": long})
    for field in "reference", "group":
        yield field, "/queues/q/items", body(data={}, **{field: long})
    door = f"{stack.url}/odata/Queues"
    for name, document in (
        ("over 1 MiB", body(a="x" * MIB)),
        ("65 deep", b'{"a":' * 65 + b"1" + b"}" * 65),
        ("500,000 deep", b'{"a":' + b"[" * 500_000 + b"]" * 500_000 + b"}"),
    ):
        for field, path, around in (
            ("data", "/queues/q/items", body(data="@")),
            ("checkpoint", f"{item}/heartbeat", body(lease=lease, checkpoint="@")),
            ("output", f"{item}/result", body(lease=lease, outcome="successful", output="@")),
            ("analytics", f"{item}/result", body(lease=lease, outcome="successful", analytics="@")),
            ("door data", f"{door}/AddQueueItem", body(itemData={"Name": "q", "SpecificContent": "@"})),
        ):
            yield f"{field} {name}", path, around.replace(b'"@"', document)
    for name, path, start in (
        ("bulk add", "/queues/q/items/bulk", b'{"items":['),
        ("door bulk add", f"{door}/BulkAddQueueItems", b'{"QueueName":"q","queueItems":['),
    ):
        for count in 100_001, 44_000_000:
            yield f"{name} of {count:,}", path, start + b"{}," * (count - 1) + b"{}]}"
        yield f"{name} over 128 MiB", path, streamed(128)
    yield "attachment over 100 MiB", f"{item}/attachments?name=a", streamed(100)
    yield "workbook over 100 MiB", "/queues/q/uploads", streamed(100, start_of_a_workbook())
    yield "workbook over 20,000,000 cells", "/queues/q/uploads", workbook_with_a_far_cell()
    yield "CSV over 1 GiB", "/queues/q/uploads", streamed(1024)
    yield "CSV over 5,000,000 rows", "/queues/q/uploads", b"a\n" + b"1\n" * 5_000_001


def main() -> None:
    faults = 0
    with tempfile.TemporaryDirectory() as folder, serving(folder) as stack:
        resource.prlimit(stack.pid, resource.RLIMIT_DATA, (10**9, 10**9))
        for name, path, content in cases(stack):
            started = time.monotonic()
            try:
                reply = stack.admin.post(path, content=content, timeout=30)
                outcome, refused = f"{reply.status_code} {reply.json().get('code')}", reply.is_client_error
            except httpx.TransportError as error:
                outcome, refused = repr(error), False
            faults += not refused
            print(f"{name:38}{outcome:24}{time.monotonic() - started:6.2f} s, peak {stack.memory_mb(peak=True):.0f} MB")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
