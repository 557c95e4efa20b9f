"""The two clients: adding work, reading it back, and working it."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, Unpack
from urllib.parse import quote

import msgspec

from relevo_client.blocking import blocking, finish
from relevo_client.connection import Connection, after
from relevo_client.errors import RelevoError
from relevo_client.item import AsyncItem, Item
from relevo_client.robot import Robot, WorkOptions
from relevo_client.runners import AsyncRunner, BlockingRunner
from relevo_client.transports import AsyncTransport, BlockingTransport
from relevo_client.wire import encode

Json = dict[str, Any]
FilePath = str | os.PathLike[str]
Mode = Literal["all_or_nothing", "independent", "stop_on_first_failure"]

LONG_CALL_SECONDS = 3_600


def _queue_path(name: str) -> str:
    return f"/queues/{quote(name, safe='')}"


class BaseClient:
    _transport: type[BlockingTransport | AsyncTransport]

    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float = 60) -> None:
        """The defaults are RELEVO_URL and RELEVO_TOKEN. A call outside `work` is repeated for `patience` seconds."""
        self._connection = Connection(self._transport, url, token)
        self._patience = patience
        self._robots: list[Robot] = []

    def stop(self, now: bool = False) -> None:
        """Ends each running `work` after its item, or interrupts the item too. Any thread may call it."""
        for robot in self._robots.copy():
            robot.stop(now)

    async def _run(self, robot: Robot, running: Awaitable[int]) -> int:
        self._robots.append(robot)
        try:
            return await running
        finally:
            self._robots.remove(robot)

    async def _call(self, method: str, path: str, body: object = None, key: str | None = None, **options: Any) -> Any:
        if key is not None:
            options["headers"] = {**options.get("headers", {}), "Idempotency-Key": quote(key)}
        content = body if body is None or isinstance(body, Path) else encode(body)
        reply = await self._connection.call(method, path, content, give_up=after(self._patience), **options)
        return msgspec.json.decode(reply) if reply else None

    async def _download(self, path: str, target: Path, **query: str) -> Path:
        draft = target.with_name(f".{os.urandom(8).hex()}.part")  # A broken download must not look whole.
        try:
            await self._call("GET", path, query=query, into=draft, seconds=LONG_CALL_SECONDS)
            return draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


class AsyncClient(BaseClient):
    _transport = AsyncTransport

    async def work(
        self,
        queues: str | Sequence[str],
        handler: Callable[[AsyncItem], Awaitable[object]],
        **options: Unpack[WorkOptions],
    ) -> int:
        """As `Client.work`. Cancelling it interrupts the handler and reports what is in hand."""
        robot = Robot(self._connection, AsyncRunner(handler), queues, **options)
        task = asyncio.create_task(robot.run())
        try:
            return await self._run(robot, asyncio.shield(task))
        except asyncio.CancelledError:
            robot.stop(now=True)
            await task
            raise

    async def add(self, /, queue: str, data: object, *, idempotency_key: str | None = None, **fields: object) -> Json:
        """`fields` are `reference`, `priority`, `defer_until`, `due_at`, `group`, `retry` and `timeout_seconds`."""
        item: Json = await self._call("POST", f"{_queue_path(queue)}/items", {"data": data, **fields}, idempotency_key)
        return item

    async def add_bulk(
        self,
        queue: str,
        items: Iterable[Mapping[str, object]],
        *,
        mode: Mode = "all_or_nothing",
        on_duplicate: Literal["reject", "skip"] = "reject",
        idempotency_key: str | None = None,
    ) -> Json:
        """Each item is `{"data": ..., "reference": ...}`. Gives the report, or raises `BatchRefused` with it."""
        body = {"items": list(items), "mode": mode, "on_duplicate": on_duplicate}
        path = f"{_queue_path(queue)}/items/bulk"
        report: Json = await self._call("POST", path, body, idempotency_key, seconds=LONG_CALL_SECONDS)
        return report

    async def upload(
        self, /, queue: str, path: FilePath, *, idempotency_key: str | None = None, **options: object
    ) -> Json:
        """A CSV file or a workbook, reported as `add_bulk` is. `options` are `mode`, `dry_run`, `timezone`, ..."""
        if isinstance(options.get("columns"), Mapping):
            options["columns"] = json.dumps(options["columns"])
        report: Json = await self._call(
            "POST",
            f"{_queue_path(queue)}/uploads",
            Path(path),
            idempotency_key,
            query={"filename": Path(path).name, **options},
            headers={"Content-Type": "application/octet-stream"},
            seconds=LONG_CALL_SECONDS,
        )
        return report

    async def get_batch(self, batch_id: int) -> Json:
        batch: Json = await self._call("GET", f"/batches/{batch_id:d}")
        return batch

    async def download_results(self, batch_id: int, path: FilePath) -> Path:
        """Saves a batch's rows with their results: as a workbook if `path` ends in .xlsx, else as CSV."""
        kind = "xlsx" if Path(path).suffix.lower() == ".xlsx" else "csv"
        return await self._download(f"/batches/{batch_id:d}/results", Path(path), format=kind)

    async def download_attachment(self, attachment_id: int, path: FilePath) -> Path:
        return await self._download(f"/attachments/{attachment_id:d}", Path(path))

    async def create_queue(self, /, name: str, *, exist_ok: bool = False, **settings: object) -> Json:
        """With `exist_ok`, a queue of that name is given back as it is."""
        try:
            queue: Json = await self._call("POST", "/queues", {"name": name, **settings})
        except RelevoError as refusal:
            if not (exist_ok and refusal.status == 409):
                raise
            queue = await self._call("GET", _queue_path(name))
        return queue

    async def get_queue(self, name: str) -> Json:
        queue: Json = await self._call("GET", _queue_path(name))
        return queue

    async def get_item(self, item_id: int) -> Json:
        item: Json = await self._call("GET", f"/items/{item_id:d}")
        return item

    async def get(self, /, path: str, **query: object) -> Any:
        """Reads any other route under /api/v1."""
        return await self._call("GET", path, query=query)

    async def close(self) -> None:
        await self._connection.transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class Client(BaseClient):
    _transport = BlockingTransport

    def work(
        self, queues: str | Sequence[str], handler: Callable[[Item], object], **options: Unpack[WorkOptions]
    ) -> int:
        """Calls `handler` with each item until the robot is stopped, and gives how many it handled.

        What it returns is the item's output. `BusinessError` is a business failure, and any other exception an
        application failure.
        """
        robot = Robot(self._connection, BlockingRunner(handler), queues, **options)
        return finish(self._run(robot, robot.run()))

    add = blocking(AsyncClient.add)
    add_bulk = blocking(AsyncClient.add_bulk)
    upload = blocking(AsyncClient.upload)
    get_batch = blocking(AsyncClient.get_batch)
    download_results = blocking(AsyncClient.download_results)
    download_attachment = blocking(AsyncClient.download_attachment)
    create_queue = blocking(AsyncClient.create_queue)
    get_queue = blocking(AsyncClient.get_queue)
    get_item = blocking(AsyncClient.get_item)
    get = blocking(AsyncClient.get)
    close = blocking(AsyncClient.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
