"""The list of schedules, the dashboard, and one schedule's summary and changes."""

from datetime import UTC, datetime, timedelta

from litestar import Response, get
from litestar.params import FromPath, FromQuery
from msgspec.json import decode

from relevo.base.filters import quoted
from relevo.base.paging import PageRequest
from relevo.console.door import SignedIn
from relevo.console.schedule_choices import about_schedule, folders_allowing
from relevo.monitoring.schedule_health import schedule_health
from relevo.schedules.catalog import visible_schedules
from relevo.schedules.events import list_events
from relevo.schedules.history import list_runs
from relevo.schedules.listing import list_schedules
from relevo.schedules.previews import next_runs

RUNS_SHOWN = 6
_LAST_CHANGE = PageRequest(1, filter="action in ('pause', 'edit')")  # An edit can pause it too.
_SHOWING = {"active": "paused eq false", "paused": "paused eq true", "failing": "last_state in ('failed', 'missed')"}


@get("/schedules")
async def schedules_page(visit: SignedIn, q: FromQuery[str] = "", show: FromQuery[str] = "") -> Response[str]:
    conditions = [q.strip() and f"contains(name, {quoted(q.strip())})", _SHOWING.get(show)]
    return visit.page(
        "schedules/list.html",
        page=await list_schedules(visit.engine, visit.caller, visit.paging(" and ".join(filter(None, conditions)))),
        editable=await folders_allowing(visit, "schedules.edit"),
        runnable=await folders_allowing(visit, "schedules.edit", "items.create"),
    )


@get("/schedule-dashboard")
async def dashboard_page(visit: SignedIn) -> Response[str]:
    health, end = await schedule_health(visit.engine, visit.caller), datetime.now(UTC) + timedelta(days=1)
    schedules = await visible_schedules(visit.engine, visit.caller, "schedules.view")
    due = sorted(
        (each.next_at, each.name) for each in schedules if not each.paused and each.next_at and each.next_at < end
    )
    return visit.page("schedules/dashboard.html", health=health, due=due[:RUNS_SHOWN])


@get("/schedules/{name:str}")
async def schedule_page(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    about = await about_schedule(visit, name)
    coming = await next_runs(visit.engine, visit.caller, PageRequest(1), RUNS_SHOWN, [name])
    changes = await list_events(visit.engine, visit.caller, name, _LAST_CHANGE)
    return visit.page(
        "schedules/summary.html",
        pause=next((event for event in changes.items if event.action == "pause"), None),
        coming=[run for each in coming.items for run in each.runs],
        latest=await list_runs(visit.engine, visit.caller, PageRequest(RUNS_SHOWN), name),
        health=await schedule_health(visit.engine, visit.caller, name) if "monitoring.view" in about["held"] else None,
        **about,
    )


@get("/schedules/{name:str}/events")
async def events_page(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    page = await list_events(visit.engine, visit.caller, name, visit.paging())
    details = [decode(event.detail) for event in page.items]
    return visit.page("schedules/events.html", page=page, details=details, **await about_schedule(visit, name))


ROUTES = [schedules_page, dashboard_page, schedule_page, events_page]
