"""Runs one command in a process group of its own, with bounded memory for what it prints."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

MAX_STDOUT = 2 * 1024 * 1024  # More than an output may hold, so one that is cut here is refused, never stored cut.
MAX_STDERR = 50_000
KILL_AFTER_SECONDS = 5
PIPES_SECONDS = 1  # A program that the command left running may hold its pipes for ever.

_GUARD = 'while read -r line; do group=$line; done; [ -z "$group" ] || kill -s KILL -- "-$group"'


class NotStarted(Exception):
    def __init__(self, error: OSError) -> None:
        self.error = error


class Guard:
    """Ends the running command if this process is killed, or it would work on beside its item's retry."""

    def __init__(self) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def watch(self, group: int | None) -> None:
        assert self._shell.stdin
        with suppress(BrokenPipeError):
            self._shell.stdin.write(f"{group or ''}\n".encode())

    def close(self) -> None:
        self._shell.communicate()


class Process(asyncio.SubprocessProtocol):
    status: int

    def __init__(self) -> None:
        self.stdout, self.stderr = bytearray(), bytearray()
        self._exited, self._closed = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == 1:
            self.stdout += data[: MAX_STDOUT - len(self.stdout)]
        else:
            self.stderr += data
            del self.stderr[:-MAX_STDERR]

    def process_exited(self) -> None:
        self._exited.set()

    def connection_lost(self, error: Exception | None) -> None:
        self._closed.set()

    async def run(self, command: Sequence[str], stdin: bytes, environment: Mapping[str, str], guard: Guard) -> None:
        """Cancelling it ends the whole group."""
        loop = asyncio.get_running_loop()
        try:
            transport, _ = await loop.subprocess_exec(lambda: self, *command, env=environment, start_new_session=True)
        except OSError as error:
            raise NotStarted(error) from error
        guard.watch(transport.get_pid())
        try:
            pipe = transport.get_pipe_transport(0)
            assert isinstance(pipe, asyncio.WriteTransport)
            pipe.write(stdin)
            pipe.write_eof()
            await self._exited.wait()
        except asyncio.CancelledError:
            await _end_group(transport.get_pid())
            await self._exited.wait()
            raise
        else:
            with suppress(TimeoutError, asyncio.CancelledError):  # It has ended by itself, so its status counts.
                async with asyncio.timeout(PIPES_SECONDS):
                    await self._closed.wait()
            self.status = transport.get_returncode() or 0
        finally:
            guard.watch(None)
            transport.close()


async def _end_group(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGTERM)
        for _ in range(KILL_AFTER_SECONDS * 20):
            await asyncio.sleep(0.05)
            os.killpg(group, 0)
        os.killpg(group, signal.SIGKILL)
