"""The labels and property keys that the whole service shares, and suggestions from them."""

import asyncpg

from relevo.access.audit import audit
from relevo.access.callers import Caller, Permission
from relevo.access.changes import changing
from relevo.base.database import Connection, Database
from relevo.base.documents import Body
from relevo.base.errors import Conflict, Forbidden, NotFound
from relevo.base.fields import ShortText
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.queues.tags import TagKind, check_tag_name

_STARTS = 'starts_with(lower({} COLLATE "default"), lower($1))'
_TAG_FIELDS = {"kind": Field("kind::text", "text"), "name": Field("name", "text")}
_USED_ELSEWHERE = """
    SELECT DISTINCT t.kind, t.name FROM queue_tags t JOIN queue_links l USING (queue_id) WHERE t.name = ANY($1)
    GROUP BY t.kind, t.name, queue_id HAVING NOT bool_or(l.folder_id = ANY($2))
"""


class Tag(Body):
    kind: TagKind
    name: ShortText


class TagEdit(Body):
    name: ShortText


async def list_tags(store: Store, caller: Caller, page: PageRequest, kind: TagKind | None, prefix: str) -> Page[Tag]:
    _require(caller, "tags.view")
    return await fetch_page(
        store.db,
        page,
        _TAG_FIELDS,
        f"SELECT kind, name FROM tags WHERE {_STARTS.format('name')} AND ($2::tag_kind IS NULL OR kind = $2)",
        prefix,
        kind,
        order={"kind": TagKind, "name": str},
        to_entry=lambda row: Tag(**row),
    )


async def list_values(store: Store, caller: Caller, page: PageRequest, key: str, prefix: str) -> Page[str]:
    """The values that a property has on the queues that the caller sees."""
    _require(caller, "tags.view")
    return await fetch_page(
        store.db,
        page,
        {"value": Field("value", "text")},
        "SELECT DISTINCT value FROM queue_tags JOIN queue_links USING (queue_id) "
        f"WHERE {_STARTS.format('value')} AND kind = 'property' AND name = $2 AND folder_id = ANY($3)",
        prefix,
        key,
        caller.folders_with("queues.view"),
        order={"value": str},
        to_entry=lambda row: str(row["value"]),
    )


async def within_reach(store: Store, caller: Caller, permission: Permission, tags: list[Tag]) -> list[Tag]:
    """The tags that are only on queues where the caller holds the permission."""
    if not (folder_ids := caller.folders_with(permission)):
        return []
    return await _used_only_in(store.db, folder_ids, tags)


async def create_tag(store: Store, caller: Caller, tag: Tag) -> Tag:
    """So that those who may not create tags can use it."""
    _require(caller, "tags.create")
    async with changing(store) as conn:
        await _save(conn, "INSERT INTO tags VALUES ($1, $2)", tag)
        await audit(conn, caller, "tag.create", tag.name, kind=tag.kind)
    return tag


async def rename_tag(store: Store, caller: Caller, tag: Tag, edit: TagEdit) -> Tag:
    """On every queue that has it."""
    renamed = Tag(kind=tag.kind, name=edit.name)
    async with changing(store) as conn:
        await _require_everywhere(conn, caller, "tags.edit", tag)
        await _save(conn, "UPDATE tags SET name = $2 WHERE (kind, name) = ($1, $3)", renamed, tag.name)
        await audit(conn, caller, "tag.rename", tag.name, kind=tag.kind, name=edit.name)
    return renamed


async def delete_tag(store: Store, caller: Caller, tag: Tag) -> None:
    """From every queue that has it."""
    async with changing(store) as conn:
        await _require_everywhere(conn, caller, "tags.delete", tag)
        await conn.execute("DELETE FROM tags WHERE (kind, name) = ($1, $2)", tag.kind, tag.name)
        await audit(conn, caller, "tag.delete", tag.name, kind=tag.kind)


def _require(caller: Caller, permission: Permission) -> None:
    caller.require(permission, caller.permissions, "any folder")


async def _require_everywhere(conn: Connection, caller: Caller, permission: Permission, tag: Tag) -> None:
    _require(caller, permission)
    if not await conn.fetchval("SELECT true FROM tags WHERE (kind, name) = ($1, $2)", tag.kind, tag.name):
        raise NotFound("tag_not_found", f"There is no {tag.kind} `{tag.name[:256]}`.")
    if not await _used_only_in(conn, caller.folders_with(permission), [tag]):
        raise Forbidden("forbidden", f"`{tag.name}` is also on queues where {caller.name} lacks `{permission}`.")


async def _used_only_in(source: Database | Connection, folder_ids: list[int], tags: list[Tag]) -> list[Tag]:
    elsewhere = {tuple(row) for row in await source.fetch(_USED_ELSEWHERE, [tag.name for tag in tags], folder_ids)}
    return [tag for tag in tags if (tag.kind, tag.name) not in elsewhere]


async def _save(conn: Connection, statement: str, tag: Tag, *more: object) -> None:
    check_tag_name(tag.kind, tag.name, "name")
    try:
        await conn.execute(statement, tag.kind, tag.name, *more)
    except asyncpg.UniqueViolationError:
        raise Conflict("name_taken", f"The {tag.kind} `{tag.name}` already exists.") from None
