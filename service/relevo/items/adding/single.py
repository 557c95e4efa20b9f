"""Adds one item."""

import asyncpg

from relevo.access.callers import Caller, with_current_config
from relevo.items.drafts import ItemDraft, duplicate_reference, prepare, reference_owners
from relevo.items.engine import Engine
from relevo.items.flushes import Add, Added, Exchange
from relevo.items.idempotency import RequestKey, first_answer
from relevo.items.model import Item
from relevo.items.reading import read_item
from relevo.queues.catalog import open_queue
from relevo.queues.definition import PRIORITIES


async def add_item(
    engine: Engine, caller: Caller, queue_name: str, draft: ItemDraft, request_key: RequestKey | None = None
) -> Item:
    return await with_current_config(
        engine, caller, lambda caller: _add(engine, caller, queue_name, draft, request_key)
    )


async def _add(
    engine: Engine, caller: Caller, queue_name: str, draft: ItemDraft, request_key: RequestKey | None
) -> Item:
    queue = await open_queue(engine, caller, queue_name, "items.create")
    new = prepare(queue, draft)
    request_key = request_key and request_key.in_queue(queue.id)
    while True:
        try:
            added = await _store(engine, Add(caller.config_version, new, request_key, caller.person_id))
        except asyncpg.UniqueViolationError as error:
            if error.table_name != "request_keys":
                raise
            added = ()
        if added:
            break
        if request_key and (first := await first_answer(engine.db, request_key)):
            return await read_item(engine, first["item_id"])
        # With no owner, the reference was freed a moment ago, and the add is tried again.
        if new.owns_reference and (owners := await reference_owners(engine.db, queue.id, [new.reference or ""])):
            raise duplicate_reference(new.reference, *owners.values())

    return Item(
        id=added.id,
        queue=queue.name,
        reference=new.reference,
        priority=PRIORITIES[new.priority],
        group=new.group_name,
        data=draft.data,
        key=new.key,
        unique_key=new.key,
        created_at=added.created_at,
        defer_until=new.defer_until,
        due_at=added.due_at,
        risk_at=added.risk_at,
        retry=draft.retry,
        timeout_seconds=new.timeout_seconds,
    )


async def _store(engine: Engine, add: Add) -> Added | tuple[()]:
    """A robot that is waiting is woken first, so that its claim shares this add's flush and saves a commit."""
    item, wakeups = add.item, engine.wakeups
    is_ready_at_once = item.group_name is None and item.defer_until is None and not engine.db.link.is_down
    if is_ready_at_once and wakeups.wake_one(item.queue_id):
        reply = await engine.exchanges.submit(Exchange(add.config_version, [], None, add))
        added, is_waiting = reply.added, not reply.added_was_claimed
    else:
        added, is_waiting = await engine.adds.submit(add), True
    if added and is_waiting:
        wakeups.added(item.queue_id, 1)
    return added
