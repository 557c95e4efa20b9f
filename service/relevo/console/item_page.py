"""One item: what it is, what happened to it, and its files and comments."""

from contextlib import suppress

from litestar import Response, get, post
from litestar.params import FromPath
from litestar.response import Stream

from relevo.base.documents import convert
from relevo.base.errors import Conflict, invalid_field
from relevo.base.paging import MAX_LIMIT, PageRequest
from relevo.console.data_fields import data_fields
from relevo.console.door import SignedIn, done
from relevo.console.item_history import moment_of
from relevo.console.item_rights import rights_in
from relevo.items.reading import get_chain, item_not_found, queue_of_item
from relevo.monitoring.waiting import why_waiting
from relevo.review import attaching, attachments, comments, logs
from relevo.review.attaching import MAX_ATTACHMENT_BYTES
from relevo.review.attachments import Label
from relevo.review.comments import CommentDraft
from relevo.review.recordings import find_recording
from relevo.review.timeline import read_timeline
from relevo.web.attachment_responses import attachment_response
from relevo.web.files import MULTIPART_WRAPPING_BYTES, sent_file

LOG_LINES = 200
PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp")
_ALL = PageRequest(MAX_LIMIT)


@get("/items/{id:int}")
async def show_item(visit: SignedIn, id: FromPath[int]) -> Response[str]:
    engine, caller = visit.engine, visit.caller
    queue, _ = await queue_of_item(engine, caller, id, "items.view")
    chain = await get_chain(engine, caller, id)
    if not (item := next((each for each in chain if each.id == id), None)):
        raise item_not_found(id)
    waits = []
    if item.status == "new":
        with suppress(Conflict):  # A robot has just taken it.
            waits = (await why_waiting(engine, caller, id)).reasons
    timeline = await read_timeline(engine, caller, id, PageRequest(MAX_LIMIT, filter="kind ne 'comment'"))
    files = (await attachments.list_attachments(engine, caller, id, _ALL)).items
    schemas = queue.settings.schemas
    documents = {"Output": item.output, "Checkpoint": item.checkpoint, "Analytics": item.analytics}
    return visit.page(
        "items/item.html",
        item=item,
        chain=chain,
        may=rights_in(visit, queue),
        waits=waits,
        fields=data_fields(item.data, schemas.data),
        documents=[(title, document, data_fields(document)) for title, document in documents.items()],
        moments=[moment_of(entry) for entry in timeline.items],
        files=files,
        pictures=[file for file in files if file.content_type in PICTURES],
        comments=(await comments.list_comments(engine, caller, id, _ALL)).items,
        steps=(await logs.list_steps(engine, caller, id, _ALL)).items,
        log=await logs.list_logs(engine, caller, id, visit.paging(limit=LOG_LINES)),
    )


@get("/items/{id:int}/recording")
async def show_recording(visit: SignedIn, id: FromPath[int]) -> Response[str]:
    return visit.page("items/recording.html", id=id, recording=await find_recording(visit.engine, visit.caller, id))


@get("/attachments/{id:int}")
async def send_attachment(visit: SignedIn, id: FromPath[int]) -> Stream:
    opened = await attachments.open_attachment(visit.engine, visit.caller, id)
    return attachment_response(opened, visit.request.headers.get("range", "").encode())


@post("/items/{id:int}/attachments", request_max_body_size=MAX_ATTACHMENT_BYTES + MULTIPART_WRAPPING_BYTES)
async def attach_file(visit: SignedIn, id: FromPath[int]) -> Response[str]:
    await queue_of_item(visit.engine, visit.caller, id, "items.edit")
    file = await sent_file(visit.request)
    if file.name is None:
        raise invalid_field("file", "must be chosen.")
    label = Label(file.name, file.content_type or "application/octet-stream")
    await attaching.add_attachment(visit.engine, visit.caller, id, label, file.content)
    return done("Attached.")


@post("/attachments/{id:int}/delete")
async def remove_attachment(visit: SignedIn, id: FromPath[int]) -> Response[str]:
    await attachments.delete_attachment(visit.engine, visit.caller, id)
    return done("The file is deleted.")


@post("/items/{id:int}/comments")
async def post_comment(visit: SignedIn, id: FromPath[int]) -> Response[str]:
    await comments.add_comment(visit.engine, visit.caller, id, convert({"text": ""} | await visit.form(), CommentDraft))
    return done("Comment added.")


@post("/comments/{id:int}")
async def change_comment(visit: SignedIn, id: FromPath[int]) -> Response[str]:
    draft = convert({"text": ""} | await visit.form(), CommentDraft)
    await comments.edit_comment(visit.engine, visit.caller, id, draft)
    return done("Comment saved.")


@post("/comments/{id:int}/delete")
async def remove_comment(visit: SignedIn, id: FromPath[int]) -> Response[str]:
    await comments.delete_comment(visit.engine, visit.caller, id)
    return done("Comment deleted.")


ROUTES = [
    show_item,
    show_recording,
    send_attachment,
    attach_file,
    remove_attachment,
    post_comment,
    change_comment,
    remove_comment,
]
