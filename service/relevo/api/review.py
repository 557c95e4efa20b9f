"""Routes for reviewing items: exceptions, reviewers, comments, clones and bulk actions."""

from litestar import delete, get, patch, post
from litestar.params import FromPath, JSONBody
from msgspec import Raw

from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.items.model import Item
from relevo.items.reading import read_item
from relevo.review import bulk, cloning, comments, exceptions, reviewing
from relevo.review.bulk import BulkReport
from relevo.review.bulk_actions import AnyBulkAction
from relevo.review.comments import Comment, CommentDraft
from relevo.review.exceptions import ExceptionGroup
from relevo.review.reviewing import Review, Reviewer


@get("/exceptions")
async def list_all_exceptions(call: ApiCall, page: Paging) -> Page[ExceptionGroup]:
    """The failed and abandoned items of every queue that are not yet verified, grouped by cause."""
    return await exceptions.list_exceptions(call.engine, call.caller, None, page)


@get("/queues/{name:str}/exceptions")
async def list_exceptions(call: ApiCall, page: Paging, name: FromPath[str]) -> Page[ExceptionGroup]:
    """Failed and abandoned items that are not yet verified, grouped by cause. `filter` chooses among the items."""
    return await exceptions.list_exceptions(call.engine, call.caller, name, page)


@get("/queues/{name:str}/reviewers")
async def list_reviewers(call: ApiCall, page: Paging, name: FromPath[str]) -> Page[Reviewer]:
    """The people who can be asked to review this queue's items."""
    return await reviewing.list_reviewers(call.engine, call.caller, name, page)


@get("/review-requests")
async def list_review_requests(call: ApiCall, page: Paging) -> Page[Item]:
    """The items that wait for the caller's review, oldest first."""
    return await reviewing.my_requests(call.engine, call.caller, page)


@patch("/items/{id:int}/review")
async def review_item(call: ApiCall, id: FromPath[int], data: JSONBody[Review]) -> Item:
    """Set a failed or abandoned item's review status, or its reviewer."""
    (await reviewing.review_items(call.engine, call.caller, [id], data)).only()
    return await read_item(call.engine, id)


@post("/items/{id:int}/clone")
async def clone_item(call: ApiCall, id: FromPath[int], data: JSONBody[dict[str, Raw] | None] = None) -> Item:
    """Add a copy of the item as new work. The body is a JSON Merge Patch over the copy's fields."""
    return await cloning.clone_item(call.engine, call.caller, id, call.body if data else b"{}", call.request_key())


@post("/items/actions", status_code=200)
async def act_on_items(call: ApiCall, data: JSONBody[AnyBulkAction]) -> BulkReport:
    """Act on up to 100,000 items, chosen by `ids` or `filter`. `dry_run` only counts them."""
    return await bulk.act_on_items(call.engine, call.caller, data)


@get("/items/{id:int}/comments")
async def list_comments(call: ApiCall, page: Paging, id: FromPath[int]) -> Page[Comment]:
    """The comments on the item's chain, oldest first."""
    return await comments.list_comments(call.engine, call.caller, id, page)


@post("/items/{id:int}/comments")
async def add_comment(call: ApiCall, id: FromPath[int], data: JSONBody[CommentDraft]) -> Comment:
    return await comments.add_comment(call.engine, call.caller, id, data)


@patch("/comments/{id:int}")
async def edit_comment(call: ApiCall, id: FromPath[int], data: JSONBody[CommentDraft]) -> Comment:
    """Change a comment of your own."""
    return await comments.edit_comment(call.engine, call.caller, id, data)


@delete("/comments/{id:int}")
async def delete_comment(call: ApiCall, id: FromPath[int]) -> None:
    """Delete a comment of your own."""
    await comments.delete_comment(call.engine, call.caller, id)


ROUTES = [
    list_all_exceptions,
    list_exceptions,
    list_reviewers,
    list_review_requests,
    review_item,
    clone_item,
    act_on_items,
    list_comments,
    add_comment,
    edit_comment,
    delete_comment,
]
