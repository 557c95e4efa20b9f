"""What needs a person: failures by cause, requests for my review, and unknown outcomes."""

from typing import Any

from litestar import Response, get
from litestar.params import FromQuery

from relevo.base.filters import quoted
from relevo.console.door import SignedIn, Visit
from relevo.console.item_lists import gist
from relevo.console.item_rights import queues_with, rights_in
from relevo.items.finding.listing import count_items, list_items, open_search
from relevo.review.exceptions import list_exceptions
from relevo.review.reviewing import OPEN_EXCEPTIONS, my_requests

UNKNOWN = f"{OPEN_EXCEPTIONS} and outcome_unknown"


def _mine(visit: Visit) -> str:
    return f"{OPEN_EXCEPTIONS} and reviewer_id eq {visit.caller.account_id}"


async def _page(visit: Visit, template: str, queue: str, **context: Any) -> Response[str]:
    counts = {}
    for tab, condition in ("mine", _mine(visit)), ("unknown", UNKNOWN):
        search = await open_search(visit.engine, visit.caller, queue or None, condition)
        counts[tab] = (await count_items(visit.engine, search)).count
    rights = {name: rights_in(visit, each) for name, each in (await queues_with(visit, "items.view")).items()}
    return visit.page(f"exceptions/{template}", chosen=queue, counts=counts, rights=rights, gist=gist, **context)


@get("/exceptions")
async def show_causes(visit: SignedIn, queue: FromQuery[str] = "") -> Response[str]:
    page = await list_exceptions(visit.engine, visit.caller, queue or None, visit.paging())
    return await _page(visit, "causes.html", queue, page=page)


@get("/exceptions/mine")
async def show_my_requests(visit: SignedIn, queue: FromQuery[str] = "") -> Response[str]:
    in_queue = f"queue eq {quoted(queue)}" if queue else "true"
    page = await my_requests(visit.engine, visit.caller, visit.paging(in_queue))
    return await _page(visit, "mine.html", queue, page=page, selects=f"{_mine(visit)} and {in_queue}")


@get("/exceptions/unknown")
async def show_unknown_outcomes(visit: SignedIn, queue: FromQuery[str] = "") -> Response[str]:
    page = await list_items(visit.engine, visit.caller, queue or None, visit.paging(UNKNOWN), order="oldest")
    return await _page(visit, "unknown.html", queue, page=page)


ROUTES = [show_causes, show_my_requests, show_unknown_outcomes]
