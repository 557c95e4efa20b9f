"""Batches: a queue's list of them, and one as it is worked."""

from typing import Any

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery

from relevo.console.door import SignedIn, done
from relevo.console.item_rights import rights_in
from relevo.queues.catalog import open_queue
from relevo.uploads.batches import cancel_batch, get_batch, list_batches
from relevo.uploads.model import FileFormat
from relevo.uploads.results import batch_results
from relevo.web.files import as_attachment


@get("/queues/{name:str}/batches")
async def show_batches(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    queue = await open_queue(visit.engine, visit.caller, name, "items.view")
    page = await list_batches(visit.engine, visit.caller, name, visit.paging())
    shown = queue.shown_to(visit.caller)
    return visit.page("uploads/batches.html", queue=shown, may=rights_in(visit, queue), page=page)


@get("/batches/{id:int}")
async def show_batch(visit: SignedIn, id: FromPath[int]) -> Response[str]:
    batch = await get_batch(visit.engine, visit.caller, id)
    queue = await open_queue(visit.engine, visit.caller, batch.queue, "items.view")
    return visit.page("uploads/batch.html", batch=batch, paused=queue.settings.paused, may=rights_in(visit, queue))


@get("/batches/{id:int}/results")
async def send_results(visit: SignedIn, id: FromPath[int], format: FromQuery[FileFormat] = "xlsx") -> Response[Any]:
    return as_attachment(await batch_results(visit.engine, visit.caller, id, format))


@post("/batches/{id:int}/cancel")
async def cancel_the_rest(visit: SignedIn, id: FromPath[int]) -> Response[str]:
    await cancel_batch(visit.engine, visit.caller, id)
    return done("The items that were waiting are deleted.")


ROUTES = [show_batches, show_batch, send_results, cancel_the_rest]
