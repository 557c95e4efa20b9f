"""The home page: what needs action now, then the busiest queues and today's runs."""

from datetime import datetime, time

from litestar import Response, get

from relevo.base.paging import PageRequest
from relevo.console.door import SignedIn
from relevo.console.examples import call_to_create_queue
from relevo.monitoring.attention import needs_attention
from relevo.monitoring.overview import overview
from relevo.queues.listing import list_queues
from relevo.schedules.catalog import visible_schedules
from relevo.schedules.history import list_runs

QUEUES_SHOWN = 10
RUNS_SHOWN = 6


@get("/")
async def home(visit: SignedIn) -> Response[str]:
    engine, caller = visit.engine, visit.caller
    statuses = (await overview(engine, caller)).queues
    if not statuses:
        queues = await list_queues(engine, caller, PageRequest(QUEUES_SHOWN))
        return visit.page("home/start.html", queues=queues.items, call=call_to_create_queue(visit))
    midnight = datetime.combine(datetime.now(visit.timezone), time.min, visit.timezone)
    today = PageRequest(RUNS_SHOWN, None, f"scheduled_for ge {midnight.isoformat()}")
    schedules = await visible_schedules(engine, caller, "schedules.view")
    # The busiest are chosen, but stay in name order so that rows do not jump about.
    busiest = sorted(statuses, key=lambda status: -status.counts.new - status.counts.in_progress)[:QUEUES_SHOWN]
    return visit.page(
        "home/home.html",
        concerns=(await needs_attention(engine, caller)).concerns,
        statuses=sorted(busiest, key=lambda status: status.name.casefold()),
        queue_count=len(statuses),
        has_schedules=bool(schedules),
        runs=(await list_runs(engine, caller, today)).items if schedules else [],
        coming=sorted((each.next_at, each.name) for each in schedules if each.next_at and not each.paused)[:RUNS_SHOWN],
    )


ROUTES = [home]
