"""SIGTERM and Ctrl-C: the first lets each robot finish its item, the second interrupts it, the third kills."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

SIGNALS = (signal.SIGTERM, signal.SIGINT)


def leave_signals_to_main_thread() -> None:
    """A signal that lands on another thread would not wake a main thread that waits in a system call."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)


class Stoppable(Protocol):
    def stop(self, now: bool = False) -> None: ...


class _Listener:
    """A process has one handler for a signal, however many robots it runs."""

    def __init__(self) -> None:
        self._robots: list[Stoppable] = []
        self._on_main_thread = 0
        self._previous: dict[int, Any] = {}
        self._received = 0

    @contextmanager
    def stopping(self, robot: Stoppable) -> Iterator[None]:
        is_main = threading.current_thread() is threading.main_thread()
        self._robots.append(robot)
        if is_main:
            if not self._on_main_thread:
                self._received = 0
                self._previous = {number: signal.signal(number, self._on_signal) for number in SIGNALS}
            self._on_main_thread += 1
        try:
            yield
        finally:
            self._robots.remove(robot)
            if is_main:
                self._on_main_thread -= 1
                if not self._on_main_thread:
                    self.give_signals_back()

    def give_signals_back(self) -> None:
        while self._previous:
            number, handler = self._previous.popitem()
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def forget_robots(self) -> None:
        """In a handler's forked child, which must die on SIGTERM: `multiprocessing` ends its workers so."""
        self.give_signals_back()
        self._on_main_thread = 0

    def _on_signal(self, number: int, frame: object) -> None:
        self._received += 1
        if self._received > 2:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        for robot in self._robots.copy():
            robot.stop(now=self._received > 1)


_listener = _Listener()
stopped_by_signals = _listener.stopping
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_listener.forget_robots)
