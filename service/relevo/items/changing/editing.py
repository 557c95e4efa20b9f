"""Edits items that are waiting, or that failed and may be retried."""

from collections.abc import Callable, Sequence

import msgspec
from msgspec import Raw

from relevo.access.callers import Caller
from relevo.base.documents import Body, patched
from relevo.base.errors import Conflict
from relevo.base.fields import Instant, in_utc
from relevo.items.changing.locking import LockedItem, Outcomes, lock_items
from relevo.items.drafts import checked_data
from relevo.items.engine import Engine
from relevo.items.model import Item
from relevo.items.reading import read_item, read_items
from relevo.queues.definition import LEVELS, Priority


class ItemEdit(Body):
    """What can be edited. A `version` other than the item's own means that someone else got there first."""

    data: Raw
    priority: Priority = "normal"
    defer_until: Instant | None = None
    due_at: Instant | None = None
    risk_at: Instant | None = None
    version: int | None = None


async def patch_item(engine: Engine, caller: Caller, item_id: int, patch: bytes) -> Item:
    (await edit_items(engine, caller, [item_id], lambda current: patched(current, patch))).only()
    return await read_item(engine, item_id)


async def edit_items(
    engine: Engine, caller: Caller, ids: Sequence[int], change: Callable[[ItemEdit], ItemEdit]
) -> Outcomes[None]:
    async with lock_items(engine, caller, ids, "items.edit") as locked:
        locked.check(lambda item: item.require_status("edited", "new", "failed", "abandoned"))
        before = {
            item.id: ItemEdit(**{field: getattr(item, field) for field in ItemEdit.__struct_fields__})
            for item in await read_items(engine, locked.conn, locked.ids)
        }
        after = locked.check(lambda item: _checked(item, before[item.id], change(before[item.id])))
        outcomes = locked.outcomes()
        locked.items = [item for item in locked.items if after[item.id] != before[item.id]]
        await locked.conn.executemany(
            "UPDATE items SET data = coalesce($2, data), priority = $3, defer_until = $4, due_at = $5, risk_at = $6, "
            "version = version + 1 WHERE id = $1",
            [_row(item, before[item.id], after[item.id]) for item in locked.items],
        )
        await locked.conn.execute("SELECT requeue($1)", locked.ids)
        await locked.record("edit", lambda item: _difference(before[item.id], after[item.id]))
    return outcomes


def _checked(item: LockedItem, before: ItemEdit, after: ItemEdit) -> ItemEdit:
    if after.version not in (None, before.version):
        raise Conflict("stale_edit", f"Someone else has edited item {item.id} since you read it; read it again.")
    if after.data != before.data:
        checked_data(item.queue, after.data)
    times = {field: in_utc(getattr(after, field), field) for field in ("defer_until", "due_at", "risk_at")}
    return msgspec.structs.replace(after, version=before.version, **times)


def _row(item: LockedItem, before: ItemEdit, after: ItemEdit) -> tuple[object, ...]:
    data = None if after.data == before.data else item.queue.cipher.seal(bytes(after.data), item.key.bytes, b"data")
    return item.id, data, LEVELS[after.priority], after.defer_until, after.due_at, after.risk_at


def _difference(before: ItemEdit, after: ItemEdit) -> dict[str, dict[str, object]]:
    changed = [field for field in ItemEdit.__struct_fields__ if getattr(before, field) != getattr(after, field)]
    return {
        "before": {field: getattr(before, field) for field in changed},
        "after": {field: getattr(after, field) for field in changed},
    }
