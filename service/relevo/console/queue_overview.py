"""A queue's first tab: how it stands, its history, forecast, errors and robots."""

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery

from relevo.base.documents import convert
from relevo.base.errors import invalid_field
from relevo.base.wording import plural
from relevo.console.choices import all_pages, queue_rights
from relevo.console.door import SignedIn, done
from relevo.console.examples import call_to_add_item, command_to_work
from relevo.console.history_chart import history_chart
from relevo.monitoring import error_feed, overview
from relevo.monitoring.error_feed import Dismissal
from relevo.monitoring.forecast import forecast_queue
from relevo.monitoring.history import Period, queue_history
from relevo.monitoring.robots import list_robots
from relevo.queues.listing import get_queue

ERRORS_SHOWN = 8


@get("/queues/{name:str}")
async def overview_page(visit: SignedIn, name: FromPath[str], period: FromQuery[Period] = "hour") -> Response[str]:
    engine, caller = visit.engine, visit.caller
    queue, may = await get_queue(engine, caller, name), await queue_rights(visit, name)
    always = {"queue": queue, "may": may, "add": call_to_add_item(visit, queue), "work": command_to_work(visit, queue)}
    if "monitoring.view" not in may:
        return visit.page("queues/overview.html", status=None, **always)
    history = await queue_history(engine, caller, name, period)
    return visit.page(
        "queues/overview.html",
        status=await overview.queue_status(engine, caller, name),
        history=history,
        chart=history_chart(history, visit.timezone),
        errors=await error_feed.list_errors(engine, caller, name, visit.paging(limit=ERRORS_SHOWN)),
        robots=[robot for robot in await all_pages(visit, list_robots) if queue.name in robot.queues],
        **always,
    )


@get("/queues/{name:str}/forecast")
async def forecast_panel(visit: SignedIn, name: FromPath[str], robots: FromQuery[str] = "") -> Response[str]:
    try:
        what_if = int(robots) if robots else None
    except ValueError:
        raise invalid_field("robots", "must be a whole number.") from None
    forecast = await forecast_queue(visit.engine, visit.caller, name, what_if)
    return visit.page("queues/forecast.html", forecast=forecast, what_if=what_if)


@post("/queues/{name:str}/errors/dismiss")
async def dismiss_errors(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    result = await error_feed.dismiss_errors(visit.engine, visit.caller, name, convert(await visit.form(), Dismissal))
    return done(f"{plural(result.dismissed, 'error')} dismissed. The items are unchanged.")


ROUTES = [overview_page, forecast_panel, dismiss_errors]
