"""Reading, editing and deleting items."""

from collections.abc import Sequence
from uuid import UUID

from msgspec import Raw
from msgspec.structs import replace

from relevo.base.documents import NULL, decode
from relevo.base.errors import NotFound, invalid_field
from relevo.base.fields import name_key
from relevo.base.filters.slices import Slice, Sliced
from relevo.items.changing.actions import delete_items
from relevo.items.changing.editing import ItemEdit, edit_items
from relevo.items.finding.search import Search
from relevo.items.tokenless.dossiers import Dossier, only_where, read_dossier, slice_dossiers
from relevo.items.tokenless.notes import Remark, store_remarks
from relevo.orchestrator import odata
from relevo.orchestrator.adding import ItemData
from relevo.orchestrator.bodies import read
from relevo.orchestrator.enums import PRIORITY, STATUS, Written
from relevo.orchestrator.item_shape import (
    EXPANDABLE,
    FIELDS,
    PROPERTIES,
    check_shaping,
    item_entity,
    row_version,
    show_items,
)
from relevo.orchestrator.requests import MANY, ONE, Json, Request, Route
from relevo.queues.catalog import OpenQueue


class ItemChange(ItemData, kw_only=True):
    COMPUTED = (*PROPERTIES, *EXPANDABLE, "HasVideoRecorded")

    status: Written = None
    row_version: str | None = None


async def _find(request: Request, queues: Sequence[OpenQueue], wanted: Slice, chain: UUID | None) -> Sliced[Dossier]:
    search = Search([queue.id for queue in queues], [wanted.filter, f"Key eq {chain}" if chain else None], FIELDS)
    return await slice_dossiers(request.engine, search, wanted)


async def _list(request: Request, queues: Sequence[OpenQueue], chain: UUID | None = None) -> Json:
    check_shaping(request)
    found = await _find(request, queues, odata.slice_of(request), chain)
    return odata.listed(request, Sliced(await show_items(request, found.entries), found.more, found.count), EXPANDABLE)


async def _last(request: Request, queues: Sequence[OpenQueue], chain: UUID) -> Json:
    found = await _find(request, queues, Slice(1, order=[("Id", True)]), chain)
    if not found.entries:
        raise NotFound("item_not_found", f"An item with the key {chain} does not exist.")
    return await item_entity(request, found.entries[0])


async def list_items(request: Request) -> Json:
    return await _list(request, await request.queues("items.view"))


async def history(request: Request) -> Json:
    queue, chain = await request.chain_of(request.key, "items.view")
    return await _list(request, [queue], chain)


async def get(request: Request) -> Json:
    await request.chain_of(request.key, "items.view")
    return await item_entity(request, await read_dossier(request.engine, request.key))


async def last_retry(request: Request) -> Json:
    queue, chain = await request.chain_of(request.key, "items.view")
    return await _last(request, [queue], chain)


async def last_retry_by_key(request: Request) -> Json:
    return await _last(request, await request.queues("items.view"), request.uuid("key"))


async def put(request: Request) -> Json:
    """A field that is left out keeps its value, and a null date or progress is cleared."""
    engine, change = request.engine, read(request.body, ItemChange)
    given = {name.lower() for name in decode(request.body, dict[str, Raw])}
    queue, chain = await request.chain_of(request.key, "items.edit")
    before, draft = await read_dossier(engine, request.key), change.draft()
    for name, is_changed in (
        ("Name", change.name and name_key(change.name) != name_key(queue.name)),
        ("Reference", draft.reference not in (None, before.item.reference)),
        ("Status", change.status is not None and STATUS.read(change.status, "Status") != before.item.status),
    ):
        if is_changed and change.row_version in (None, row_version(before.item)):
            raise invalid_field(name, "cannot be edited; leave it out, or send it as it is.")

    def edited(current: ItemEdit) -> ItemEdit:
        fields = {"defer_until": "deferdate", "due_at": "duedate", "risk_at": "risksladate"}
        changes = {ours: getattr(draft, ours) for ours, theirs in fields.items() if theirs in given}
        if change.specific_content != NULL:
            changes["data"] = draft.data
        if draft.priority and PRIORITY.names[draft.priority] != PRIORITY.names[current.priority]:
            changes["priority"] = draft.priority
        return replace(current, **changes)

    ids = only_where(engine, [request.key], lambda item: change.row_version in (None, row_version(item)))
    (await edit_items(engine, request.caller, ids, edited)).only()
    notes = {name: getattr(change, name) for name in ("source", "parent_operation_id")}
    progress = change.progress or "" if "progress" in given else None
    said = Remark(progress, {name: text for name, text in notes.items() if text and text != before.notes.get(name)})
    if said.progress is not None or said.notes:
        await store_remarks(engine, request.caller, queue, [(request.key, chain, said)])
    return {}


async def delete(request: Request) -> None:
    await request.chain_of(request.key, "items.delete")
    (await delete_items(request.engine, request.caller, [request.key])).only()


ROUTES = [
    Route("GET QueueItems", list_items, MANY),
    Route("GET QueueItems()", get, ONE),
    Route("PUT QueueItems()", put),
    Route("DELETE QueueItems()", delete),
    Route("GET QueueItems()/GetItemProcessingHistory", history, MANY),
    Route("GET QueueItems()/GetItemLastRetry", last_retry, ONE),
    Route("GET QueueItems/GetItemLastRetryByKey", last_retry_by_key, (*ONE, "key")),
]
