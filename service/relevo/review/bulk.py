"""Runs a bulk action in short transactions, so that robots are never held up, with a verdict for each item."""

from functools import partial

from msgspec import Struct

from relevo.access.callers import Caller
from relevo.base.database import Connection, database_problem
from relevo.base.errors import Conflict, TooLarge, invalid_field
from relevo.base.filters import limited
from relevo.items.changing.locking import Matched, Outcomes
from relevo.items.engine import Engine
from relevo.items.finding.listing import count_items, open_search
from relevo.items.finding.search import Search, find_ids, prepare_query
from relevo.items.plans import PLAN_AS_USUAL, PLAN_BY_KEY
from relevo.queues.catalog import open_queue
from relevo.review.bulk_actions import MAX_ITEMS, BulkAction

STEP = 200


class ItemVerdict(Struct, omit_defaults=True, gc=False):
    id: int
    ok: bool
    code: str | None = None
    detail: str | None = None
    new_id: int | None = None  # Of a retry.


class BulkReport(Struct):
    count: int
    done: int
    refused: int
    results: list[ItemVerdict]


async def act_on_items(engine: Engine, caller: Caller, action: BulkAction) -> BulkReport:
    ids, search = await _select(engine, caller, action)
    if action.expected_count not in (None, len(ids)):
        raise Conflict(
            "count_changed",
            f"{len(ids):,} items are selected now, not {action.expected_count:,}. Nothing was changed; count again.",
            count=len(ids),
        )
    if action.dry_run:
        return BulkReport(len(ids), 0, 0, [])

    outcomes = Outcomes[int | None]()
    for start in range(0, len(ids), STEP):
        step = ids[start : start + STEP]
        try:
            made = await action.apply(engine, caller, Matched(step, partial(_matching, search)) if search else step)
        except Exception as error:
            if not (start and (problem := database_problem(error))):
                raise
            outcomes.refused |= dict.fromkeys(ids[start:], problem)  # The caller must hear of the steps that stand.
            break
        outcomes.done |= made.done
        outcomes.refused |= made.refused
    verdicts = [
        ItemVerdict(item_id, False, refusal.code, refusal.detail)
        if (refusal := outcomes.refused.get(item_id))
        else ItemVerdict(item_id, True, new_id=outcomes.done[item_id])
        for item_id in ids
    ]
    return BulkReport(len(ids), len(ids) - len(outcomes.refused), len(outcomes.refused), verdicts)


async def _select(engine: Engine, caller: Caller, action: BulkAction) -> tuple[list[int], Search | None]:
    """Oldest first, so that retries keep their order. What is added from now on is left alone."""
    if action.ids is not None:
        if action.filter is not None or action.queue:
            raise invalid_field("ids", "goes with neither `filter` nor `queue`.")
        return sorted(set(action.ids)), None
    if not (action.filter or "").strip():
        raise invalid_field("filter", "or `ids` is required. The filter `true` selects every item.")
    if action.queue:
        await open_queue(engine, caller, action.queue, action.permission())
    search = await open_search(engine, caller, action.queue, action.filter)
    if not (await count_items(engine, search, MAX_ITEMS)).exact:
        raise TooLarge(
            "too_many_items", f"`filter` selects more than {MAX_ITEMS:,} items; narrow it, by `id` or a date."
        )
    async with limited(engine.db) as conn:
        return await find_ids(conn, await prepare_query(conn, search), MAX_ITEMS, newest_first=False), search


async def _matching(search: Search, conn: Connection, ids: list[int]) -> set[int]:
    await conn.execute(PLAN_BY_KEY)
    query = await prepare_query(conn, search, min(ids, default=0), max(ids, default=0), among=ids)
    matching = await find_ids(conn, query, len(ids))
    await conn.execute(PLAN_AS_USUAL)
    return set(matching)
