"""Items' comments and events."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Annotated

from msgspec import Meta

from relevo.base.errors import NotFound, invalid_field
from relevo.base.filters.slices import Slice, Sliced
from relevo.orchestrator import odata
from relevo.orchestrator.bodies import Dto, read
from relevo.orchestrator.enums import ACTION, REVIEW, STATUS
from relevo.orchestrator.requests import MANY, ONE, Json, Reply, Request, Route
from relevo.review import comments
from relevo.review.across_items import COMMENT_FIELDS, EVENT_FIELDS, Among, Event, slice_comments, slice_events
from relevo.review.comments import Comment, CommentDraft

Finder = Callable[[Request, Among, Slice], Awaitable[Sliced[Json]]]

_SHARED = {"Id": "id", "QueueItemId": "item_id", "UserId": "account_id", "UserName": "account"}
_COMMENT = {name: COMMENT_FIELDS[ours] for name, ours in (_SHARED | {"CreationTime": "at", "Text": "text"}).items()}
_EVENT = {name: EVENT_FIELDS[ours] for name, ours in (_SHARED | {"Timestamp": "at"}).items()} | {
    "Action": ACTION.field(EVENT_FIELDS["action"]),
    "Status": STATUS.field(EVENT_FIELDS["status"]),
}


class CommentDto(Dto):
    COMPUTED = ("Id", "CreationTime", "UserId", "UserName")

    text: Annotated[str, Meta(max_length=10_000)]
    queue_item_id: int | None = None


def _show_comment(comment: Comment) -> Json:
    return {
        "Id": comment.id,
        "QueueItemId": comment.item_id,
        "Text": comment.text,
        "CreationTime": comment.created_at,
        "UserId": comment.author_id,
        "UserName": comment.author,
    }


def _show_event(event: Event) -> Json:
    return {
        "Id": event.id,
        "QueueItemId": event.item_id,
        "Timestamp": event.at,
        "Action": ACTION.names[event.action],
        "Data": event.detail.decode() if event.detail else None,
        "UserId": event.account_id,
        "UserName": event.account,
        "ExternalClientId": None,
        "Status": STATUS.names[event.status],
        "ReviewStatus": REVIEW.names[event.review_status],
        "ReviewerUserId": event.reviewer_id,
        "ReviewerUserName": event.reviewer,
    }


async def _comments(request: Request, among: Among, wanted: Slice) -> Sliced[Json]:
    found = await slice_comments(request.engine, among, replace(wanted, counted=True), _COMMENT)
    return Sliced(list(map(_show_comment, found.entries)), found.more, found.count)


async def _events(request: Request, among: Among, wanted: Slice) -> Sliced[Json]:
    found = await slice_events(request.engine, among, wanted, _EVENT)
    return Sliced(list(map(_show_event, found.entries)), found.more, found.count)


async def list_all(find: Finder, request: Request) -> Json:
    among = Among(await request.queues("items.view"))
    return odata.listed(request, await find(request, among, odata.slice_of(request)))


async def list_chain(find: Finder, request: Request) -> Json:
    queue, chain = await request.chain_of(request.number("queueItemId"), "items.view")
    wanted = replace(odata.slice_of(request), counted=True)
    return odata.listed(request, await find(request, Among([queue], chain), wanted))


async def get(find: Finder, request: Request) -> Json:
    found = await find(request, Among(await request.queues("items.view"), only_id=request.key), Slice(1))
    if not found.entries:
        raise NotFound("not_found", f"{request.entity}({request.key}) does not exist.")
    return odata.entity(request, found.entries[0])


async def add_comment(request: Request) -> Reply:
    dto = read(request.body, CommentDto)
    if dto.queue_item_id is None:
        raise invalid_field("QueueItemId", "is required.")
    await request.chain_of(dto.queue_item_id, "items.edit")
    comment = await comments.add_comment(request.engine, request.caller, dto.queue_item_id, CommentDraft(text=dto.text))
    return odata.created(request, _show_comment(comment))


async def put_comment(request: Request) -> Json:
    dto = read(request.body, CommentDto)
    if dto.queue_item_id not in (None, 0, (await get(_comments, request))["QueueItemId"]):
        raise invalid_field("QueueItemId", "cannot be edited; add a comment to the other item.")
    await comments.edit_comment(request.engine, request.caller, request.key, CommentDraft(text=dto.text))
    return {}


async def delete_comment(request: Request) -> None:
    await get(_comments, request)
    await comments.delete_comment(request.engine, request.caller, request.key)


_OF_CHAIN = (*MANY, "queueItemId")
ROUTES = [
    Route("GET QueueItemComments", partial(list_all, _comments), MANY),
    Route("GET QueueItemComments()", partial(get, _comments), ONE),
    Route("GET QueueItemComments/GetQueueItemCommentsHistory", partial(list_chain, _comments), _OF_CHAIN),
    Route("POST QueueItemComments", add_comment),
    Route("PUT QueueItemComments()", put_comment),
    Route("DELETE QueueItemComments()", delete_comment),
    Route("GET QueueItemEvents", partial(list_all, _events), MANY),
    Route("GET QueueItemEvents()", partial(get, _events), ONE),
    Route("GET QueueItemEvents/GetQueueItemEventsHistory", partial(list_chain, _events), _OF_CHAIN),
]
