"""A command as a handler. While it runs, it can speak about its item through a private socket."""

import asyncio
import os
import socket
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path

import msgspec
from msgspec import Raw

from relevo_client.errors import ApplicationError, BusinessError, Interrupted
from relevo_client.item import AsyncItem
from relevo_client.process import Guard, NotStarted, Process

BUSINESS_ERROR_STATUS = 65
SOCKET_VARIABLE = "RELEVO_ROBOT_SOCKET"
ITEM_VARIABLE = "RELEVO_ITEM_ID"


class Message(msgspec.Struct):
    item_id: str
    progress: str | None = None
    log: str | None = None
    attach: str | None = None
    checkpoint: Raw = Raw(b"null")
    no_return: bool = False
    postpone: float | None = None


def tell_robot(message: Message) -> str:
    """The command's side. Gives why it was refused, or nothing."""
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(os.environ[SOCKET_VARIABLE])
        line.sendall(msgspec.json.encode(message))
        line.shutdown(socket.SHUT_WR)
        with line.makefile("rb") as answer:
            text = answer.read()
    return msgspec.json.decode(text, type=str) if text else "The robot is gone."


class WrappedCommand:
    def __init__(self, command: Sequence[str], socket_path: Path, guard: Guard, stop: Callable[[], None]) -> None:
        self._command, self._guard, self._stop = command, guard, stop
        self.start_error: OSError | None = None
        self._environment = {**os.environ, SOCKET_VARIABLE: str(socket_path)}
        self._item: AsyncItem | None = None
        self._postpone: float | None = None

    async def __call__(self, item: AsyncItem) -> object:
        self._item, self._postpone, process = item, None, Process()
        environment = {**self._environment, ITEM_VARIABLE: str(item.id)}
        try:
            await process.run(self._command, item.as_json() + b"\n", environment, self._guard)
        except asyncio.CancelledError:
            if process.stderr:
                item.log(process.stderr.decode(errors="replace"), "error")
            raise
        except NotStarted as failure:  # No fault of the item, and it would fail every other one too.
            self.start_error = failure.error
            self._stop()
            item.postpone(0)
        finally:
            self._item = None
        if process.status:
            raise _failure(process.status, process.stderr.decode(errors="replace"))
        if self._postpone is not None:
            item.postpone(self._postpone)
        return _output(process.stdout.decode("utf-8-sig", errors="replace"))

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            try:
                await self._obey(msgspec.json.decode(await reader.read(), type=Message))
                refusal = ""
            except (Exception, Interrupted) as error:
                refusal = str(error) or type(error).__name__
            writer.write(msgspec.json.encode(refusal))

    async def _obey(self, message: Message) -> None:
        item = self._item
        if item is None or message.item_id != str(item.id):
            raise LookupError(f"The robot no longer works on item {message.item_id}.")
        if message.progress is not None:
            item.progress(message.progress)
        if message.log is not None:
            item.log(message.log)
        if message.attach is not None:
            await item.attach(message.attach)
        if bytes(message.checkpoint) != b"null":
            await item.save_checkpoint(message.checkpoint)
        if message.postpone is not None:
            self._postpone = message.postpone
        if message.no_return:
            await item.no_return()
            if item is self._item:
                self._guard.watch(None)  # Nothing will be retried now, and half a payment is worse than a whole one.


@asynccontextmanager
async def wrapped_command(command: Sequence[str], stop: Callable[[], None]) -> AsyncIterator[WrappedCommand]:
    with tempfile.TemporaryDirectory(prefix="relevo-") as folder, closing(Guard()) as guard:
        path = Path(folder, "robot")
        handler = WrappedCommand(command, path, guard, stop)
        with closing(await asyncio.start_unix_server(handler.answer, path)):
            yield handler


def _output(stdout: str) -> object:
    text = stdout.strip()
    if text.startswith("{"):
        try:
            return msgspec.json.decode(text, type=Raw)
        except (msgspec.DecodeError, RecursionError):
            pass
    return {"text": stdout.rstrip("\r\n")} if text else None


def _failure(status: int, stderr: str) -> Exception:
    ending = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
    reason = stderr.strip().rpartition("\n")[2] or f"The command {ending}."
    if status == BUSINESS_ERROR_STATUS:
        return BusinessError(reason, details=stderr)
    return ApplicationError(reason, code=f"exit_{status}" if status > 0 else f"signal_{-status}", details=stderr)
