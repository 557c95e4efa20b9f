"""Creating, editing and deleting queues."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any
from uuid import uuid4

import asyncpg
import msgspec

from relevo.access.audit import audit, differences
from relevo.access.callers import Caller
from relevo.access.changes import changing
from relevo.access.folders import read_folder
from relevo.base.database import Connection
from relevo.base.documents import decode, encode, patched
from relevo.base.errors import Conflict, invalid_field, name_taken
from relevo.base.fields import check_fields, check_name, name_key
from relevo.base.keys import new_key
from relevo.base.store import Store
from relevo.queues.catalog import QUEUE_KEY, OpenQueue, open_queue, read_queue, reopen_queue
from relevo.queues.definition import Queue, QueueDraft, QueueSettings
from relevo.queues.tags import TagChange, change_tags, read_tags, shown_with_tags
from relevo.queues.user_schemas import check_schema


class _PatchParts(msgspec.Struct):
    schemas: dict[str, Any] | None = None
    properties: dict[str, Any] | None = msgspec.field(default_factory=dict)
    paused: bool | None = None


async def create_queue(store: Store, caller: Caller, draft: QueueDraft) -> Queue:
    key = uuid4()
    async with changing(store) as conn:
        folder = await read_folder(conn, caller, draft.folder, "queues.create")
        draft = msgspec.structs.replace(draft, folder=folder.path)
        _check(draft)
        queue_id = await conn.fetchval(
            "INSERT INTO queues (key, name, name_key, wrapped_key, settings) VALUES ($1, $2, $3, $4, $5) "
            "ON CONFLICT DO NOTHING RETURNING id",
            key,
            draft.name,
            name_key(draft.name),
            store.cipher.seal(new_key(), key.bytes, QUEUE_KEY),
            encode(draft.settings()).decode(),
        )
        if queue_id is None:
            raise name_taken(draft.name, "a queue")
        await conn.execute("INSERT INTO queue_links (queue_id, folder_id) VALUES ($1, $2)", queue_id, folder.id)
        queue = await _save(store, conn, queue_id, draft, {folder.id: folder.path})
        await audit(conn, caller, "queue.create", draft.name, folder=folder.path)
        await change_tags(conn, caller, queue, TagChange(add_labels=draft.labels, properties={**draft.properties}))
        return (await shown_with_tags(conn, caller, queue))[0]


async def patch_queue(store: Store, caller: Caller, name: str, patch: bytes) -> Queue:
    """A JSON Merge Patch, except that a schema is replaced whole: merged, it would keep old rules and lose nulls."""
    parts = decode(patch, _PatchParts)

    def change(current: QueueDraft) -> QueueDraft:
        draft = patched(current, patch)
        for field, schema in (parts.schemas or {}).items():
            if schema is not None:
                setattr(draft.schemas, field, schema)
        return draft

    removed = None if parts.properties is None else [key for key, value in parts.properties.items() if value is None]
    return await edit_queue(store, caller, name, change, removed, resume=parts.paused is False)


async def edit_queue(
    store: Store,
    caller: Caller,
    name: str,
    change: Callable[[QueueDraft], QueueDraft],
    remove_properties: Sequence[str] | None = (),
    *,
    resume: bool = False,
) -> Queue:
    """`change` is given the queue as it stands under the lock, so two edits never undo each other.

    It sees only the properties that are shown. `remove_properties` reaches the rest; None stands for all of them.
    `resume` also ends a pause that the breaker made.
    """
    old = await open_queue(store, caller, name, "queues.edit")
    async with changing(store) as conn:
        old = await reopen_queue(store, conn, old)
        (shown,) = await shown_with_tags(conn, caller, old)
        current = QueueDraft(**{field: getattr(shown, field) for field in QueueDraft.__struct_fields__})
        draft = change(deepcopy(current))
        _check(draft)
        if draft.retention not in (None, current.retention):
            old.require(caller, "items.delete")
        if draft.encrypted != current.encrypted:
            raise invalid_field("encrypted", "is chosen when a queue is created and cannot be changed.")
        if name_key(draft.folder) not in map(name_key, shown.folders):
            raise invalid_field("folder", "cannot be edited; link the queue to the new folder and unlink the old.")
        queue = await _save(store, conn, old.id, draft, old.folders)
        await _reshape_items(conn, old.id, old.settings, queue.settings)
        changes = differences(old.settings, queue.settings)
        if resume or old.settings.breaker != draft.breaker or (old.settings.paused and not draft.paused):
            tripped = await conn.fetchval("DELETE FROM breakers WHERE queue_id = $1 RETURNING tripped_at", old.id)
            if tripped:
                await audit(conn, caller, "queue.reset_breaker", old.name)
        if queue.name != old.name:
            changes["name"] = {"before": old.name, "after": queue.name}
        if changes:
            await audit(conn, caller, "queue.edit", old.name, **changes)
        if remove_properties is None:
            remove_properties = list((await read_tags(conn, [old.id], None))[old.id].properties)
        await change_tags(conn, caller, queue, _tag_change(current, draft, remove_properties))
        return (await shown_with_tags(conn, caller, queue))[0]


async def delete_queue(store: Store, caller: Caller, name: str, force: bool) -> None:
    queue = await open_queue(store, caller, name, "queues.delete")
    async with changing(store) as conn:
        await remove_queue(conn, caller, await reopen_queue(store, conn, queue), force)


async def remove_queue(conn: Connection, caller: Caller, queue: OpenQueue, force: bool) -> None:
    """Inside `changing`. The queue and its key are gone at once; a duty clears its rows away."""
    queue.require(caller, "queues.delete")
    if len(queue.folders) > 1:
        raise Conflict("queue_linked", f"`{queue.name}` is in {len(queue.folders)} folders; unlink all but one.")
    await _stop_adds(conn, queue.id)
    unfinished = await conn.fetchval(
        "SELECT coalesce(sum(n), 0) FROM item_counts "
        "WHERE queue_id = $1 AND batch_id = 0 AND status IN ('new', 'in_progress')",
        queue.id,
    )
    if unfinished and not force:
        raise Conflict(
            "queue_not_empty", f"`{queue.name}` has {unfinished:,} unfinished items; use `force` to delete them too."
        )
    await conn.execute(
        "UPDATE queues SET deleted_at = now(), wrapped_key = '', sla_folder_id = NULL WHERE id = $1", queue.id
    )
    try:
        await conn.execute("DELETE FROM queue_links WHERE queue_id = $1", queue.id)
    except asyncpg.ForeignKeyViolationError:
        raise Conflict("queue_in_use", f"A schedule feeds or watches `{queue.name}`; delete it first.") from None
    await audit(conn, caller, "queue.delete", queue.name, unfinished_items=int(unfinished))


def _tag_change(old: QueueDraft, new: QueueDraft, also_removed: Sequence[str]) -> TagChange:
    properties: dict[str, str | None] = dict.fromkeys({*old.properties, *also_removed} - new.properties.keys())
    return TagChange(
        add_labels=sorted(set(new.labels) - set(old.labels)),
        remove_labels=sorted(set(old.labels) - set(new.labels)),
        properties=properties | dict(new.properties.items() - old.properties.items()),
    )


def _check(draft: QueueDraft) -> None:
    check_name(draft.name)
    check_fields(msgspec.structs.asdict(draft))
    for field, schema in msgspec.structs.asdict(draft.schemas).items():
        if schema is not None:
            check_schema(schema, field)


async def _save(store: Store, conn: Connection, queue_id: int, draft: QueueDraft, folders: dict[int, str]) -> OpenQueue:
    settings, sla_folder_id = draft.settings(), None
    if settings.sla:
        wanted = name_key(settings.sla.folder or draft.folder)
        sla_folder_id = next((folder_id for folder_id, path in folders.items() if name_key(path) == wanted), None)
        if sla_folder_id is None:
            raise invalid_field("sla.folder", "must be one of the queue's folders; link the queue there first.")
        settings.sla = msgspec.structs.replace(settings.sla, folder=folders[sla_folder_id])
    try:
        await conn.execute(
            "UPDATE queues SET name = $2, name_key = $3, settings = $4, sla_folder_id = $5 WHERE id = $1",
            queue_id,
            draft.name,
            name_key(draft.name),
            encode(settings).decode(),
            sla_folder_id,
        )
    except asyncpg.UniqueViolationError:
        raise name_taken(draft.name, "a queue") from None
    queue = await read_queue(store, conn, queue_id)
    assert queue
    return queue


async def _stop_adds(conn: Connection, queue_id: int) -> None:
    """Waits only briefly, since new adds queue up behind this lock."""
    await conn.execute("SET LOCAL lock_timeout = '500ms'")
    try:
        await conn.execute("SELECT pg_advisory_xact_lock(queue_lock($1))", queue_id)
    except asyncpg.LockNotAvailableError:
        raise Conflict("queue_busy", "A batch is being stored in this queue; try again when it is in.") from None
    await conn.execute("SET LOCAL lock_timeout = DEFAULT")


async def _reshape_items(conn: Connection, queue_id: int, old: QueueSettings, new: QueueSettings) -> None:
    if (old.order, old.aging) != (new.order, new.aging):
        await _stop_adds(conn, queue_id)
        await conn.execute("SELECT requeue(ARRAY(SELECT item_id FROM waiting WHERE queue_id = $1))", queue_id)
    if new.unique_references and not old.unique_references:
        # Where chains already share a reference, the oldest owns it.
        await _stop_adds(conn, queue_id)
        await conn.execute(
            "INSERT INTO item_references (item_id, queue_id, reference) "
            "SELECT coalesce(i.first_id, i.id), i.queue_id, i.reference FROM items i JOIN item_states s USING (id) "
            "WHERE i.queue_id = $1 AND i.reference IS NOT NULL AND s.status NOT IN ('deleted', 'retried') "
            "ORDER BY 1 ON CONFLICT DO NOTHING",
            queue_id,
        )
