"""The form that creates a queue, and that edits one."""

import hashlib
from typing import Any, Literal

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery
from msgspec import Raw, Struct, field
from msgspec.structs import replace

from relevo.base.documents import convert, decode, encode
from relevo.base.errors import Conflict, Problem, invalid_field
from relevo.base.paging import PageRequest
from relevo.console.choices import folder_rights, known_tags, queue_rights
from relevo.console.door import SignedIn, Visit, done
from relevo.console.rendering import segment
from relevo.queues import manage
from relevo.queues.definition import PRIORITIES, QueueDraft
from relevo.queues.listing import get_queue
from relevo.queues.tag_names import list_values

# The settings form leaves these as they are.
_SET_ELSEWHERE = ("folder", "encrypted", "paused")


class PropertyRow(Struct):
    key: str = ""
    value: str = ""


class PriorityRow(Struct):
    field: str = ""
    kind: Literal["text", "literal"] = "text"
    equals: str = ""
    priority: str = "normal"


class QueueRows(Struct):
    """The parts of the form that have another shape than the queue's own."""

    properties: list[PropertyRow] = field(default_factory=list)
    priority_rules: list[PriorityRow] = field(default_factory=list)


@get("/new-queue")
async def new_queue_page(visit: SignedIn, folder: FromQuery[str] = "Shared") -> Response[str]:
    visit.caller.require("queues.create", visit.caller.permissions, "any folder")
    return await _form_page(visit, "queues/new.html", queue=QueueDraft(name="", folder=folder))


@post("/new-queue")
async def create_queue(visit: SignedIn) -> Response[str]:
    queue = await manage.create_queue(visit.engine, visit.caller, _draft(await visit.form()))
    return done(f"{queue.name} is ready for items.", f"/queues/{segment(queue.name)}")


@get("/queues/{name:str}/settings")
async def settings_page(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    queue = await get_queue(visit.engine, visit.caller, name)
    may = await queue_rights(visit, name)
    return await _form_page(visit, "queues/settings.html", queue=queue, may=may, version=_version(queue))


@post("/queues/{name:str}/settings")
async def save_settings(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    form = await visit.form()
    version = form.pop("version", None)
    kept = _SET_ELSEWHERE + (() if "tags.view" in await queue_rights(visit, name) else ("labels", "properties"))

    def change(current: QueueDraft) -> QueueDraft:
        if version not in (None, _version(current)):
            raise Conflict(
                "changed_meanwhile",
                "Someone changed this queue after you opened the form. Reload the page to see how, then edit it again.",
            )
        return replace(_draft(form), **{option: getattr(current, option) for option in kept})

    queue = await manage.edit_queue(visit.engine, visit.caller, name, change)
    return done("The settings are saved.", f"/queues/{segment(queue.name)}/settings")


@get("/property-values")
async def property_values(visit: SignedIn, key: FromQuery[str]) -> list[str]:
    return (await list_values(visit.engine, visit.caller, PageRequest(), key, "")).items


async def _form_page(visit: Visit, template: str, **context: Any) -> Response[str]:
    labels, keys, rights = (
        await known_tags(visit, "label"),
        await known_tags(visit, "property"),
        await folder_rights(visit),
    )
    return visit.page(template, labels=labels, keys=keys, rights=rights, priorities=PRIORITIES, **context)


def _version(queue: QueueDraft) -> str:
    edited = [getattr(queue, option) for option in QueueDraft.__struct_fields__ if option not in _SET_ELSEWHERE]
    return hashlib.sha256(encode(edited)).hexdigest()


def _draft(form: dict[str, Any]) -> QueueDraft:
    rows = convert(form, QueueRows)
    properties: dict[str, str] = {}
    for row in rows.properties:
        if not row.key or row.key in properties:
            raise invalid_field("properties", f"has `{row.key}` twice; remove one." if row.key else "needs every key.")
        properties[row.key] = row.value
    rules = [
        {"field": row.field, "equals": _compared_value(row), "priority": row.priority}
        for row in rows.priority_rules
        if row.field or row.equals
    ]
    return convert(form | {"properties": properties, "priority_rules": rules}, QueueDraft)


def _compared_value(row: PriorityRow) -> str | Raw:
    try:
        return row.equals if row.kind == "text" else decode(row.equals.encode(), Raw)
    except Problem:
        raise invalid_field("priority_rules", f"has `{row.equals}`, which is no number, true, false or null.") from None


ROUTES = [new_queue_page, create_queue, settings_page, save_settings, property_values]
