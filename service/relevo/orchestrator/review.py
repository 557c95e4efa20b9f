"""Actions on a list of items: delete, review, retry."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from relevo.base.errors import Invalid
from relevo.base.paging import MAX_LIMIT
from relevo.items.changing.actions import delete_items, retry_items
from relevo.items.changing.locking import Outcomes
from relevo.items.model import Item
from relevo.items.tokenless.dossiers import only_where
from relevo.orchestrator import odata
from relevo.orchestrator.bodies import Dto, read
from relevo.orchestrator.enums import REVIEW
from relevo.orchestrator.item_shape import row_version, show_user
from relevo.orchestrator.requests import MANY, Json, Request, Route
from relevo.review.reviewing import Review, Reviewer, review_items, reviewers_of

SHOWN_REASONS = 10


class Versioned(Dto):
    id: int
    row_version: str | None = None


class ItemsBody(Dto, rename="camel"):
    queue_items: Annotated[list[Versioned], Meta(max_length=MAX_LIMIT)]


class StatusBody(ItemsBody, kw_only=True):
    status: str | int


class ReviewerBody(ItemsBody, kw_only=True):
    user_id: int


async def _act(request: Request, body: ItemsBody, action: Callable[..., Awaitable[Outcomes[Any]]]) -> Json:
    engine, versions = request.engine, {item.id: item.row_version for item in body.queue_items}
    here = {queue.name for queue in await request.queues("items.view")}
    verified: set[int] = set()

    def is_as_read(item: Item) -> bool:
        if action is retry_items and item.review_status == "verified":
            verified.add(item.id)
            return False
        return item.queue in here and versions[item.id] in (None, "", row_version(item))

    refused = (await action(engine, request.caller, only_where(engine, list(versions), is_as_read))).refused
    reasons = [
        f"Item {item_id} is Verified; set it to InReview before retrying it."
        if item_id in verified
        else f"Item {item_id} is in another folder, or its `RowVersion` is stale; read it again."
        if problem.code == "no_longer_matches"
        else problem.detail
        for item_id, problem in list(refused.items())[:SHOWN_REASONS]
    ]
    reply = {"Success": not refused, "Message": " ".join(reasons) or None, "FailedItems": sorted(refused)}
    return odata.entity(request, reply, "BulkOperationResponse")


async def delete_many(request: Request) -> Json:
    return await _act(request, read(request.body, ItemsBody), delete_items)


async def set_status(request: Request) -> Json:
    body = read(request.body, StatusBody)
    status = REVIEW.read(body.status, "status")
    action = retry_items if status == "retried" else partial(review_items, review=Review(status=status))
    return await _act(request, body, action)


async def _reviewers(request: Request) -> list[Reviewer]:
    return await reviewers_of(request.engine, [queue.id for queue in await request.queues("items.edit")])


async def set_reviewer(request: Request) -> Json:
    body = read(request.body, ReviewerBody)
    name = next((reviewer.name for reviewer in await _reviewers(request) if reviewer.id == body.user_id), None)
    if name is None:
        raise Invalid("reviewer_not_eligible", "`userId` must be one of those that `GetReviewers` lists.")
    return await _act(request, body, partial(review_items, review=Review(reviewer=name)))


async def unset_reviewer(request: Request) -> Json:
    return await _act(request, read(request.body, ItemsBody), partial(review_items, review=Review(reviewer=None)))


async def list_reviewers(request: Request) -> Json:
    users = [show_user(reviewer.id, reviewer.name) for reviewer in await _reviewers(request)]
    return await odata.short_list(request, odata.kinds(number="Id", text="UserName Name FullName"), users)


ROUTES = [
    Route("POST QueueItems/DeleteBulk", delete_many),
    Route("POST QueueItems/SetItemReviewStatus", set_status),
    Route("POST QueueItems/SetItemReviewer", set_reviewer),
    Route("POST QueueItems/UnsetItemReviewer", unset_reviewer),
    Route("GET QueueItems/GetReviewers", list_reviewers, MANY),
]
