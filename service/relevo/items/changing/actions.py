"""Retrying, deleting, stopping and settling items by hand. Each takes many items and gives a verdict for each."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Raw
from msgspec.structs import replace

from relevo.access.callers import Caller
from relevo.base.documents import NULL, OR_NULL, Body
from relevo.base.errors import Conflict
from relevo.items.changing.editing import Editor, Revision, revise, store_revisions
from relevo.items.changing.locking import Locked, LockedItem, Outcomes, lock_items
from relevo.items.drafts import duplicate_reference
from relevo.items.engine import Engine
from relevo.items.model import Item
from relevo.items.reading import read_item

Reason = Annotated[str, Meta(max_length=2_000)]


class RetryRequest(Body):
    data: Raw = OR_NULL  # Corrected data, in full.


class StopRequest(Body):
    grace_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 120
    reason: Reason | None = None


class Settlement(Body):
    resolution: Literal["done", "not_done"]
    reason: Reason | None = None


async def retry_item(engine: Engine, caller: Caller, item_id: int, request: RetryRequest) -> Item:
    correct = None if request.data == NULL else lambda item: replace(item, data=request.data)
    return await read_item(engine, (await retry_items(engine, caller, [item_id], correct)).only())


async def retry_items(
    engine: Engine, caller: Caller, ids: Sequence[int], correct: Editor | None = None
) -> Outcomes[int]:
    """Gives each item's successor. `correct` changes only the successor: an attempt keeps what it ran with."""
    async with lock_items(engine, caller, ids, "items.edit") as locked:
        locked.check(_require_retryable)
        revisions = await revise(engine, locked, correct) if correct else {}
        taken = {row["id"]: row for row in await locked.conn.fetch(_RETAKE, locked.ids)}

        def require_reference(item: LockedItem) -> None:
            if row := taken.get(item.id):
                raise duplicate_reference(row["reference"], row["owner_id"])

        locked.check(require_reference)
        successors = await _add_successors(locked, revisions)
        differences = {item_id: revision.difference() for item_id, revision in revisions.items()}
        await locked.record("retry", lambda item: {"successor_id": successors[item.id]} | differences.get(item.id, {}))
    return Outcomes(successors, locked.refused)


_RETAKE = "SELECT *, (SELECT reference FROM items WHERE id = taken.id) FROM retake_references($1) AS taken"


def _require_retryable(item: LockedItem) -> None:
    item.require_status("retried", "failed", "abandoned")
    if item.resolution == "done":
        raise Conflict("already_done", f"Item {item.id} was settled as done, so it cannot be retried.")
    if item.outcome_unknown:
        raise Conflict(
            "outcome_unknown", f"The work of item {item.id} may have been done. Settle it as done or not done first."
        )


async def _add_successors(locked: Locked, revisions: dict[int, Revision]) -> dict[int, int]:
    conn = locked.conn
    await conn.execute("SELECT set_final_status($1, 'retried')", locked.ids)
    await _update_results(locked, "review_status = 'retried'")
    new_ids = await conn.fetchval("SELECT add_successors($1, '{}', true)", locked.ids) or []
    successors = dict(zip(locked.ids, new_ids, strict=True))
    await store_revisions(conn, {new: revisions[old] for old, new in successors.items() if old in revisions})
    await conn.execute("SELECT enqueue($1, true)", new_ids)
    return successors


async def delete_items(engine: Engine, caller: Caller, ids: Sequence[int]) -> Outcomes[None]:
    """The rows stay, as `deleted`."""

    def require_not_running(item: LockedItem) -> None:
        if item.status == "in_progress":
            raise Conflict("wrong_status", f"Item {item.id} is in progress; stop it, or wait for its result.")

    async with lock_items(engine, caller, ids, "items.delete") as locked:
        locked.check(require_not_running)
        outcomes = locked.outcomes()
        locked.items = [item for item in locked.items if item.status != "deleted"]
        await locked.conn.execute("SELECT delete_items($1)", locked.ids)
        await locked.record("delete")
    return outcomes


async def stop_items(engine: Engine, caller: Caller, ids: Sequence[int], request: StopRequest) -> Outcomes[None]:
    async with lock_items(engine, caller, ids, "items.edit") as locked:
        locked.check(lambda item: item.require_status("stopped", "in_progress"))
        await locked.conn.execute("SELECT request_stop($1, $2)", locked.ids, request.grace_seconds)
        await locked.record("stop", lambda _: request)
    return locked.outcomes()


async def settle_items(engine: Engine, caller: Caller, ids: Sequence[int], settlement: Settlement) -> Outcomes[None]:
    """A person says whether the work was done. The item keeps its status."""

    def require_open_question(item: LockedItem) -> None:
        item.require_status("settled", "failed", "abandoned")
        if settlement.resolution == "not_done" and not (item.outcome_unknown or item.resolution):
            raise Conflict("outcome_known", f"Item {item.id} is already known not to be done; retry it if need be.")

    async with lock_items(engine, caller, ids, "items.edit") as locked:
        locked.check(require_open_question)
        if settlement.resolution == "done":
            await locked.conn.execute("SELECT FROM retake_references($1)", locked.ids)
            await _update_results(locked, "outcome_unknown = false, resolution = 'done', review_status = 'verified'")
        else:
            await _update_results(
                locked, "outcome_unknown = false, resolution = 'not_done', review_status = 'in_review'"
            )
        await locked.record("settle", lambda _: settlement)
    return locked.outcomes()


async def _update_results(locked: Locked, assignments: str) -> None:
    await locked.conn.execute(
        f"UPDATE results r SET {assignments} FROM items i "
        "WHERE i.id = ANY($1) AND (r.queue_id, r.item_id) = (i.queue_id, i.id)",
        locked.ids,
    )
