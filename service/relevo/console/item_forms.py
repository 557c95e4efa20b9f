"""Adding, cloning, editing and correcting one item, in a form built from its queue's schema."""

from uuid import uuid4

from litestar import Response, get, post
from litestar.params import FromPath
from msgspec import Raw, field
from msgspec.structs import replace

from relevo.base.documents import Body, convert, encode
from relevo.base.errors import Conflict
from relevo.base.fields import Instant, ShortText
from relevo.console.data_fields import NO_DATA, TypedField, changed, changes_of, data_fields
from relevo.console.door import SignedIn, Visit, done
from relevo.console.rendering import local_input, words
from relevo.items.adding.single import add_item
from relevo.items.changing.actions import retry_items
from relevo.items.changing.editing import ItemEdit, edit_items
from relevo.items.drafts import ItemDraft
from relevo.items.idempotency import RequestKey, request_key
from relevo.items.reading import get_item, queue_of_item
from relevo.queues.catalog import open_queue
from relevo.queues.definition import Priority
from relevo.review.cloning import clone_item


class _ItemForm(Body):
    fields: list[TypedField] = field(default_factory=list)
    priority: Priority | None = None
    defer_until: Instant | None = None
    due_at: Instant | None = None

    def data_changes(self, visit: Visit) -> dict[str, Raw]:
        return changes_of(self.fields, visit.timezone.key)


class _NewItemForm(_ItemForm):
    key: str | None = None  # Made with the form, so that sending it twice adds one item.
    reference: ShortText | None = None
    group: ShortText | None = None

    def request_key(self, visit: Visit) -> RequestKey | None:
        key = self.key.encode() if self.key else None
        return request_key(visit.caller.account_id, visit.request.url.path, key, encode(self))

    def own_fields(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("reference", "group", "priority", "defer_until", "due_at")}


class _EditForm(_ItemForm, kw_only=True):
    version: int
    retry: bool = False


@get("/queues/{name:str}/new-item")
async def show_new_item(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    queue = await open_queue(visit.engine, visit.caller, name, "items.create")
    fields = data_fields(NO_DATA, queue.settings.schemas.data)
    return visit.page("items/new.html", queue=queue, source=None, fields=fields, key=uuid4())


@post("/queues/{name:str}/items")
async def add_from_form(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    form = convert(await visit.form(), _NewItemForm)
    draft = convert(form.own_fields() | {"data": changed(NO_DATA, form.data_changes(visit))}, ItemDraft)
    item = await add_item(visit.engine, visit.caller, name, draft, form.request_key(visit))
    return done("The item is added.", f"/items/{item.id}")


@get("/items/{id:int}/clone")
async def show_clone(visit: SignedIn, id: FromPath[int]) -> Response[str]:
    queue, _ = await queue_of_item(visit.engine, visit.caller, id, "items.create")
    source = await get_item(visit.engine, visit.caller, id)
    fields = data_fields(source.data, queue.settings.schemas.data)
    return visit.page("items/new.html", queue=queue, source=source, fields=fields, key=uuid4())


@post("/items/{id:int}/clone")
async def clone_from_form(visit: SignedIn, id: FromPath[int]) -> Response[str]:
    form = convert(await visit.form(), _NewItemForm)
    changes, patch, key = form.data_changes(visit), encode(form.own_fields()), form.request_key(visit)
    item = await clone_item(visit.engine, visit.caller, id, patch, key, lambda data: changed(data, changes))
    return done("The clone is added.", f"/items/{item.id}")


@get("/items/{id:int}/edit")
async def show_edit(visit: SignedIn, id: FromPath[int]) -> Response[str]:
    queue, _ = await queue_of_item(visit.engine, visit.caller, id, "items.edit")
    item = await get_item(visit.engine, visit.caller, id)
    return visit.page("items/edit.html", item=item, fields=data_fields(item.data, queue.settings.schemas.data))


@post("/items/{id:int}")
async def save_item(visit: SignedIn, id: FromPath[int]) -> Response[str]:
    form = convert(await visit.form(), _EditForm)
    changes = form.data_changes(visit)

    def change(current: ItemEdit) -> ItemEdit:
        # A time that was not touched keeps its fraction of a second, and its side of a clock change.
        times = {
            name: getattr(form, name)
            for name in ("defer_until", "due_at")
            if local_input(getattr(form, name), visit.timezone) != local_input(getattr(current, name), visit.timezone)
        }
        data, priority = changed(current.data, changes), form.priority or current.priority
        return replace(current, data=data, priority=priority, version=form.version, **times)

    try:
        if form.retry:
            successor_id = (await retry_items(visit.engine, visit.caller, [id], change)).only()
            return done("Retried. This is the new attempt.", f"/items/{successor_id}")
        (await edit_items(visit.engine, visit.caller, [id], change)).only()
    except Conflict as clash:
        if clash.code not in ("stale_edit", "wrong_status"):
            raise
        status = words((await get_item(visit.engine, visit.caller, id)).status).lower()
        news = "Someone else saved this item" if clash.code == "stale_edit" else f"This item changed to “{status}”"
        detail = f"{news} while you had it open, so your changes are not saved. Reload the page to see it as it is now."
        raise Conflict(clash.code, detail) from None
    return done("Saved.")


ROUTES = [show_new_item, add_from_form, show_clone, clone_from_form, show_edit, save_item]
