"""Claims: record the robot's results, hand it items, and wait for some if it asks."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

import asyncpg
from asyncpg.pgproto.pgproto import UUID as FastUUID
from msgspec import Meta, Raw, Struct, field

from relevo.access.callers import Caller, Strategy, with_current_config
from relevo.base.documents import NULL, OR_NULL, Body
from relevo.base.errors import Unavailable, invalid_field
from relevo.base.fields import Name, Seconds, ShortText, check_text
from relevo.items.engine import Engine
from relevo.items.flushes import REPEATED_CLAIM_SQLSTATE, Claim, Line
from relevo.items.idempotency import RequestKey, check_same_body
from relevo.items.reports import ItemResult
from relevo.items.working.idle import Idle, why_idle
from relevo.items.working.named_queues import named_queues
from relevo.items.working.results import Verdict, exchange
from relevo.queues.catalog import OpenQueue

RETRY_SECONDS = 0.005
LOCKED_PATIENCE_SECONDS = 2  # How long a claim keeps trying for ready items that others have locked.

Facts = dict[int, asyncpg.Record]  # SQL's `claim_facts`, by item id.

# After its first column, this is SQL's `claimed_item`.
_LIVE_LEASES = """
    SELECT l.claim_fingerprint, i.id, i.queue_id, l.token, i.reference, i.data, i.checkpoint, i.retry_number, l.seconds,
        round(date_part('epoch', l.timeout_at - l.started_at))::int, i.schedule, i.scheduled_for, NULL
    FROM leases l JOIN items i ON i.id = l.item_id
    WHERE l.claim_key = $1 ORDER BY i.priority, i.due_at, i.id
