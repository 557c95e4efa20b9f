"""Adds a new item, in a chain of its own, from an existing one."""

from collections.abc import Callable

from msgspec import Raw

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.base.documents import patched
from relevo.base.errors import Conflict
from relevo.items.adding.single import add_item
from relevo.items.drafts import ItemDraft
from relevo.items.engine import Engine
from relevo.items.events import record_events
from relevo.items.idempotency import RequestKey
from relevo.items.model import Item
from relevo.items.reading import queue_of_item, read_item

_COPIED = ("data", "reference", "priority", "group", "retry", "timeout_seconds")  # Its dates were for the old work.


async def clone_item(
    engine: Engine,
    caller: Caller,
    item_id: int,
    patch: bytes,
    request_key: RequestKey | None = None,
    correct: Callable[[Raw], Raw] = lambda data: data,
) -> Item:
    """`patch` is a JSON Merge Patch over the new item's fields. `correct` turns the item's data into the copy's."""
    queue, key = await queue_of_item(engine, caller, item_id, "items.view")
    queue.require(caller, "items.create")
    if await engine.db.fetchval(
        "SELECT true FROM item_states WHERE key = $1 AND outcome_unknown AND status <> 'deleted'", key
    ):
        raise Conflict("outcome_unknown", f"The work of item {item_id} may have been done. Settle its chain first.")
    source = await read_item(engine, item_id)
    source.data = correct(source.data)
    draft = patched(ItemDraft(**{field: getattr(source, field) for field in _COPIED}), patch)
    clone = await add_item(engine, caller, queue.name, draft, request_key)
    async with engine.db.transaction() as conn:
        if not await conn.fetchval(  # A repeat of the request leaves no second record.
            "SELECT true FROM item_events WHERE (queue_id, item_id, kind) = ($1, $2, 'cloned')", queue.id, clone.id
        ):
            await record_events(conn, caller.account_id, "clone", [(queue, item_id, key, {"clone_id": clone.id})])
            await record_events(conn, caller.account_id, "cloned", [(queue, clone.id, clone.key, {"from_id": item_id})])
            await audit(conn, caller, "item.clone", queue.name, item_ids=[item_id], clone_id=clone.id)
    return clone
