"""Creating, editing and deleting queues."""

from collections.abc import Callable
from uuid import uuid4

import asyncpg
import msgspec

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.access.folders import find_folder
from relevo.base.database import Connection
from relevo.base.documents import encode, patched
from relevo.base.errors import Conflict, NotFound, invalid_field
from relevo.base.fields import check_name, name_key
from relevo.base.keys import new_key
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.queues.catalog import QUEUE_KEY, OpenQueue, open_queue, queue_by_id, read_queue
from relevo.queues.definition import Queue, QueueDraft, QueueSettings
from relevo.queues.user_schemas import check_schema


async def create_queue(store: Store, caller: Caller, draft: QueueDraft) -> Queue:
    folder = await find_folder(store, caller, draft.folder, "queues.create")
    _check(draft)
    key = uuid4()
    async with store.db.transaction() as conn:
        await conn.execute("SELECT FROM config_version FOR UPDATE")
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
            raise _name_taken(draft.name)
        await conn.execute("INSERT INTO queue_links (queue_id, folder_id) VALUES ($1, $2)", queue_id, folder.id)
        queue = await _save(store, conn, queue_id, draft, {folder.id: folder.path})
        await audit(conn, caller, "queue.create", draft.name, folder=folder.path)
    await store.cache.refresh()
    return queue.shown_to(caller)


async def get_queue(store: Store, caller: Caller, name: str) -> Queue:
    return (await open_queue(store, caller, name, "queues.view")).shown_to(caller)


async def list_queues(store: Store, caller: Caller, page: PageRequest) -> Page[Queue]:
    rows = await store.db.fetch(
        "SELECT id FROM queues q WHERE deleted_at IS NULL AND name_key > $2 "
        "AND EXISTS (SELECT FROM queue_links WHERE queue_id = q.id AND folder_id = ANY($1)) "
        "ORDER BY name_key LIMIT $3",
        caller.folders_with("queues.view"),
        page.after(str) or "",
        page.limit + 1,
    )
    queues = [await queue_by_id(store, row["id"]) for row in rows]
    shown = [queue.shown_to(caller) for queue in queues if queue and caller.sees(queue.folders)]
    return page.page(shown, lambda queue: name_key(queue.name))


async def patch_queue(store: Store, caller: Caller, name: str, patch: bytes) -> Queue:
    return await edit_queue(store, caller, name, lambda current: patched(current, patch))


async def edit_queue(store: Store, caller: Caller, name: str, change: Callable[[QueueDraft], QueueDraft]) -> Queue:
    """`change` is given the queue as it stands under the lock, so two edits never undo each other."""
    queue_id = (await open_queue(store, caller, name, "queues.edit")).id
    async with store.db.transaction() as conn:
        old = await _lock(store, conn, queue_id)
        shown = old.shown_to(caller)
        current = QueueDraft(**{field: getattr(shown, field) for field in QueueDraft.__struct_fields__})
        draft = change(current)
        _check(draft)
        if draft.encrypted != current.encrypted:
            raise invalid_field("encrypted", "is chosen when a queue is created and cannot be changed.")
        if name_key(draft.folder) not in map(name_key, shown.folders):
            raise invalid_field("folder", "cannot be edited; link the queue to the new folder and unlink the old.")
        queue = await _save(store, conn, queue_id, draft, old.folders)
        await _reshape_items(conn, queue_id, old.settings, queue.settings)
        before, after = (msgspec.structs.asdict(each.settings) | {"name": each.name} for each in (old, queue))
        changes = {
            field: {"before": before[field], "after": new} for field, new in after.items() if new != before[field]
        }
        if changes:
            await audit(conn, caller, "queue.edit", old.name, **changes)
    await store.cache.refresh()
    return queue.shown_to(caller)


async def delete_queue(store: Store, caller: Caller, name: str, force: bool) -> None:
    """The queue and its key are gone at once; a duty clears its rows away."""
    queue_id = (await open_queue(store, caller, name, "queues.delete")).id
    async with store.db.transaction() as conn:
        queue = await _lock(store, conn, queue_id)
        if len(queue.folders) > 1:
            raise Conflict("queue_linked", f"`{queue.name}` is in {len(queue.folders)} folders; unlink all but one.")
        await _stop_adds(conn, queue_id)
        unfinished = await conn.fetchval(
            "SELECT coalesce(sum(n), 0) FROM item_counts "
            "WHERE queue_id = $1 AND batch_id = 0 AND status IN ('new', 'in_progress')",
            queue_id,
        )
        if unfinished and not force:
            raise Conflict(
                "queue_not_empty",
                f"`{queue.name}` has {unfinished:,} unfinished items; use `force` to delete them too.",
            )
        await conn.execute(
            "UPDATE queues SET deleted_at = now(), wrapped_key = '', sla_folder_id = NULL WHERE id = $1", queue_id
        )
        try:
            await conn.execute("DELETE FROM queue_links WHERE queue_id = $1", queue_id)
        except asyncpg.ForeignKeyViolationError:
            raise Conflict("queue_in_use", f"A schedule feeds or watches `{queue.name}`; delete it first.") from None
        await audit(conn, caller, "queue.delete", queue.name, unfinished_items=int(unfinished))
    await store.cache.refresh()


def _check(draft: QueueDraft) -> None:
    check_name(draft.name)
    for field, value in msgspec.structs.asdict(draft).items():
        if b"\\u0000" in encode(value).replace(b"\\\\", b""):
            raise invalid_field(field, "may not hold a NUL character; remove it.")
    for field, schema in msgspec.structs.asdict(draft.schemas).items():
        if schema is not None:
            check_schema(schema, field)


async def _lock(store: Store, conn: Connection, queue_id: int) -> OpenQueue:
    await conn.execute("SELECT FROM config_version FOR UPDATE")
    queue = await read_queue(store, conn, queue_id)
    if queue is None:
        raise NotFound("queue_not_found", "The queue has just been deleted.")
    return queue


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
        raise _name_taken(draft.name) from None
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
    if old.breaker != new.breaker or (old.paused and not new.paused):
        await conn.execute("DELETE FROM breakers WHERE queue_id = $1", queue_id)


def _name_taken(name: str) -> Conflict:
    return Conflict("name_taken", f"The name {name} is already used by a queue; letter case does not count.")