"""


class ClaimRequest(Body, gc=False):
    queues: Annotated[list[Name], Meta(max_length=1_000)] = field(default_factory=list)
    limit: Annotated[int, Meta(ge=0, le=1_000)] = 1
    wait_seconds: Annotated[float, Meta(ge=0, le=60)] = 0
    lease_seconds: Seconds | None = None
    results: Annotated[list[ItemResult], Meta(max_length=1_000)] = field(default_factory=list)
    reference: ShortText | None = None
    reference_prefix: ShortText | None = None
    strategy: Strategy | None = None


class ClaimedItem(Struct, omit_defaults=True, gc=False):
    id: int
    lease: bytes
    queue: str
    reference: str | None
    data: Raw
    key: UUID
    retry_number: int
    lease_seconds: int
    checkpoint: Raw = OR_NULL
    timeout_seconds: int | None = None
    record_failures: bool = False
    schedule: str | None = None
    scheduled_for: datetime | None = None


class ClaimReply(Struct, gc=False):
    results: list[Verdict]
    items: list[ClaimedItem]
    idle: Idle | None = None


async def claim_items(
    engine: Engine,
    caller: Caller,
    request: ClaimRequest,
    request_key: RequestKey | None,
    until_gone: Callable[[], Coroutine[Any, Any, None]],
    facts: Facts | None = None,
) -> ClaimReply:
    """`until_gone` returns when the caller has hung up. It is called only if the claim has to wait.

    `facts`, if given, is filled in.
    """
    claimant = _Claimant(engine, caller, request, request_key, facts)
    started = time.monotonic()
    deadline = started + request.wait_seconds
    wakeups, gone = engine.wakeups, None
    try:
        while True:
            signals = wakeups.signals
            items = await with_current_config(engine, claimant.caller, claimant.try_once)
            if items or not request.limit:
                return ClaimReply(claimant.verdicts, items)
            remaining = deadline - time.monotonic()
            if remaining > 0 and not wakeups.closed:
                gone = gone or asyncio.create_task(until_gone())
                await wakeups.wait(claimant.queues, claimant.line.narrowed, signals, remaining, gone)
                if gone.done():
                    return ClaimReply(claimant.verdicts, [], Idle("empty"))
                continue
            idle = await why_idle(engine, claimant.queues.keys(), claimant.line)
            if idle or -remaining > LOCKED_PATIENCE_SECONDS:
                return ClaimReply(claimant.verdicts, [], idle or Idle("blocked"))
            await asyncio.sleep(RETRY_SECONDS)
    finally:
        if gone:
            gone.cancel()


class _Claimant:
    """One claim's attempts. Its results go with the first that gets through."""

    __slots__ = ("_engine", "_facts", "_request", "_request_key", "_unreported", "caller", "line", "queues", "verdicts")
    line: Line
    queues: dict[int, OpenQueue]

    def __init__(
        self, engine: Engine, caller: Caller, request: ClaimRequest, request_key: RequestKey | None, facts: Facts | None
    ) -> None:
        if request.limit and not request.queues:
            raise invalid_field("queues", "must name at least one queue, unless `limit` is 0.")
        check_text(request.reference, "reference")
        check_text(request.reference_prefix, "reference_prefix")
        self._engine, self._request, self._request_key = engine, request, request_key
        self._unreported = [(result.id, result) for result in request.results]
        self._facts = facts
        self.caller = caller
        self.verdicts: list[Verdict] = []

    async def try_once(self, caller: Caller) -> list[ClaimedItem]:
        engine, request = self._engine, self._request
        self.caller = caller
        self.queues, asked_of, running = await named_queues(engine, caller, request.queues)
        strategy = (request.strategy or caller.strategy) if len(running) > 1 else None
        self.line = Line(running, strategy or "priority", request.reference, request.reference_prefix)
        claim = None
        if request.limit:
            engine.sightings.add((caller.account_id, asked_of))
            claim = Claim(
                self.line,
                request.limit,
                caller.account_id,
                request.lease_seconds,
                self._request_key,
                self._facts is not None,
            )
        while True:
            try:
                return self._opened(await self._exchange(claim))
            except asyncpg.PostgresError as error:
                if error.sqlstate != REPEATED_CLAIM_SQLSTATE:
                    raise
            if rows := await self._first_claims_leases():
                return self._opened(rows)
            await asyncio.sleep(RETRY_SECONDS)

    async def _exchange(self, claim: Claim | None) -> list[asyncpg.Record]:
        refusals, rows = await exchange(self._engine, self.caller, self._unreported, claim)
        if self._unreported:
            self.verdicts = [Verdict(item_id, True) for item_id, _ in self._unreported]
            for place, problem in refusals.items():
                self.verdicts[place] = Verdict(self.verdicts[place].id, False, problem.code, problem.detail)
            self._unreported = []
        return rows

    async def _first_claims_leases(self) -> list[asyncpg.Record]:
        assert self._request_key
        rows = await self._engine.db.fetch(_LIVE_LEASES, self._request_key.key)
        if rows:
            check_same_body(self._request_key, rows[0]["claim_fingerprint"])
            rows = [row for row in rows if row["queue_id"] in self.queues]
            if not rows:
                raise Unavailable("busy", "This claim's first items are of a queue that has gone; try again shortly.")
            await self._exchange(None)
        return rows

    def _opened(self, rows: list[asyncpg.Record]) -> list[ClaimedItem]:
        items = []
        for row in rows:
            _, id, queue_id, token, reference, data, checkpoint, retries, seconds, timeout, schedule, slot, facts = row
            if facts and self._facts is not None:
                self._facts[id] = facts
            queue, chain = self.queues[queue_id], token[4:20]
            items.append(
                ClaimedItem(
                    id,
                    token,
                    queue.name,
                    reference,
                    Raw(queue.cipher.open(data, chain, b"data")),
                    FastUUID(chain),
                    retries,
                    seconds,
                    NULL if checkpoint is None else Raw(queue.cipher.open(checkpoint, chain, b"checkpoint")),
                    timeout,
                    queue.settings.record_failures,
                    schedule,
                    slot,
                )
            )
        return items
