"""The work loop: report and claim in one call, run the handler, and tend its lease from a thread."""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from typing import Literal, TypedDict, TypeVar, Unpack

from relevo_client import outcomes
from relevo_client.blocking import finish
from relevo_client.connection import Connection, GiveUp, after, at_once, log
from relevo_client.errors import Interrupted, RelevoError, Unreachable
from relevo_client.lease import Lease
from relevo_client.recording import Recording, attach_recording
from relevo_client.reporting import deliver, follow_up
from relevo_client.runners import AsyncRunner, BlockingRunner
from relevo_client.signals import leave_signals_to_main_thread, stopped_by_signals
from relevo_client.wire import Claimed, Result, decode_claim, encode

T = TypeVar("T")

LEASE_SECONDS = 60
WAIT_SECONDS = 2  # A claim is never broken off, as it may just have taken an item. So this bounds a stop's delay.
TICK_SECONDS = 0.1
BATCH_SECONDS = 0.5  # No result, and no claimed item, waits longer for the rest of its batch.
LAST_TRY_SECONDS = 5
MAX_BATCH = 1_000
_PASSED_ON = ("strategy", "reference", "reference_prefix")


class WorkOptions(TypedDict, total=False):
    until_idle: bool  # Return when nothing is ready, instead of waiting.
    max_items: int | None
    batch: int  # Claim up to this many at once, while items are quick.
    lease_seconds: int
    strategy: Literal["priority", "round_robin", "fair"] | None
    reference: str | None
    reference_prefix: str | None
    signals: bool  # False leaves SIGTERM and Ctrl-C to the program.


def _drain(line: deque[T]) -> Iterator[T]:
    """Safe while the other thread takes from the same line."""
    with suppress(IndexError):
        while True:
            yield line.popleft()


