"""Edits items that are waiting, or that failed and may be retried."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec import Raw
from msgspec.structs import asdict, replace

from relevo.access.callers import Caller
from relevo.base.database import Connection
from relevo.base.documents import Body, patched
from relevo.base.errors import Conflict
from relevo.base.fields import Instant, in_utc
from relevo.items.changing.locking import Locked, LockedItem, Outcomes, lock_items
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


Editor = Callable[[ItemEdit], ItemEdit]


@dataclass
class Revision:
    item: LockedItem
    before: ItemEdit
    after: ItemEdit

    def columns(self) -> tuple[object, ...]:
        item, after = self.item, self.after
        is_same = after.data == self.before.data
        data = None if is_same else item.queue.cipher.seal(bytes(after.data), item.key.bytes, b"data")
        return data, LEVELS[after.priority], after.defer_until, after.due_at, after.risk_at

    def difference(self) -> dict[str, object]:
        before, after = asdict(self.before), asdict(self.after)
        changed = [field for field in before if before[field] != after[field]]
        return {"before": {name: before[name] for name in changed}, "after": {name: after[name] for name in changed}}


async def patch_item(engine: Engine, caller: Caller, item_id: int, patch: bytes) -> Item:
    (await edit_items(engine, caller, [item_id], lambda current: patched(current, patch))).only()
    return await read_item(engine, item_id)


async def edit_items(engine: Engine, caller: Caller, ids: Sequence[int], change: Editor) -> Outcomes[None]:
    async with lock_items(engine, caller, ids, "items.edit") as locked:
        locked.check(lambda item: item.require_status("edited", "new", "failed", "abandoned"))
        revisions = await revise(engine, locked, change)
        outcomes = locked.outcomes()
        locked.items = [item for item in locked.items if item.id in revisions]
        await store_revisions(locked.conn, revisions)
        await locked.conn.execute("SELECT requeue($1)", locked.ids)
        await locked.record("edit", lambda item: revisions[item.id].difference())
    return outcomes


async def revise(engine: Engine, locked: Locked, change: Editor) -> dict[int, Revision]:
    """What `change` makes of each item that it alters. Those that it would spoil are refused."""
    before = {
        item.id: ItemEdit(**{field: getattr(item, field) for field in ItemEdit.__struct_fields__})
        for item in await read_items(engine, locked.conn, locked.ids)
    }
    after = locked.check(lambda item: _checked(item, before[item.id], change(before[item.id])))
    return {
        item.id: Revision(item, before[item.id], after[item.id])
        for item in locked.items
        if after[item.id] != before[item.id]
    }


async def store_revisions(conn: Connection, revisions: dict[int, Revision]) -> None:
    """Each goes on the item that its key names: the one that was revised, or its successor."""
    await conn.executemany(
        "UPDATE items SET data = coalesce($2, data), priority = $3, defer_until = $4, due_at = $5, risk_at = $6, "
        "version = version + 1 WHERE id = $1",
        [(item_id, *revision.columns()) for item_id, revision in revisions.items()],
    )


def _checked(item: LockedItem, before: ItemEdit, after: ItemEdit) -> ItemEdit:
    if after.version not in (None, before.version):
        raise Conflict("stale_edit", f"Someone else has edited item {item.id} since you read it; read it again.")
    if after.data != before.data:
        after = replace(after, data=Raw(checked_data(item.queue, after.data)))
    times = {field: in_utc(getattr(after, field), field) for field in ("defer_until", "due_at", "risk_at")}
    return replace(after, version=before.version, **times)
