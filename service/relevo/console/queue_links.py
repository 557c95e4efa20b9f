"""Linking queues into folders, and taking them out."""

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery
from msgspec import field

from relevo.access.folders import FolderPath, find_folder
from relevo.base.documents import Body, convert
from relevo.base.errors import Invalid
from relevo.base.wording import plural
from relevo.console.choices import all_pages
from relevo.console.door import SignedIn, done
from relevo.queues import links
from relevo.queues.links import Links, QueueFolders
from relevo.queues.listing import get_queue, list_queues


class LinkBoxes(Body):
    """Only boxes that were changed count, so a link that someone else made meanwhile stays."""

    before: list[FolderPath] = field(default_factory=list)
    after: list[FolderPath] = field(default_factory=list)


class Unlinking(Body):
    folder: FolderPath


@post("/queues/{name:str}/links")
async def save_links(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    boxes = convert(await visit.form(), LinkBoxes)
    present = (await get_queue(visit.engine, visit.caller, name)).folders
    kept = [path for path in present if path in boxes.after or path not in boxes.before]
    added = [path for path in boxes.after if path not in boxes.before]
    await links.set_queue_folders(visit.engine, visit.caller, name, QueueFolders(folders=kept + added))
    return done("The links are saved.", None if kept or added else "/queues")


@post("/queues/{name:str}/unlink")
async def unlink_queue(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    folder = convert(await visit.form(), Unlinking).folder
    await links.unlink_queue(visit.engine, visit.caller, name, folder)
    return done(f"{name} is no longer in {folder}.", "/queues")


@get("/link-queues")
async def linking_dialog(visit: SignedIn, folder: FromQuery[str]) -> Response[str]:
    path = (await find_folder(visit.engine, visit.caller, folder, "queues.create")).path
    queues = [queue for queue in await all_pages(visit, list_queues) if path not in queue.folders]
    return visit.page("queues/link.html", folder=path, queues=queues)


@post("/link-queues")
async def link_queues(visit: SignedIn) -> Response[str]:
    form = await visit.form()
    if "queues" not in form:
        raise Invalid("nothing_chosen", "Tick at least one queue.")
    wanted = convert(form, Links)
    await links.link_queues(visit.engine, visit.caller, wanted)
    return done(f"{plural(len(wanted.queues), 'queue')} linked into {wanted.folder}.")


ROUTES = [save_links, unlink_queue, linking_dialog, link_queues]
