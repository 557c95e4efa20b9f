"""A queue's labels and properties. They are rows of their own, which adds and claims never read."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.access.changes import changing
from relevo.base.database import Connection, Database
from relevo.base.documents import Body
from relevo.base.errors import Forbidden, Invalid, invalid_field
from relevo.base.fields import ShortText, check_text
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.queues.catalog import OpenQueue, open_queue, reopen_queue
from relevo.queues.definition import MAX_LABELS, Labels, PropertyValue, Queue

TagKind = Literal["label", "property"]
SHOWN_PROPERTIES = 100
LIMITS: dict[TagKind, int] = {"label": MAX_LABELS, "property": 1_000_000}
FIELD_OF: dict[TagKind, str] = {"label": "labels", "property": "properties"}

_NOT_IN_A_LABEL = re.compile(r"[<>%&\\?/:]")
_PROPERTY_FIELDS = {"key": Field("key", "text"), "value": Field("value", "text")}
_TAGS = """
    SELECT q.id, t.name, t.value FROM unnest($1::int[]) AS q (id), LATERAL (
        (SELECT name, value FROM queue_tags WHERE queue_id = q.id AND kind = 'label' ORDER BY name)
        UNION ALL
        (SELECT name, value FROM queue_tags WHERE queue_id = q.id AND kind = 'property' ORDER BY name LIMIT $2)
    ) AS t
"""
_SET = """
    INSERT INTO queue_tags AS t SELECT $1, $2, * FROM unnest($3::text[], $4::text[])
    ON CONFLICT (queue_id, kind, name) DO UPDATE SET value = excluded.value WHERE t.value <> excluded.value
    RETURNING name, value
"""


class TagChange(Body):
    """Tags that it does not name stay. A property set to null is removed."""

    add_labels: Labels = msgspec.field(default_factory=list)
    remove_labels: Labels = msgspec.field(default_factory=list)
    properties: Annotated[dict[ShortText, PropertyValue | None], Meta(max_length=100_000)] = msgspec.field(
        default_factory=dict
    )


class Property(msgspec.Struct):
    key: str
    value: str


@dataclass
class Tags:
    labels: list[str] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)


async def read_tags(source: Connection | Database, queue_ids: list[int], properties: int | None) -> dict[int, Tags]:
    """All the labels, and that many properties by key; None for all."""
    found = {queue_id: Tags() for queue_id in queue_ids}
    for queue_id, name, value in await source.fetch(_TAGS, queue_ids, properties):
        if value is None:
            found[queue_id].labels.append(name)
        else:
            found[queue_id].properties[name] = value
    return found


async def shown_with_tags(source: Connection | Database, caller: Caller, *queues: OpenQueue) -> list[Queue]:
    tags = await read_tags(source, [queue.id for queue in queues], SHOWN_PROPERTIES + 1)
    shown = [queue.shown_to(caller) for queue in queues]
    for queue in shown:
        queue.labels, queue.properties = tags[queue.id].labels, tags[queue.id].properties
        if len(queue.properties) > SHOWN_PROPERTIES:
            queue.properties.popitem()
            queue.more_properties = True
    return shown


async def list_properties(store: Store, caller: Caller, name: str, page: PageRequest) -> Page[Property]:
    queue = await open_queue(store, caller, name, "queues.view")
    query = "SELECT name AS key, value FROM queue_tags WHERE queue_id = $1 AND kind = 'property'"
    return await fetch_page(
        store.db, page, _PROPERTY_FIELDS, query, queue.id, order={"key": str}, to_entry=lambda row: Property(*row)
    )


async def tag_queue(store: Store, caller: Caller, name: str, change: TagChange) -> Queue:
    queue = await open_queue(store, caller, name, "queues.edit")
    async with changing(store) as conn:
        queue = await reopen_queue(store, conn, queue)
        await change_tags(conn, caller, queue, change)
        return (await shown_with_tags(conn, caller, queue))[0]


async def change_tags(conn: Connection, caller: Caller, queue: OpenQueue, change: TagChange) -> None:
    """Inside `changing`, for a caller who may create or edit the queue."""
    if not (change.add_labels or change.remove_labels or change.properties):
        return
    queue.require(caller, "tags.view")
    if both := set(change.add_labels) & set(change.remove_labels):
        raise invalid_field("remove_labels", f"has `{min(both)}`, which is also being added; choose one.")
    kept: dict[str, str | None] = {key: value for key, value in change.properties.items() if value is not None}
    gone = [key for key in change.properties if key not in kept]
    detail = await _change(conn, caller, queue, "label", dict.fromkeys(change.add_labels), change.remove_labels)
    detail |= await _change(conn, caller, queue, "property", kept, gone)
    if detail:
        await audit(conn, caller, "queue.tag", queue.name, **detail)


def check_tag_name(kind: TagKind, name: str, field: str) -> None:
    check_text(name, field)
    if name != name.strip():
        raise invalid_field(field, f"has `{name}`, which starts or ends with a space; remove it.")
    if kind == "label" and (found := _NOT_IN_A_LABEL.search(name)):
        raise invalid_field(field, f"has `{found[0]}` in `{name}`; a label may not hold any of < > % & \\ ? / :")


async def _change(
    conn: Connection, caller: Caller, queue: OpenQueue, kind: TagKind, values: dict[str, str | None], gone: list[str]
) -> dict[str, object]:
    """Gives what did change, for the audit log."""
    field = FIELD_OF[kind]
    for name, value in values.items():
        check_tag_name(kind, name, field)
        check_text(value, field)
    new_name = await conn.fetchval(
        "INSERT INTO tags SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING RETURNING name", kind, list(values)
    )
    if new_name and not caller.can("tags.create", queue.folders):
        raise Forbidden(
            "forbidden", f"`{new_name}` is a new {kind}, and {caller.name} lacks the permission `tags.create`."
        )
    if len(values) > SHOWN_PROPERTIES:  # The foreign key's plan may date from when `tags` was small enough to scan.
        await conn.execute("DISCARD PLANS")
    of_queue = "FROM queue_tags WHERE queue_id = $1 AND kind = $2"
    removed = await conn.fetch(f"DELETE {of_queue} AND name = ANY($3) RETURNING name", queue.id, kind, gone)
    written = await conn.fetch(_SET, queue.id, kind, list(values), list(values.values()))
    if written and await conn.fetchval(f"SELECT count(*) {of_queue}", queue.id, kind) > LIMITS[kind]:
        raise Invalid("too_many_tags", f"A queue may have {LIMITS[kind]:,} `{field}`; remove some.", field=field)
    if not (written or removed):
        return {}
    return {
        field: {
            "changed": len(written) + len(removed),
            "set": [name if value is None else f"{name}={value}" for name, value in written[:SHOWN_PROPERTIES]],
            "removed": [row["name"] for row in removed[:SHOWN_PROPERTIES]],
        }
    }
