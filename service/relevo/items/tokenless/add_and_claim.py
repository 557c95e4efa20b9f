"""Adds an item that is in progress from the start, so that no other robot can take it."""

from relevo.access.callers import Caller
from relevo.base.errors import Conflict
from relevo.items.drafts import ItemDraft, duplicate_reference, prepare, reference_owners
from relevo.items.engine import Engine
from relevo.items.flushes import Add, Claim, Exchange, Line, flush_adds, flush_exchanges
from relevo.queues.catalog import OpenQueue

_SET_REFERENCE = "UPDATE items SET reference = $2 WHERE id = $1"


async def add_and_claim(engine: Engine, caller: Caller, queue: OpenQueue, draft: ItemDraft) -> int:
    """Gives the item's id. Run it under `with_current_config`."""
    queue.require(caller, "items.create")
    queue.require(caller, "work")
    new, version = prepare(queue, draft), caller.config_version
    async with engine.db.transaction() as conn:
        (added,) = await flush_adds(conn, [Add(version, new, None, caller.person_id)])
        if not added:
            owners = await reference_owners(conn, queue.id, [new.reference or ""])
            raise duplicate_reference(new.reference, next(iter(owners.values()), 0))
        # An ordinary claim, narrowed to a reference that only this item has, and only inside this transaction.
        await conn.execute(_SET_REFERENCE, added[0], str(new.key))
        line = Line(() if queue.settings.paused else (queue.id,), "priority", str(new.key), None)
        claim = Claim(line, 1, caller.account_id, None, None)
        if not (await flush_exchanges(conn, [Exchange(version, [], claim)]))[0].claimed:
            raise Conflict(
                "cannot_start", f"Nothing was added: `{queue.name}` is paused, or the item is deferred. Add it instead."
            )
        await conn.execute(_SET_REFERENCE, added[0], new.reference)
    engine.sightings.add((caller.account_id, (queue.id,)))
    return added[0]
