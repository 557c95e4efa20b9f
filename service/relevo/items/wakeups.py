"""Wakes waiting claims when there is work for them.

An add wakes this server's waiters directly. Everything else, and every other server, triggers a look at the
queues that have waiters. NOTIFY is only a hint: the look also runs on a timer.
"""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from relevo.base.database import WAIT_SECONDS, Database

CHANNEL = "relevo_ready"
LOOK_EVERY_SECONDS = 0.5
# NOTIFY serialises commits, so it is sent apart from them, and no more often than this.
NOTIFY_GAP_SECONDS = 0.02
PROBE_LISTENER_SECONDS = 10
POOLED_LOOK_SECONDS = 0.1

_READY = """
    SELECT q.id, (
        SELECT count(*) FROM (
            SELECT FROM waiting WHERE queue_id = q.id AND state = 'ready' ORDER BY rank, due, item_id LIMIT asked.n
        ) AS front
    )
    FROM unnest($1::int[], $2::int[]) AS asked (id, n) JOIN queues q USING (id)
    WHERE NOT q.paused AND NOT EXISTS (SELECT FROM breakers WHERE queue_id = q.id AND probe_at > now())
"""

Waiter = asyncio.Future[bool]  # True when woken for work.


def _wake_oldest(waiters: Iterable[Waiter], count: int | None) -> int:
    woken = list(islice((waiter for waiter in waiters if not waiter.done()), count))
    for waiter in woken:
        waiter.set_result(True)
    return len(woken)


class Wakeups:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._server = secrets.token_hex(8)
        self._waiters: defaultdict[int, dict[Waiter, None]] = defaultdict(dict)  # By queue, oldest first.
        self._choosy: defaultdict[int, dict[Waiter, None]] = defaultdict(dict)  # Those narrowed by a reference.
        self._look_now = asyncio.Event()
        self._tell_others = asyncio.Event()
        self.signals = 0  # Counts news, so that a claim can tell whether it missed any while it was trying.
        self.closed = False

    def added(self, queue_id: int, count: int) -> None:
        self.signals += 1
        if self._wake(queue_id, count) < count:
            self._tell_others.set()

    def wake_one(self, queue_id: int) -> bool:
        """Its claim is under way before any task that is started after this call."""
        return _wake_oldest(self._waiters.get(queue_id, ()), 1) == 1

    def changed(self) -> None:
        """Items may have become ready, in any queue."""
        self._hear()
        self._tell_others.set()

    def close(self) -> None:
        """The server is stopping: waiting claims answer now."""
        self.closed = True
        for queue_id in [*self._waiters, *self._choosy]:
            self._wake(queue_id, None)

    async def wait(
        self, queue_ids: Iterable[int], choosy: bool, signals_seen: int, seconds: float, gone: asyncio.Future[None]
    ) -> None:
        """Returns when there may be work, the time is up, or the caller is `gone`."""
        loop = asyncio.get_running_loop()
        waiter: Waiter = loop.create_future()
        lines = self._choosy if choosy else self._waiters
        for queue_id in queue_ids:
            lines[queue_id][waiter] = None
        if signals_seen != self.signals:
            self._look_now.set()

        def give_up(_: object = None) -> None:
            if not waiter.done():
                waiter.set_result(False)

        timer = loop.call_later(seconds, give_up)
        gone.add_done_callback(give_up)
        try:
            if await waiter and gone.done():
                self._look_now.set()  # Pass the wake-up on.
        finally:
            timer.cancel()
            gone.remove_done_callback(give_up)
            for queue_id in queue_ids:
                del lines[queue_id][waiter]
                if not lines[queue_id]:
                    del lines[queue_id]

    async def look(self) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(LOOK_EVERY_SECONDS):
                await self._look_now.wait()
        self._look_now.clear()
        if queue_ids := list({*self._waiters, *self._choosy}):
            wanted = [len(self._waiters.get(queue_id, ())) or 1 for queue_id in queue_ids]
            async with self._db.connection() as conn:
                await conn.execute("SELECT ask_for_places($1)", queue_ids)
                ready = await conn.fetch(_READY, queue_ids, wanted)
            for queue_id, count in ready:
                self._wake(queue_id, count)
        return True

    async def tell_others(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(PROBE_LISTENER_SECONDS):
                await self._tell_others.wait()
        if self._tell_others.is_set():
            self._tell_others.clear()
            await self._db.execute("SELECT pg_notify($1, $2)", CHANNEL, self._server)

    def _hear(self) -> None:
        self.signals += 1
        if self._waiters or self._choosy:
            self._look_now.set()

    def _wake(self, queue_id: int, count: int | None) -> int:
        """Gives the number woken who will take any item."""
        if count == 0 or not (self._waiters or self._choosy):
            return 0
        woken = _wake_oldest(self._waiters.get(queue_id, ()), count)
        _wake_oldest(self._choosy.get(queue_id, ()), None)
        return woken

    async def listen(self) -> None:
        """Hears other servers, on a connection of its own, until that breaks or falls silent."""
        while self._db.link.pooled:  # A pooler may lend the listening session to anyone, so look often instead.
            self._hear()
            await asyncio.sleep(POOLED_LOOK_SECONDS)
        conn = await self._db.link.connect()
        lost = asyncio.Event()
        try:
            conn.add_termination_listener(lambda _: lost.set())
            await conn.add_listener(
                CHANNEL, lambda _, __, ___, sender: None if sender == self._server else self._hear()
            )
            self._hear()
            while not lost.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout(PROBE_LISTENER_SECONDS):
                        await lost.wait()
                await conn.execute("SELECT 1", timeout=WAIT_SECONDS)
        finally:
            conn.terminate()
