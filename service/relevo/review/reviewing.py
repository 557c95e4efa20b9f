"""Who reviews a failed or abandoned item, and how far they have got."""

from dataclasses import replace
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from relevo.access.callers import Caller
from relevo.base.documents import Body
from relevo.base.errors import Conflict, Invalid, invalid_field
from relevo.base.fields import Name, check_text, name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.changing.locking import LockedItem, Outcomes, lock_items
from relevo.items.engine import Engine
from relevo.items.finding.listing import open_search, page_of_items
from relevo.items.model import Item
from relevo.queues.catalog import open_queue

OPEN_EXCEPTIONS = "status in ('failed', 'abandoned') and review_status ne 'verified'"

# People who may view and edit the queue's items, through one role or several.
_REVIEWERS = """
    SELECT a.id, a.name, a.name_key, q.id AS queue_id FROM accounts a, unnest($1::int[]) AS q (id)
    WHERE a.kind = 'person' AND a.removed_at IS NULL AND EXISTS (
        SELECT FROM grants g JOIN roles r ON r.id = g.role_id
            LEFT JOIN folders granted ON granted.id = g.folder_id
            JOIN folders f ON granted.id IS NULL OR starts_with(f.path_key || '/', granted.path_key || '/')
            JOIN queue_links l ON l.folder_id = f.id
        WHERE g.account_id = a.id AND l.queue_id = q.id
        HAVING bool_or('items.view' = ANY(r.permissions)) AND bool_or('items.edit' = ANY(r.permissions))
    )
"""
_REVIEW = """
    UPDATE results r SET review_status = coalesce($2, review_status),
        reviewer_id = CASE WHEN $3 THEN $4 ELSE reviewer_id END
    FROM items i WHERE i.id = ANY($1) AND (r.queue_id, r.item_id) = (i.queue_id, i.id)
"""


class Review(Body):
    """What is left out stays as it is. The status `retried` is set by retrying the item."""

    status: Literal["none", "in_review", "verified"] | UnsetType = UNSET
    reviewer: Name | UnsetType | None = UNSET


class Reviewer(Struct):
    id: int
    name: str


async def review_items(engine: Engine, caller: Caller, ids: list[int], review: Review) -> Outcomes[None]:
    if review == Review():
        raise invalid_field("status", "or `reviewer` is required.")
    name = review.reviewer or None
    check_text(name, "reviewer")
    async with lock_items(engine, caller, ids, "items.edit") as locked:
        queue_ids = list({item.queue.id for item in locked.items})
        rows = await locked.conn.fetch(f"{_REVIEWERS} AND a.name_key = $2", queue_ids, name and name_key(name))
        eligible_in = {row["queue_id"] for row in rows}

        def require_reviewable(item: LockedItem) -> None:
            item.require_status("reviewed", "failed", "abandoned")
            if review.status == "verified" and item.outcome_unknown:
                raise Conflict("outcome_unknown", f"Item {item.id} may have been done. Settle it as done or not done.")
            if name and item.queue.id not in eligible_in:
                raise Invalid(
                    "reviewer_not_eligible",
                    f"`reviewer` must be a person who may edit the items of `{item.queue.name}`; `{name}` is not.",
                    field="reviewer",
                )

        locked.check(require_reviewable)
        reviewer_id = rows[0]["id"] if rows else None
        await locked.conn.execute(_REVIEW, locked.ids, review.status or None, review.reviewer is not UNSET, reviewer_id)
        await locked.record("review", lambda _: review)
    return locked.outcomes()


async def list_reviewers(store: Store, caller: Caller, queue_name: str, page: PageRequest) -> Page[Reviewer]:
    queue = await open_queue(store, caller, queue_name, "items.edit")
    return await fetch_page(
        store.db,
        page,
        {"id": Field("id", "number"), "name": Field("name_key", "text", fold=name_key)},
        _REVIEWERS,
        [queue.id],
        order={"name_key": str},
        to_entry=lambda row: Reviewer(row["id"], row["name"]),
    )


async def my_requests(store: Store, caller: Caller, page: PageRequest) -> Page[Item]:
    """The items that wait for the caller's review, oldest first."""
    search = await open_search(store, caller, None, page.filter)
    mine = f"{OPEN_EXCEPTIONS} and reviewer_id eq {caller.account_id}"
    return await page_of_items(store, replace(search, filters=[*search.filters, mine]), page, "oldest")


async def reviewers_of(store: Store, queue_ids: list[int]) -> list[Reviewer]:
    """Those who may review in any of the queues. With no permission check."""
    rows = await store.db.fetch(f"SELECT DISTINCT id, name FROM ({_REVIEWERS}) AS able ORDER BY id", queue_ids)
    return [Reviewer(*row) for row in rows]
