"""What people write to each other about a schedule."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.base.documents import Body
from relevo.base.errors import NotFound, invalid_field
from relevo.base.fields import MAX_ID, Id, name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.monitoring.scope import watched_schedule
from relevo.schedules.slots import open_note, seal_note

_FIELDS = {
    "id": Field("id", "number"),
    "at": Field("at", "instant"),
    "author": Field("name_key", "text", fold=name_key),
    "text": Field("text", "text", refusal="comments are stored encrypted."),
}
_COMMENTS = """
    SELECT c.id, c.at, c.text, a.name, a.name_key FROM schedule_comments c JOIN accounts a ON a.id = c.account_id
    WHERE c.schedule_id = $1
"""


class ScheduleCommentDraft(Body):
    text: Annotated[str, Meta(max_length=10_000)]


class ScheduleComment(Struct):
    id: int
    at: datetime
    author: str
    text: str


async def add_comment(store: Store, caller: Caller, name: str, draft: ScheduleCommentDraft) -> ScheduleComment:
    schedule = await watched_schedule(store, caller, name)
    schedule.require(caller, "monitoring.create")
    if not draft.text.strip():
        raise invalid_field("text", "may not be empty.")
    async with store.db.transaction() as conn:
        row = await conn.fetchrow(
            "INSERT INTO schedule_comments (schedule_id, account_id, text) "
            "SELECT id, $2, $3 FROM schedules WHERE id = $1 FOR KEY SHARE RETURNING id, at",
            schedule.id,
            caller.account_id,
            seal_note(store, schedule.key, draft.text),
        )
        if row is None:
            raise NotFound("schedule_not_found", f"`{schedule.name}` has just been deleted.")
        await audit(conn, caller, "schedule.comment", schedule.name, comment_id=row["id"])
    return ScheduleComment(row["id"], row["at"], caller.name, draft.text)


async def list_comments(store: Store, caller: Caller, name: str, page: PageRequest) -> Page[ScheduleComment]:
    """Newest first."""
    schedule = await watched_schedule(store, caller, name)
    return await fetch_page(
        store.db,
        page,
        _FIELDS,
        _COMMENTS,
        schedule.id,
        order={"id": Id},
        descending=True,
        to_entry=lambda row: ScheduleComment(
            row["id"], row["at"], row["name"], open_note(store, schedule.key, row["text"]) or ""
        ),
    )


async def delete_comment(store: Store, caller: Caller, name: str, comment_id: int) -> None:
    """One's own, or anyone's with delete on monitoring."""
    schedule = await watched_schedule(store, caller, name)
    async with store.db.transaction() as conn:
        author_id = 0 < comment_id <= MAX_ID and await conn.fetchval(
            "DELETE FROM schedule_comments WHERE (schedule_id, id) = ($1, $2) RETURNING account_id",
            schedule.id,
            comment_id,
        )
        if not author_id:
            raise NotFound("comment_not_found", f"`{schedule.name}` has no comment {comment_id}.")
        if author_id != caller.account_id:
            schedule.require(caller, "monitoring.delete")
        await audit(conn, caller, "schedule.delete_comment", schedule.name, comment_id=comment_id)
