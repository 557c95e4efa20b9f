"""The archives that retention has written for a queue."""

from litestar import Response, get
from litestar.params import FromPath
from litestar.response import Stream

from relevo.console.door import SignedIn
from relevo.queues.catalog import open_queue
from relevo.retention.archives import JSON_LINES, list_archives, open_archive
from relevo.web.files import saved_as


@get("/queues/{name:str}/archives")
async def show_archives(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    queue = await open_queue(visit.engine, visit.caller, name, "items.view")
    page = await list_archives(visit.engine, visit.caller, name, visit.paging())
    return visit.page("queues/archives.html", queue=queue.shown_to(visit.caller), page=page)


@get("/queues/{name:str}/archives/{id:int}")
async def send_archive(visit: SignedIn, name: FromPath[str], id: FromPath[int]) -> Stream:
    lines = await open_archive(visit.engine, visit.caller, name, id)
    return Stream(lines, media_type=JSON_LINES, headers=saved_as(f"{name}-archive-{id}.jsonl"))


ROUTES = [show_archives, send_archive]
