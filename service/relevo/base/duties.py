"""Background work. Every server runs every duty; the duties' own locks keep them from clashing."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from relevo.base.database import Connection, database_problem
from relevo.base.link import Unreachable
from relevo.base.logs import log, log_failure

Context = TypeVar("Context", contravariant=True)
STALLED_SECONDS = 60
LONGEST_BACKOFF_SECONDS = 0.5


@dataclass(frozen=True)
class Duty(Generic[Context]):
    name: str
    every_seconds: float
    run: Callable[[Context], Awaitable[bool | None]]  # Does one short step; True asks for the next at once.
    vital: bool = True  # Its stalling fails readiness. Not for one that never returns, or that robots can do without.


class DutyRunner(Generic[Context]):
    def __init__(self, duties: Sequence[Duty[Context]]) -> None:
        self._duties = duties
        self._succeeded_at = {duty.name: time.monotonic() for duty in duties}

    def stalled(self) -> list[str]:
        now = time.monotonic()
        return [
            duty.name
            for duty in self._duties
            if duty.vital and now - self._succeeded_at[duty.name] > duty.every_seconds + STALLED_SECONDS
        ]

    @asynccontextmanager
    async def running(self, context: Context) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self._repeat(duty, context)) for duty in self._duties]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=2)

    async def _repeat(self, duty: Duty[Context], context: Context) -> None:
        failures = 0
        while True:
            try:
                more = await duty.run(context)
            except Exception as error:
                failures += 1
                self._report(duty, error, failures)
                await asyncio.sleep(min(0.1 * failures, LONGEST_BACKOFF_SECONDS))
            else:
                failures = 0
                self._succeeded_at[duty.name] = time.monotonic()
                await asyncio.sleep(0 if more else duty.every_seconds)

    def _report(self, duty: Duty[Context], error: Exception, failures: int) -> None:
        if failures.bit_count() > 1:  # Only the 1st, 2nd, 4th, 8th... failure in a row is logged.
            return
        problem = database_problem(error)
        if problem is None or problem.code != "database_unavailable":
            log_failure("duty failed", error, duty=duty.name, failures=failures)
        elif duty is self._duties[0]:  # An outage fails them all; one speaks for the rest.
            reason = str(error) if isinstance(error, Unreachable) else type(error).__name__
            log.warning("database unavailable", error=reason, failures=failures)


async def take_turn(conn: Connection, name: str) -> bool:
    """True for one server at a time, until its transaction ends."""
    return bool(await conn.fetchval("SELECT pg_try_advisory_xact_lock(hashtext('relevo turn'), hashtext($1))", name))


async def wait_for_turn(conn: Connection, name: str) -> None:
    await conn.execute("SELECT pg_advisory_xact_lock(hashtext('relevo turn'), hashtext($1))", name)
