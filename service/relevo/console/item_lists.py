"""A queue's items, their export, and the search of all queues."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from litestar import Response, get
from litestar.params import FromPath, FromQuery
from litestar.response import Redirect

from relevo.base.errors import NotFound, Problem
from relevo.base.filters import quoted
from relevo.base.paging import Page, PageRequest
from relevo.console.data_fields import data_fields
from relevo.console.door import SignedIn, Visit
from relevo.console.item_filters import conditions_of, whole_filter
from relevo.console.item_rights import rights_in
from relevo.items.finding.counts import read_counts
from relevo.items.finding.listing import Count, count_items, list_items, open_search, page_of_items
from relevo.items.model import Item, Status
from relevo.items.reading import get_item
from relevo.queues.catalog import open_queue
from relevo.uploads.exports import export_items
from relevo.uploads.model import FileFormat
from relevo.web.files import as_attachment

MOST_COUNTED = 1_000
IDS_PER_SCAN = 250_000  # No index looks inside references, so that search goes back a stretch at a time.
GIST_FIELDS = 4
GIST_BYTES = 20_000


def gist(item: Item) -> str:
    """The first few values of its data, for a row of a list."""
    fields = data_fields(item.data) if len(item.data) <= GIST_BYTES else []
    return " · ".join([field.text[:60] for field in fields if field.text and field.kind != "json"][:GIST_FIELDS])


@get("/queues/{name:str}/items")
async def show_items(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    queue = await open_queue(visit.engine, visit.caller, name, "items.view")
    counts = (await read_counts(visit.engine.db, [queue.id])).get(queue.id)
    try:
        found = await _find(visit, name)
    except Problem as problem:  # The filter stays on the page, to be mended.
        found = {"page": Page([]), "matches": None, "narrowed": True, "selects": None, "problem": problem}
    shown = queue.shown_to(visit.caller)
    return visit.page("items/list.html", queue=shown, may=rights_in(visit, queue), counts=counts, gist=gist, **found)


async def _find(visit: Visit, name: str) -> dict[str, Any]:
    paging, conditions = visit.paging(), list(conditions_of(visit))
    status: Status | None = visit.request.query_params.get("status") or None
    search = await open_search(visit.engine, visit.caller, name, status=status)
    search = replace(search, filters=[*conditions, *search.filters])
    page = await page_of_items(visit.engine, search, paging)
    matches = None
    if conditions:
        has_more = page.next_cursor or paging.cursor
        matches = await count_items(visit.engine, search, MOST_COUNTED) if has_more else Count(len(page.items), True)
    selects = whole_filter(visit)
    return {"page": page, "matches": matches, "narrowed": bool(conditions), "selects": selects, "problem": None}


@get("/queues/{name:str}/items/export")
async def export_list(visit: SignedIn, name: FromPath[str], format: FromQuery[FileFormat] = "xlsx") -> Response[Any]:
    return as_attachment(await export_items(visit.engine, visit.caller, name, whole_filter(visit), None, format))


@get("/search")
async def search_queues(
    visit: SignedIn, q: FromQuery[str] = "", partly: FromQuery[bool] = False, up_to: FromQuery[int] = 0
) -> Response[Any]:
    """A reference that names one chain leads straight to its latest item."""
    q, page, older = q.strip(), Page[Item]([]), 0
    if q:
        paging = visit.paging(f"reference eq {quoted(q)}")
        if partly:
            newest = await list_items(visit.engine, visit.caller, None, PageRequest(1))
            up_to = up_to or max((item.id for item in newest.items), default=0)
            older = max(up_to - IDS_PER_SCAN, 0)
            paging = visit.paging(f"contains(reference, {quoted(q)}) and id gt {older} and id le {up_to}")
        page = await list_items(visit.engine, visit.caller, None, paging)
        number = q.removeprefix("#")
        if number.isdecimal() and len(number) < 20 and not paging.cursor:
            with suppress(NotFound):
                numbered = await get_item(visit.engine, visit.caller, int(number))
                page.items += [numbered] if numbered not in page.items else []
        if len({item.key for item in page.items}) == 1 and not (partly or page.next_cursor or paging.cursor):
            return Redirect(f"/items/{page.items[0].id}", status_code=303)
    return visit.page("items/search.html", q=q, partly=partly, page=page, older=older, gist=gist)


ROUTES = [show_items, export_list, search_queues]
