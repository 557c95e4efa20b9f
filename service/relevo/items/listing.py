"""Lists a queue's items. The status that is asked for chooses the table that drives the query."""

from typing import Literal

from relevo.access.callers import Caller
from relevo.base.errors import invalid_field
from relevo.base.fields import MAX_ID, Id, check_text
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.model import Item, Status
from relevo.items.reading import SELECT_ITEMS, STATE_JOINS, STATUS, to_item
from relevo.queues.catalog import open_queue

Order = Literal["newest", "oldest"]


async def list_items(
    store: Store,
    caller: Caller,
    queue_name: str,
    page: PageRequest,
    status: Status | None = None,
    reference: str | None = None,
    order: Order = "newest",
) -> Page[Item]:
    queue = await open_queue(store, caller, queue_name, "items.view")
    check_text(reference, "reference")
    if page.filter:
        raise invalid_field("filter", "is not served on this list.")
    if reference is not None or status is None:
        source = f"""(SELECT i.queue_id, i.id AS item_id, i.reference, {STATUS} AS status FROM items i {STATE_JOINS})"""
    elif status in ("new", "in_progress"):
        table = "waiting" if status == "new" else "leases"
        source = f"(SELECT queue_id, item_id, NULL::text AS reference, '{status}'::item_status AS status FROM {table})"
    else:
        source = "(SELECT queue_id, item_id, NULL::text AS reference, status FROM results)"
    beyond, direction, start = ("<", "DESC", MAX_ID) if order == "newest" else (">", "ASC", 0)
    async with store.db.transaction() as conn:
        await conn.execute("SET LOCAL plan_cache_mode = force_custom_plan")
        rows = await conn.fetch(
            f"""{SELECT_ITEMS} WHERE i.id = ANY(ARRAY(
                SELECT item_id FROM {source} AS found
                WHERE queue_id = $1 AND item_id {beyond} $2
                    AND ($3::item_status IS NULL OR status = $3) AND ($4::text IS NULL OR reference = $4)
                ORDER BY item_id {direction} LIMIT $5
            )) ORDER BY i.id {direction}""",
            queue.id,
            page.after(Id) or start,
            status,
            reference,
            page.limit + 1,
        )
    return page.page([to_item(row, queue) for row in rows], lambda item: item.id)
