"""Runs a handler so that the heartbeat thread can interrupt it."""

import asyncio
import ctypes
import inspect
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from relevo_client.errors import Interrupted
from relevo_client.item import AsyncItem, Item
from relevo_client.lease import Lease


def _is_async(handler: Callable[..., object]) -> bool:
    return inspect.iscoroutinefunction(handler) or inspect.iscoroutinefunction(type(handler).__call__)


class BlockingRunner:
    """On the main thread a signal interrupts, even inside a system call; on another, the next Python line does."""

    item_type = Item

    def __init__(self, handler: Callable[[Item], object]) -> None:
        if _is_async(handler):
            raise TypeError("An `async def` handler needs `AsyncClient`.")
        self._handler = handler
        self._thread = threading.get_ident()
        self._by_signal = threading.current_thread() is threading.main_thread() and hasattr(signal, "SIGURG")
        self._running: Lease | None = None

    @contextmanager
    def ready(self) -> Iterator[None]:
        # Programs leave SIGURG alone, and one that comes late is ignored.
        previous = signal.signal(signal.SIGURG, self._on_signal) if self._by_signal else None
        try:
            yield
        finally:
            if previous is not None:
                signal.signal(signal.SIGURG, previous)

    async def run(self, item: Any, lease: Lease) -> tuple[object, BaseException | None]:
        ending: tuple[object, BaseException | None] | None = None
        try:
            try:
                self._running = lease
                ending = self._handler(item), None
            except BaseException as error:
                ending = None, error
            self._disarm(lease)
        except Interrupted as late:  # It came as the handler was ending. There is only ever one.
            ending = ending or (None, late)
            self._disarm(lease)
        if inspect.isawaitable(ending[0]) or inspect.isgenerator(ending[0]):
            return None, TypeError("The handler gave back a coroutine or a generator, so its work was not done.")
        return ending

    def interrupt(self, lease: Lease) -> None:
        if self._by_signal:
            signal.pthread_kill(self._thread, signal.SIGURG)
            return
        with lease.lock:
            if self._running is lease and lease.take_interrupt():
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self._thread), ctypes.py_object(Interrupted))

    def _disarm(self, lease: Lease) -> None:
        with lease.lock:
            self._running = None
        lease.must_stop()  # Any Python call: an exception that another thread has set is raised by now.

    def _on_signal(self, number: int, frame: object) -> None:
        if self._running and self._running.take_interrupt():
            raise self._running.interruption()


class AsyncRunner:
    """The handler is a task of its own, and an interrupt cancels it."""

    item_type = AsyncItem

    def __init__(self, handler: Callable[[AsyncItem], Awaitable[object]]) -> None:
        if not _is_async(handler):
            raise TypeError("`AsyncClient` needs an `async def` handler; a plain one needs `Client`.")
        self._handler = handler
        self._loop = asyncio.get_running_loop()
        self._running: tuple[Lease, asyncio.Task[Any]] | None = None

    @contextmanager
    def ready(self) -> Iterator[None]:
        yield

    async def run(self, item: Any, lease: Lease) -> tuple[object, BaseException | None]:
        return await asyncio.create_task(self._guarded(item, lease))

    async def _guarded(self, item: AsyncItem, lease: Lease) -> tuple[object, BaseException | None]:
        task = asyncio.current_task()
        assert task
        self._running = lease, task
        try:
            return await self._handler(item), None
        except BaseException as error:
            return None, error
        finally:
            self._running = None

    def interrupt(self, lease: Lease) -> None:
        self._loop.call_soon_threadsafe(self._cancel)

    def _cancel(self) -> None:
        if self._running and self._running[0].take_interrupt():
            self._running[1].cancel()
