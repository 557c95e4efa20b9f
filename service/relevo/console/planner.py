"""The planner's page, its dialogs and its PDF."""

import asyncio
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import urlencode

from litestar import Response, get, post
from litestar.params import FromPath, QueryParameter
from msgspec.structs import replace

from relevo.base.documents import convert, encode
from relevo.console.door import SignedIn, Visit, done
from relevo.console.schedule_choices import about_schedule, folders_allowing
from relevo.console.schedule_values import with_full_clocks
from relevo.planner import gantt
from relevo.planner.export import export_pdf
from relevo.planner.heat_map import lay_out_weeks
from relevo.planner.planning import hot_spots_alone, make_plan
from relevo.planner.retiming import shifted_times
from relevo.planner.suggestion import suggest_time
from relevo.planner.views import View, make_plans
from relevo.schedules.manage import patch_schedule
from relevo.web.files import saved_as

ROWS_PER_PAGE = 40
_CHOICES = ("view", "date", "history_days", "margin_minutes")

PageNumber = Annotated[int, QueryParameter(ge=1)]


def _view(visit: Visit) -> View:
    chosen = {name: text for name in _CHOICES if (text := visit.request.query_params.get(name))}
    numbers = {name: int(text) for name, text in chosen.items() if text.isdecimal() and len(text) < 9}
    today = datetime.now(visit.timezone).date()
    return convert({"date": today, "timezone": visit.timezone.key} | chosen | numbers, View)


def _page(visit: Visit, template: str, view: View, **context: Any) -> Response[str]:
    """`same_view` is the query that carries the view to another of the planner's addresses."""
    same_view = urlencode({name: getattr(view, name) for name in _CHOICES})
    return visit.page(f"planner/{template}", view=view, same_view=same_view, gantt=gantt, **context)


@get("/planner")
async def planner_page(visit: SignedIn, chart_page: PageNumber = 1, table_page: PageNumber = 1) -> Response[str]:
    view = _view(visit)
    plans = await make_plans(visit.engine, visit.caller, view)
    schedules = gantt.schedules_of_the_day(plans.day)
    in_chart = schedules[(chart_page - 1) * ROWS_PER_PAGE :][:ROWS_PER_PAGE]
    editable = await folders_allowing(visit, "schedules.edit")
    overlaps = [each for each in plans.period.collisions if not each.near]
    listed = overlaps if visit.request.query_params.get("only") == "overlaps" else plans.period.collisions
    now = datetime.now(visit.timezone)
    return _page(
        visit,
        "planner.html",
        view,
        plans=plans,
        colours=gantt.colours_of(plans.period),
        weeks=lay_out_weeks(plans.period),
        chart=await asyncio.to_thread(gantt.lay_out_day, plans.day, in_chart),
        chart_rows=len(schedules),
        collisions=listed[(table_page - 1) * ROWS_PER_PAGE :][:ROWS_PER_PAGE],
        table_rows=len(listed),
        overlaps=len(overlaps),
        pages={"chart_page": chart_page, "table_page": table_page, "size": ROWS_PER_PAGE},
        movable={each.name for each in plans.period.schedules if each.folder in editable},
        today=now.date(),
        now=(now - plans.day.from_) / (plans.day.to - plans.day.from_),
    )


@get("/planner/hot-spots")
async def hot_spots_card(visit: SignedIn) -> Response[str]:
    """Loaded after the page, as it reads the queues' history."""
    view = _view(visit)
    spots, limits = await hot_spots_alone(visit.engine, visit.caller, view.query())
    return _page(visit, "hot_spots.html", view, spots=spots, limits=limits)


@get("/planner/export")
async def download_pdf(visit: SignedIn) -> Response[bytes]:
    view = _view(visit)
    headers = saved_as(view.file_name)
    return Response(await export_pdf(visit.engine, visit.caller, view), media_type="application/pdf", headers=headers)


@get("/planner/schedules/{name:str}")
async def summary_dialog(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    view, about = _view(visit), await about_schedule(visit, name)
    plan = await make_plan(visit.engine, visit.caller, view.query(day_only=True), with_hot_spots=False, with_runs=False)
    planned = next((each for each in plan.schedules if each.name == about["schedule"].name), None)
    return _page(visit, "summary.html", view, planned=planned, colours=gantt.colours_of(plan), **about)


@get("/planner/schedules/{name:str}/reschedule")
async def reschedule_dialog(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    view, about = _view(visit), await about_schedule(visit, name, "schedules.edit")
    query, next_run = view.query(), about["schedule"].next_run_at
    if next_run and next_run.astimezone(visit.timezone).date() > view.last:  # None is left in view, so try its next.
        query = replace(query, from_=None, to=None)
    suggestion = await suggest_time(visit.engine, visit.caller, name, query)
    times = shifted_times(about["schedule"].timing, suggestion.shift_seconds or 0)
    return _page(visit, "reschedule.html", view, suggestion=suggestion, times=times, **about)


@post("/planner/schedules/{name:str}/reschedule")
async def change_times(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    times = with_full_clocks(await visit.form()).get("times", [])
    await patch_schedule(visit.engine, visit.caller, name, encode({"timing": {"times": times}}))
    return done("The schedule has its new times.")


ROUTES = [planner_page, hot_spots_card, download_pdf, summary_dialog, reschedule_dialog, change_times]
