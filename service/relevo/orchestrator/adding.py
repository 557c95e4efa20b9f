"""Adding one item, and many."""

import asyncio
from typing import Annotated

from msgspec import Meta, Raw

from relevo.base.documents import NULL, OR_NULL, decode, encode
from relevo.base.errors import Problem, invalid_field
from relevo.base.fields import name_key
from relevo.items.adding.batch_rows import CHUNK_ROWS
from relevo.items.adding.bulk import MAX_BULK_BYTES, BulkAdd, add_bulk, check_count
from relevo.items.adding.single import add_item
from relevo.items.drafts import ItemDraft
from relevo.items.tokenless.dossiers import Dossier
from relevo.items.tokenless.notes import Remark, remark, store_batch_remarks, store_remarks
from relevo.orchestrator import odata
from relevo.orchestrator.bodies import Dto, instant, payload, read
from relevo.orchestrator.enums import COMMIT, PRIORITY, Written
from relevo.orchestrator.errors import failed_item
from relevo.orchestrator.item_shape import EXPANDABLE, check_shaping, show_items
from relevo.orchestrator.requests import ONE, Json, Reply, Request, Route

Short = Annotated[str, Meta(max_length=256)] | None
EMPTY = Raw(b"{}")


class ItemData(Dto):
    name: str | None = None
    priority: Written = None
    specific_content: Raw = OR_NULL
    reference: Short = None
    defer_date: str | None = None
    due_date: str | None = None
    risk_sla_date: str | None = None
    progress: str | None = None
    source: Short = None
    parent_operation_id: Short = None

    def draft(self) -> ItemDraft:
        return ItemDraft(
            data=payload(self.specific_content, EMPTY),
            reference=self.reference or None,
            priority=None if self.priority is None else PRIORITY.read(self.priority, "Priority"),
            defer_until=instant(self.defer_date, "DeferDate"),
            due_at=instant(self.due_date, "DueDate"),
            risk_at=instant(self.risk_sla_date, "RiskSlaDate"),
        )

    def remark(self) -> Remark | None:
        return remark(self.progress, source=self.source, parent_operation_id=self.parent_operation_id)


class AddBody(Dto, rename="camel"):
    item_data: ItemData


class BulkBody(Dto, rename="camel"):
    queue_name: str
    queue_items: Raw
    commit_type: Written = "AllOrNothing"


async def add(request: Request) -> Reply:
    data = read(request.body, AddBody).item_data
    if not data.name:
        raise invalid_field("itemData.Name", "is required: it names the queue.")
    check_shaping(request)
    queue = await request.queue_named(data.name, "items.create")
    dossier = Dossier(await add_item(request.engine, request.caller, queue.name, data.draft()), queue)
    if said := data.remark():
        await store_remarks(request.engine, request.caller, queue, [(dossier.item.id, dossier.item.key, said)])
        dossier.item.progress, dossier.notes = said.progress, dict(said.notes)
    return odata.created(request, (await show_items(request, [dossier]))[0], "QueueItems", EXPANDABLE)


async def add_many(request: Request) -> Json:
    body = read(request.body, BulkBody)
    queue = await request.queue_named(body.queue_name, "items.create")
    if bytes(memoryview(body.queue_items)[:1]) != b"[":
        raise invalid_field("queueItems", "must be a list.")
    check_count(body.queue_items, "queueItems")
    bulk = BulkAdd(items=[], mode=COMMIT.read(body.commit_type, "commitType"))
    remarks: dict[int, Remark] = {}
    unreadable: dict[int, str] = {}
    for ordinal, text in enumerate(decode(body.queue_items, list[Raw]), 1):
        try:
            data = read(bytes(text), ItemData)
            if data.name and name_key(data.name) != name_key(queue.name):
                raise invalid_field("Name", f"must be left out, or be `{queue.name}` like `queueName`.")
            bulk.items.append(Raw(encode(data.draft())))
            if said := data.remark():
                remarks[ordinal] = said
        except Problem as problem:
            bulk.items.append(NULL)  # Refused in its turn, so that the commit type decides what that means.
            unreadable[ordinal] = problem.detail
        if ordinal % CHUNK_ROWS == 0:
            await asyncio.sleep(0)
    report = await add_bulk(request.engine, request.caller, queue.name, bulk)
    if remarks and report.batch_id:
        await store_batch_remarks(request.engine, request.caller, queue, report.batch_id, remarks)
    failed = [failed_item(bad.row, bad.code, unreadable.get(bad.row, bad.detail)) for bad in report.problems]
    message = f"{report.added} of {len(bulk.items)} items were added; {report.rejected} failed."
    if len(failed) < report.rejected:
        message += f" The first {len(failed)} are listed."
    reply = {"Success": not failed, "Message": message if failed else None, "FailedItems": failed}
    return odata.entity(request, reply, "BulkOperationResponse")


ROUTES = [
    Route("POST Queues/AddQueueItem", add, ONE, is_hot=True),
    Route("POST Queues/BulkAddQueueItems", add_many, max_bytes=MAX_BULK_BYTES),
]
