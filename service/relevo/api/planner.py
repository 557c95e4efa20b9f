"""Routes for the planner."""

import datetime as dt
from typing import Annotated, Literal

from litestar import Response, get
from litestar.di import NamedDependency, Provide
from litestar.params import FromPath, FromQuery, QueryParameter, SkipValidation
from msgspec.structs import replace

from relevo.api.door import ApiCall
from relevo.base.documents import convert
from relevo.planner.export import export_pdf
from relevo.planner.model import Plan, PlanQuery, Suggestion
from relevo.planner.planning import make_plan
from relevo.planner.suggestion import suggest_time
from relevo.planner.views import View
from relevo.web.files import saved_as

Asked = NamedDependency[SkipValidation[PlanQuery]]


async def provide_asked(
    from_: Annotated[str | None, QueryParameter(name="from")] = None,
    to: FromQuery[str | None] = None,
    month: FromQuery[str | None] = None,
    timezone: FromQuery[str] = "UTC",
    history_days: FromQuery[int] = 30,
    margin_seconds: FromQuery[int] = 0,
) -> PlanQuery:
    return PlanQuery(from_ or None, to or None, month, timezone, history_days, margin_seconds)


@get("/planner", dependencies={"asked": Provide(provide_asked)})
async def get_plan(call: ApiCall, asked: Asked, min_gap_seconds: FromQuery[int] = 300) -> Plan:
    """The runs of a period (a week from today by default), with load, free gaps, collisions and hot spots.

    `from` and `to` are dates or date-times in `timezone`, or instants; `month` is YYYY-MM.
    """
    return await make_plan(call.engine, call.caller, replace(asked, min_gap_seconds=min_gap_seconds))


@get("/planner/suggestions/{name:str}", dependencies={"asked": Provide(provide_asked)})
async def get_suggestion(call: ApiCall, name: FromPath[str], asked: Asked) -> Suggestion:
    """The smallest move, in whole minutes, after which a schedule's runs collide with nothing."""
    return await suggest_time(call.engine, call.caller, name, asked)


@get("/planner/export", media_type="application/pdf")
async def export_plan(
    call: ApiCall,
    date: FromQuery[dt.date],
    view: FromQuery[Literal["day", "week", "month"]] = "week",
    timezone: FromQuery[str] = "UTC",
    history_days: FromQuery[int] = 30,
    margin_minutes: FromQuery[int] = 0,
) -> Response[bytes]:
    """The console's PDF: the chart of `date`, and the collisions of its day, week or month."""
    shown = convert(View(date, timezone, view, history_days, margin_minutes), View)  # Checks the bounds.
    return Response(await export_pdf(call.engine, call.caller, shown), headers=saved_as(shown.file_name))


ROUTES = [get_plan, get_suggestion, export_plan]