class Robot:
    def __init__(
        self,
        connection: Connection,
        runner: BlockingRunner | AsyncRunner,
        queues: str | Sequence[str],
        **options: Unpack[WorkOptions],
    ) -> None:
        if unknown := options.keys() - WorkOptions.__annotations__.keys():
            raise TypeError(f"work() has no option {', '.join(sorted(unknown))}.")
        if not 1 <= options.get("batch", 1) <= MAX_BATCH:
            raise ValueError(f"`batch` must be from 1 to {MAX_BATCH:,}.")
        self._connection, self._runner, self._options = connection, runner, options
        self._claim = {
            "queues": [queues] if isinstance(queues, str) else list(queues),
            "lease_seconds": options.get("lease_seconds", LEASE_SECONDS),
            **{name: value for name in _PASSED_ON if (value := options.get(name)) is not None},
        }
        self._unstarted: deque[Claimed] = deque()
        self._unreported: deque[Result] = deque()
        self._current: Lease | None = None
        self._asked_at = self._claimed_at = self._handed_back_at = 0.0
        self._handled = 0
        self._said_stopping = False
        self._stop_claiming: GiveUp | None = None
        self._stop_reporting: GiveUp | None = None

    def stop(self, now: bool = False) -> None:
        """Only sets fields, so a signal handler or any thread may call it."""
        self._stop_claiming = self._stop_claiming or after(WAIT_SECONDS)
        if now:
            self._stop_reporting = self._stop_reporting or after(LAST_TRY_SECONDS)

    async def run(self) -> int:
        done = threading.Event()
        keeper = threading.Thread(target=self._keep, args=(done,), name="relevo-heartbeats", daemon=True)
        with stopped_by_signals(self) if self._options.get("signals", True) else nullcontext(), self._runner.ready():
            keeper.start()
            try:
                await self._work()
            except asyncio.CancelledError:
                self.stop(now=True)
                raise
            finally:
                done.set()
                await self._connection.transport.offload(keeper.join)
                await deliver(self._connection, self._take_all_in_hand(), self._gave_up_reporting)
        return self._handled

    async def _work(self) -> None:
        most, until_idle = self._options.get("max_items"), self._options.get("until_idle", False)
        limit = 1
        while not self._stop_claiming and (most is None or self._handled < most):
            before = self._handled
            got_items = await self._report_and_claim(limit if most is None else min(limit, most - before), until_idle)
            if until_idle and not got_items and self._handed_back_at < self._asked_at:
                return
            for claimed in _drain(self._unstarted):
                if self._stop_claiming:
                    self._unstarted.appendleft(claimed)
                    return
                await self._handle(claimed)
                self._handled += 1
            pace = (self._handled - before) / max(time.monotonic() - self._claimed_at, 1e-6)
            limit = max(1, min(int(pace * BATCH_SECONDS / 2), self._options.get("batch", 1)))

    async def _report_and_claim(self, limit: int, until_idle: bool) -> bool:
        results = list(_drain(self._unreported))
        # A claim with results does not wait, so that a refusal is followed up while the lease is fresh.
        wait = 0 if results or until_idle else WAIT_SECONDS
        body = encode({**self._claim, "limit": limit, "wait_seconds": wait, "results": results})
        self._asked_at = time.monotonic()
        try:
            reply = decode_claim(await self._connection.call("POST", "/claims", body, give_up=self._gave_up_claiming))
            self._claimed_at = time.monotonic()
            self._unstarted.extend(reply.items)
            await follow_up(self._connection, results, reply.results, self._gave_up_reporting)
        except RelevoError:
            if not results:
                raise
            await deliver(self._connection, results, self._gave_up_reporting)
            return await self._report_and_claim(limit, until_idle)
        except BaseException as error:
            self._unreported.extend(results)
            if not isinstance(error, Unreachable):
                raise
        return bool(self._unstarted)

    def _gave_up_claiming(self) -> bool:
        return bool(self._stop_claiming and self._stop_claiming())

    def _gave_up_reporting(self) -> bool:
        return bool(self._stop_reporting and self._stop_reporting())

    async def _handle(self, claimed: Claimed) -> None:
        lease = self._current = Lease(claimed, self._asked_at)
        item = self._runner.item_type(self._connection, lease)
        recording = Recording() if claimed.record_failures else None
        output, error = await self._runner.run(item, lease)
        if error is None:
            result = outcomes.success(claimed, output)
        elif isinstance(error, Interrupted | asyncio.CancelledError) and item.stop_requested:
            result = outcomes.failure(claimed, lease.stop_code or "lease_lost", lease.reason, outcomes.trace(error))
        else:
            result = outcomes.from_exception(claimed, error)
        result.analytics = outcomes.document(item.analytics or None)
        try:
            if recording and result.error and not lease.lost:
                await attach_recording(self._connection, item, recording)
            while lease.has_news:
                await lease.send_news(self._connection, self._gave_up_reporting)
        finally:
            self._current = None
            self._unreported.append(result)
            if recording:
                recording.discard()
        log.info("Item %d of %s: %s", claimed.id, claimed.queue, result.outcome)
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise error

    def _take_all_in_hand(self) -> list[Result]:
        return [*_drain(self._unreported), *map(outcomes.given_back, _drain(self._unstarted))]

    def _keep(self, done: threading.Event) -> None:
        """A thread even for an async robot, so that a handler which blocks the event loop keeps its lease."""
        leave_signals_to_main_thread()
        connection = self._connection.for_thread()
        while not done.wait(TICK_SECONDS):
            try:
                finish(self._tend(connection))
            except Unreachable as error:
                log.debug("%s", error)
            except Exception:
                log.exception("A heartbeat failed")
        finish(connection.transport.close())

    async def _tend(self, connection: Connection) -> None:
        if not (lease := self._current):
            return
        if self._stop_reporting:
            lease.stop_code = lease.stop_code or "shutdown"
        elif self._stop_claiming and not self._said_stopping:
            self._said_stopping = True
            log.warning("Stopping after item %d. A second signal interrupts it.", lease.claimed.id)
        if lease.interrupt_is_due():
            self._runner.interrupt(lease)
        if lease.beat_is_due():
            await lease.send_news(connection, at_once)
        is_slow = lease is self._current and time.monotonic() - self._claimed_at > BATCH_SECONDS
        if is_slow and (self._unstarted or self._unreported):
            self._handed_back_at = math.inf  # Until they are back, an empty claim does not mean that the work is done.
            results = self._take_all_in_hand()
            try:
                await deliver(connection, results, at_once)
            except BaseException:
                self._unreported.extend(results)
                raise
            finally:
                self._handed_back_at = time.monotonic()
