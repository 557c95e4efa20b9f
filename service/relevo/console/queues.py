"""The list of queues, and pausing, resuming and deleting one."""

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery

from relevo.base.documents import Body, convert, encode
from relevo.base.errors import invalid_field
from relevo.base.fields import name_key
from relevo.base.filters import quoted
from relevo.console.choices import folder_rights, known_tags
from relevo.console.door import SignedIn, done
from relevo.items.finding.counts import queue_counts
from relevo.monitoring.overview import overview
from relevo.queues import listing, manage
from relevo.queues.catalog import open_queue


class QueuePause(Body):
    paused: bool


class QueueDeletion(Body):
    name: str = ""
    force: bool = False


@get("/queues")
async def queues_page(
    visit: SignedIn,
    name: FromQuery[str] = "",
    folder: FromQuery[str] = "",
    label: FromQuery[str] = "",
    property: FromQuery[str] = "",
) -> Response[str]:
    paging = visit.paging(name and f"contains(name, {quoted(name.strip())})")
    tags = [label] if label else [], [property] if property else []
    page = await listing.list_queues(visit.engine, visit.caller, paging, folder or None, *tags)
    return visit.page(
        "queues/list.html",
        page=page,
        statuses={status.id: status for status in (await overview(visit.engine, visit.caller)).queues},
        rights=await folder_rights(visit),
        labels=await known_tags(visit, "label"),
        keys=await known_tags(visit, "property"),
        folder=folder,
        narrowed=bool(name or label or property),
    )


@post("/queues/{name:str}/pause")
async def pause_queue(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    pause = convert(await visit.form(), QueuePause)
    queue = await manage.patch_queue(visit.engine, visit.caller, name, encode(pause))
    return done(f"{queue.name} is paused. Items in progress will finish." if pause.paused else f"{queue.name} resumed.")


@get("/queues/{name:str}/delete")
async def deletion_dialog(visit: SignedIn, name: FromPath[str], folder: FromQuery[str] = "") -> Response[str]:
    """A queue in several folders is only taken out of one."""
    queue = await open_queue(visit.engine, visit.caller, name, "queues.delete")
    if len(queue.folders) == 1:
        return visit.page(
            "queues/delete.html", queue=queue, counts=await queue_counts(visit.engine, visit.caller, name)
        )
    paths = [path for folder_id, path in queue.folders.items() if visit.caller.can("queues.delete", [folder_id])]
    return visit.page("queues/unlink.html", queue=queue, paths=paths, folder=folder)


@post("/queues/{name:str}/delete")
async def delete_queue(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    deletion = convert(await visit.form(), QueueDeletion)
    if name_key(deletion.name) != name_key(name):
        raise invalid_field("name", "does not match; type it as it is shown above.")
    await manage.delete_queue(visit.engine, visit.caller, name, deletion.force)
    return done(f"{name} is deleted.", "/queues")


ROUTES = [queues_page, pause_queue, deletion_dialog, delete_queue]
