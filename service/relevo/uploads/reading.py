"""Reads a file away from the event loop: a small ASCII file in a thread, anything else in a process of its own."""

import asyncio
import signal
import sys
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from subprocess import DEVNULL, PIPE
from weakref import WeakKeyDictionary

import msgspec

from relevo.base.documents import encode
from relevo.base.store import Store
from relevo.items.adding.batch_rows import Chunk
from relevo.queues.catalog import QUEUE_KEY, OpenQueue
from relevo.uploads.encoding import telling_bytes
from relevo.uploads.model import Detected, UploadOptions
from relevo.uploads.reader_process import LENGTH_BYTES, Described, Job, Message, Refusal
from relevo.uploads.spool import Spooled
from relevo.uploads.table import read_table
from relevo.uploads.workbook_limits import too_many_cells
from relevo.uploads.workbook_rows import is_workbook

SMALL_BYTES = 128 * 1024  # Below this, starting a process takes longer than the work.
PROCESSES = 2  # On each server. Further uploads wait their turn.
READ_AHEAD_BYTES = 2 * 1024**2

_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()
_decoder = msgspec.msgpack.Decoder(Message)


class Reading:
    def __init__(self, detected: Detected, parts: AsyncIterator[Detected | Chunk]) -> None:
        self.detected, self._parts = detected, parts

    async def chunks(self) -> AsyncIterator[Chunk]:
        async for part in self._parts:
            if isinstance(part, Chunk):
                yield part
            else:
                self.detected.columns = part.columns


@asynccontextmanager
async def read_file(store: Store, file: Spooled, queue: OpenQueue, options: UploadOptions) -> AsyncIterator[Reading]:
    # The libraries for workbooks and encodings never give their memory back.
    is_light = file.size <= SMALL_BYTES and not is_workbook(file.reader().read(4)) and not telling_bytes(file)
    async with aclosing(
        _in_thread(file, queue, options) if is_light else _in_process(store, file, queue, options)
    ) as parts:
        detected = await anext(parts)
        assert isinstance(detected, Detected)
        yield Reading(detected, parts)


async def _in_thread(file: Spooled, queue: OpenQueue, options: UploadOptions) -> AsyncGenerator[Detected | Chunk]:
    parts = read_table(file, queue, options)
    while part := await asyncio.to_thread(next, parts, None):
        yield part


async def _in_process(
    store: Store, file: Spooled, queue: OpenQueue, options: UploadOptions
) -> AsyncGenerator[Detected | Chunk]:
    wrapped = await store.db.fetchval("SELECT wrapped_key FROM queues WHERE id = $1", queue.id)
    secret = store.cipher.open(wrapped, queue.key.bytes, QUEUE_KEY)
    job = Job(file, options, queue.id, queue.key, queue.name, queue.created_at, encode(queue.settings), secret)
    async with _turns.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(PROCESSES)):
        # What it might print could quote the file, so it must not reach the log.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "relevo.uploads.reader_process"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            pass_fds=[file.descriptor],
            start_new_session=True,  # Ctrl-C stops the server, which lets uploads finish.
            limit=READ_AHEAD_BYTES,
        )
        assert process.stdin and process.stdout
        try:
            process.stdin.write(msgspec.msgpack.encode(job))
            process.stdin.close()
            with suppress(asyncio.IncompleteReadError):
                while True:
                    length = int.from_bytes(await process.stdout.readexactly(LENGTH_BYTES))
                    message = _decoder.decode(await process.stdout.readexactly(length))
                    if isinstance(message, Refusal):
                        raise message.problem()
                    yield message.detected if isinstance(message, Described) else message
            code = await process.wait()
            if code in (-signal.SIGABRT, -signal.SIGKILL):  # It was refused memory, or ran out of time.
                raise too_many_cells()
            if code:
                raise RuntimeError(f"The process that reads an upload ended with code {code}")
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.stdout.read()
            await process.wait()
