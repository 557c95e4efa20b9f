"""Takes robots' results. Those that end a lease are done in the flush; the rest are looked into here."""

from collections.abc import Awaitable, Sequence
from typing import Literal

import asyncpg
from msgspec import Struct

from relevo.access.callers import Caller, with_current_config
from relevo.base.config_cache import is_stale
from relevo.base.errors import Conflict, Problem
from relevo.items.engine import Engine
from relevo.items.flushes import Claim, Exchange, Exchanged
from relevo.items.reading import queue_of_item
from relevo.items.reports import Lease, Report, Result, lease_lost, parse_lease, to_report
from relevo.items.working.late_results import record_late_result
from relevo.queues.catalog import OpenQueue, queue_by_id

_FATE_OF_LEASE = """
    SELECT 'held' AS fate, NULL::outcome AS outcome, no_return, NULL::bytea AS output
    FROM leases WHERE (queue_id, item_id, token) = ($1, $2, $3)
    UNION ALL
    SELECT CASE WHEN outcome = 'expired' THEN 'expired' ELSE 'reported' END, outcome, NULL, output
    FROM results WHERE (queue_id, item_id, token) = ($1, $2, $3)
    UNION ALL
    SELECT 'reported', outcome, NULL, NULL
    FROM item_events WHERE (queue_id, item_id, token) = ($1, $2, $3) AND kind <> 'late_result'
"""


class Verdict(Struct, omit_defaults=True, gc=False):
    id: int
    ok: bool
    code: str | None = None
    detail: str | None = None


async def report_result(engine: Engine, caller: Caller, item_id: int, result: Result) -> Verdict:
    """Raises the refusal, if there is one."""

    async def attempt(caller: Caller) -> None:
        refusals, _ = await exchange(engine, caller, [(item_id, result)], None)
        if refusals:
            raise refusals[0]

    await with_current_config(engine, caller, attempt)
    return Verdict(item_id, True)


async def exchange(
    engine: Engine, caller: Caller, results: Sequence[tuple[int, Result]], claim: Claim | None
) -> tuple[dict[int, Problem], list[asyncpg.Record]]:
    """Record results and then claim, in one commit. Gives refusals by their results' places, and the claimed rows."""
    reports: list[Report] = []
    unsent: dict[int, Problem | None] = {}  # None for a lease that cannot be this caller's.
    queue: OpenQueue | None = None
    for place, (item_id, result) in enumerate(results):
        lease = parse_lease(result.lease)
        if lease and not (queue and queue.id == lease.queue_id):
            queue = await queue_by_id(engine, lease.queue_id)
            queue = queue if queue and caller.can("work", queue.folders) else None
        try:
            if lease and queue:
                reports.append(to_report(queue, item_id, lease, result))
            else:
                unsent[place] = None
        except Problem as problem:
            unsent[place] = problem

    reply = await _submit(engine, Exchange(caller.config_version, reports, claim))
    if reply.line_moved:
        engine.wakeups.changed()
    refusals: dict[int, Problem] = {}
    if unsent or reply.unrecorded:
        sent = [place for place in range(len(results)) if place not in unsent]
        unrecorded = {place: reports[nth] for nth, place in enumerate(sent) if nth in reply.unrecorded}
        for place, checked in sorted((unsent | unrecorded).items()):
            try:
                await _look_into(engine, caller, *results[place], checked)
            except Problem as problem:
                refusals[place] = problem
    return refusals, reply.claimed


def _submit(engine: Engine, request: Exchange) -> Awaitable[Exchanged]:
    claim = request.claim
    if claim and claim.line.narrowed:
        return engine.exchanges.submit_alone(request)
    return engine.exchanges.submit(request, max(len(request.reports), claim.limit if claim else 1))


async def _look_into(
    engine: Engine, caller: Caller, item_id: int, result: Result, checked: Report | Problem | None
) -> None:
    """Returns if the result stands, being a repeat; raises its refusal otherwise."""
    queue, _ = await queue_of_item(engine, caller, item_id, "work")
    lease = parse_lease(result.lease)
    if lease is None or checked is None:
        raise lease_lost(item_id, "it is not one that a claim gave")
    while True:
        if isinstance(checked, Problem) and await _keep_lease(engine, item_id, lease, result.outcome):
            raise checked
        row = await engine.db.fetchrow(_FATE_OF_LEASE, queue.id, item_id, lease.token)
        if row is None:
            raise lease_lost(item_id)
        if row["fate"] == "expired":
            await record_late_result(engine, caller, queue, item_id, lease, result, checked)
            raise lease_lost(item_id, "it ran out. The result is kept on the item's timeline")
        if row["fate"] == "reported":
            if isinstance(checked, Report) and _is_repeat(queue, lease, checked, row):
                return None
            raise lease_lost(item_id, "another result was already recorded with it")
        if isinstance(checked, Problem):
            raise checked
        if checked.outcome == "postponed" and row["no_return"]:
            raise Conflict("past_no_return", f"Item {item_id} is past its point of no return; report how it ended.")
        # A heartbeat moved the lease's row while the flush was reaching for it.
        version = await engine.cache.refresh()
        try:
            if not (await _submit(engine, Exchange(version, [checked], None))).unrecorded:
                return engine.wakeups.changed()
        except asyncpg.PostgresError as error:
            if not is_stale(error):  # That would run the whole call again, and strand the items that it has claimed.
                raise


async def _keep_lease(
    engine: Engine, item_id: int, lease: Lease, outcome: Literal["successful", "failed", "postponed"]
) -> bool:
    """The work behind a refused success is done, so it must never be retried automatically."""
    held = await engine.db.fetchval(
        "UPDATE leases SET no_return = no_return OR $4 WHERE (queue_id, item_id, token) = ($1, $2, $3) RETURNING true",
        lease.queue_id,
        item_id,
        lease.token,
        outcome == "successful",
    )
    return bool(held)


def _is_repeat(queue: OpenQueue, lease: Lease, report: Report, first: asyncpg.Record) -> bool:
    if report.outcome != first["outcome"]:
        return False
    outputs = [
        sealed and queue.cipher.open(sealed, lease.chain, b"output") for sealed in (report.output, first["output"])
    ]
    return report.outcome != "successful" or outputs[0] == outputs[1]
