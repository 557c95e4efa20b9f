"""Lets concurrent requests share one statement and one commit.

There is no timer: requests gather while earlier flushes are in flight, and the next flush takes them all.
A flush costs PostgreSQL as much as ten requests, so it overlaps another only once it is as large as that one.
A flush that the database refuses is redone request by request, so one bad request never fails its neighbours.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

import asyncpg

from relevo.base.config_cache import is_stale
from relevo.base.database import WAIT_SECONDS, Connection, Database, ends_session
from relevo.base.errors import Unavailable
from relevo.base.link import Session

Request = TypeVar("Request")
Reply = TypeVar("Reply")

FLUSHES_IN_FLIGHT = 2
MAX_REQUESTS = 256
MAX_WEIGHT = 500  # A flush is closed once it carries this many items.
MAX_BACKLOG = 20_000

# Once glibc has freed a block this large, it stops handing smaller ones back to the kernel. Without that, a fifth of
# a large flush's time in PostgreSQL goes on faulting the same pages in again.
_KEEP_MEMORY = "SELECT length(repeat('x', 4 << 20))"


class Clash(Exception):
    """Raised by a flush whose requests cannot travel together."""


class GroupCommit(Generic[Request, Reply]):
    def __init__(
        self,
        flush: Callable[[Connection, Sequence[Request]], Awaitable[Sequence[Reply]]],
        db: Database,
    ) -> None:
        self._flush = flush
        self._db = db
        # Connections of its own, so that slow reports never hold up robots and no flush pays for a pool.
        self._spare: list[Session] = []
        self._backlog: deque[tuple[Request, asyncio.Future[Reply | None], int]] = deque()
        self._flushers: set[asyncio.Task[None]] = set()
        self._running = 0
        self._in_flight = 0  # Requests.
        self._starting = False

    async def submit(self, request: Request, weight: int = 1) -> Reply:
        """The reply, once the commit that holds this request is durable."""
        if len(self._backlog) >= MAX_BACKLOG:
            raise Unavailable("overloaded", "The service has more requests than it can take; try again shortly.")
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Reply | None] = loop.create_future()
        self._backlog.append((request, answer, weight))
        if not self._starting and self._running < FLUSHES_IN_FLIGHT and len(self._backlog) >= self._in_flight:
            self._starting = True
            self._running += 1
            flusher = loop.create_task(self._drain())
            self._flushers.add(flusher)
            flusher.add_done_callback(self._flushers.discard)
        reply = await answer
        return await self.submit_alone(request) if reply is None else reply

    async def submit_alone(self, request: Request) -> Reply:
        """For a request that may be slow or wait for a lock, and must not hold up others."""
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                async with self._db.connection() as conn:
                    return (await self._flush(conn, [request]))[0]
            except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.05)

    async def _drain(self) -> None:
        self._starting = False
        try:
            while self._backlog and len(self._backlog) >= self._in_flight:
                await self._flush_next()
        finally:
            self._running -= 1

    async def _flush_next(self) -> None:
        requests: list[Request] = []
        answers: list[asyncio.Future[Reply | None]] = []
        total = 0
        while self._backlog and total < MAX_WEIGHT and len(requests) < MAX_REQUESTS:
            request, answer, weight = self._backlog.popleft()
            requests.append(request)
            answers.append(answer)
            total += weight
        replies: Sequence[Reply | None]
        self._in_flight += len(requests)
        try:
            replies = await self._flush_together(requests)
        except Exception as error:
            if not _may_be_one_requests_fault(error):
                for answer in answers:
                    if not answer.done():
                        answer.set_exception(error)
                return
            replies = [None] * len(answers)
        finally:
            self._in_flight -= len(requests)
        for answer, reply in zip(answers, replies, strict=True):
            if not answer.done():
                answer.set_result(reply)

    async def _flush_together(self, requests: Sequence[Request]) -> Sequence[Reply]:
        conn = self._spare.pop() if self._spare else None
        if conn is None or conn.is_closed():
            conn = await self._connect()
        try:
            return await self._flush(conn, requests)
        except BaseException as error:
            if ends_session(error) or not isinstance(error, Clash | asyncpg.PostgresError):
                conn.terminate()
            raise
        finally:
            self._spare.append(conn)

    async def _connect(self) -> Session:
        conn = await self._db.link.connect()
        await conn.execute(_KEEP_MEMORY)
        return conn


def _may_be_one_requests_fault(error: Exception) -> bool:
    """False also when the connection broke: the commit may have happened, so it must not be repeated here."""
    if ends_session(error) or is_stale(error):
        return False
    return isinstance(error, Clash | asyncpg.PostgresError)
