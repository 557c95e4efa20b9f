"""Work for clients that keep no lease token. The account that claimed an item stands in for the token.

Every write still goes through the token: it is looked up by the account, and then checked like anyone else's.
"""

import asyncio
from collections import OrderedDict
from contextlib import suppress
from typing import NamedTuple

from relevo.access.callers import Caller
from relevo.access.folders import Folder
from relevo.base.errors import Conflict, Problem
from relevo.items.engine import Engine
from relevo.items.model import Item
from relevo.items.reading import item_not_found, queue_of_item
from relevo.items.reports import Result, lease_text
from relevo.items.tokenless.dossiers import Dossier, read_dossier
from relevo.items.tokenless.notes import Remark, store_remarks
from relevo.items.working.claims import ClaimRequest, Facts, claim_items
from relevo.items.working.heartbeats import Heartbeat, heartbeat
from relevo.items.working.results import report_result
from relevo.queues.catalog import OpenQueue
from relevo.queues.definition import PRIORITIES
from relevo.queues.in_folders import is_in

REMEMBERED_LEASES = 20_000

# The latest lease that the account had on the item, and whether anyone ever had one.
_LAST_LEASE = """
    SELECT token, account_id = $3 AS is_own, age = 0 AS is_live FROM (
        SELECT token, account_id, 0 AS age, 0 AS id FROM leases WHERE (queue_id, item_id) = ($1, $2)
        UNION ALL SELECT token, account_id, 1, 0 FROM results WHERE (queue_id, item_id) = ($1, $2)
        UNION ALL SELECT token, account_id, 2, id FROM item_events WHERE (queue_id, item_id) = ($1, $2)
    ) AS held
    WHERE token IS NOT NULL ORDER BY is_own DESC, age, id DESC LIMIT 1
"""


class _Held(NamedTuple):
    account_id: int
    token: bytes
    queue: OpenQueue


async def _never() -> None:
    await asyncio.Event().wait()


class TokenlessWork:
    """What it remembers only spares a look-up: any server can take any item's result."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._held: OrderedDict[int, _Held] = OrderedDict()

    async def claim(
        self, caller: Caller, queue: OpenQueue, reference: str | None, prefix: str | None, said: Remark | None
    ) -> Dossier | None:
        """The item's group, policy, batch and schedule may be left out."""
        request = ClaimRequest(queues=[queue.name], reference=reference, reference_prefix=prefix)
        facts: Facts = {}
        items = (await claim_items(self._engine, caller, request, None, _never, facts)).items
        if not items:
            return None
        claimed = items[0]
        self._held[claimed.id] = _Held(caller.account_id, claimed.lease, queue)
        if len(self._held) > REMEMBERED_LEASES:
            self._held.popitem(last=False)
        if said:
            await store_remarks(self._engine, caller, queue, [(claimed.id, claimed.key, said)])
        if said or not (row := facts.get(claimed.id)):
            return await read_dossier(self._engine, claimed.id)
        priority, created_at, defer_until, due_at, risk_at, version, started_at = row
        item = Item(
            id=claimed.id,
            queue=claimed.queue,
            status="in_progress",
            reference=claimed.reference,
            priority=PRIORITIES[priority],
            group=None,
            data=claimed.data,
            key=claimed.key,
            unique_key=claimed.key,
            created_at=created_at,
            defer_until=defer_until,
            due_at=due_at,
            risk_at=risk_at,
            started_at=started_at,
            robot=caller.name,
            retry=None,
            timeout_seconds=claimed.timeout_seconds,
            version=version,
        )
        return Dossier(item, queue, caller.account_id)

    async def report(
        self, caller: Caller, folder: Folder | None, item_id: int, result: Result, said: Remark | None
    ) -> None:
        """Fills in `result.lease`. The same result sent again is accepted and changes nothing."""
        engine, held = self._engine, self._held.pop(item_id, None)
        # A remembered lease may have ended through another server. Only a success cannot pass for a repeat of that.
        is_plain = result.outcome == "successful" and not said
        if is_plain and held and held.account_id == caller.account_id and is_in(held.queue, folder):
            result.lease = lease_text(held.token)
            with suppress(Conflict):
                await report_result(engine, caller, item_id, result)
                return
        result.lease, is_live = await self._lease_of(caller, folder, item_id, "not_started")
        if said and is_live:
            queue, key = await queue_of_item(engine, caller, item_id, "work")
            await store_remarks(engine, caller, queue, [(item_id, key, said)])
        await report_result(engine, caller, item_id, result)

    async def show_progress(self, caller: Caller, folder: Folder | None, item_id: int, progress: str) -> None:
        """Renews the lease too."""
        lease, is_live = await self._lease_of(caller, folder, item_id, "not_in_progress")
        if not is_live:
            raise Conflict("not_in_progress", f"{caller.name} no longer holds item {item_id}.")
        await heartbeat(self._engine, caller, item_id, Heartbeat(lease=lease, progress=progress))

    async def _lease_of(self, caller: Caller, folder: Folder | None, item_id: int, code: str) -> tuple[str, bool]:
        if await self._engine.cache.refresh() != caller.config_version:
            caller = await caller.reload()
        queue, _ = await queue_of_item(self._engine, caller, item_id, "work")
        if not is_in(queue, folder):
            raise item_not_found(item_id)
        row = await self._engine.db.fetchrow(_LAST_LEASE, queue.id, item_id, caller.account_id)
        if row is None:
            raise Problem(code, f"Item {item_id} has not been started; claim it first.")
        if not row["is_own"]:
            raise Conflict("not_the_claimant", f"Another account claimed item {item_id}; only it may report on it.")
        return lease_text(row["token"]), row["is_live"]
