"""Reads queues as users see them, with their tags."""

from collections.abc import Sequence

from relevo.access.callers import Caller
from relevo.access.folders import find_folder
from relevo.base.fields import name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.queues.catalog import open_queue, queue_by_id
from relevo.queues.definition import Queue
from relevo.queues.tags import shown_with_tags

_QUEUES = """
    SELECT * FROM queues q
    WHERE deleted_at IS NULL AND EXISTS (SELECT FROM queue_links WHERE queue_id = q.id AND folder_id = ANY($1))
        AND NOT EXISTS (
            SELECT FROM unnest($2::tag_kind[], $3::text[], $4::text[]) AS wanted (kind, name, value)
            WHERE NOT EXISTS (
                SELECT FROM queue_tags t WHERE (t.queue_id, t.kind, t.name) = (q.id, wanted.kind, wanted.name)
                    AND (wanted.value IS NULL OR t.value = wanted.value)
            )
        )
"""
_FIELDS = {
    "id": Field("id", "number"),
    "key": Field("key", "uuid"),
    "name": Field("name_key", "text", fold=name_key),
    "created_at": Field("created_at", "instant"),
    **{name: Field(f"settings ->> '{name}'", "text") for name in ("description", "order")},
    **{name: Field(name, "boolean") for name in ("paused", "encrypted", "unique_references")},
}


async def get_queue(store: Store, caller: Caller, name: str) -> Queue:
    return (await shown_with_tags(store.db, caller, await open_queue(store, caller, name, "queues.view")))[0]


async def list_queues(
    store: Store,
    caller: Caller,
    page: PageRequest,
    folder: str | None = None,
    labels: Sequence[str] = (),
    properties: Sequence[str] = (),
) -> Page[Queue]:
    """A queue must have every tag given. A property is `key=value`, or `key` for any value."""
    folder_ids = caller.folders_with("queues.view")
    if folder is not None:
        folder_ids = [(await find_folder(store, caller, folder, "queues.view")).id]
    pairs = [text.partition("=") for text in properties]
    found = await fetch_page(
        store.db,
        page,
        _FIELDS,
        _QUEUES,
        folder_ids,
        ["label"] * len(labels) + ["property"] * len(pairs),
        [*labels, *(key for key, _, _ in pairs)],
        [None] * len(labels) + [value if sign else None for _, sign, value in pairs],
        order={"name_key": str},
        to_entry=lambda row: row["id"],
    )
    queues = [await queue_by_id(store, queue_id) for queue_id in found.items]
    seen = [queue for queue in queues if queue and caller.sees(queue.folders)]
    return Page(await shown_with_tags(store.db, caller, *seen), found.next_cursor)
