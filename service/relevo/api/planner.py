"""Routes for the planner."""

from typing import Annotated

from litestar import get
from litestar.params import FromPath, FromQuery, QueryParameter

from relevo.api.door import ApiCall
from relevo.planner.model import Plan, PlanQuery, Suggestion
from relevo.planner.planning import make_plan
from relevo.planner.suggestion import suggest_time

From = Annotated[str | None, QueryParameter(name="from")]


@get("/planner")
async def get_plan(
    call: ApiCall,
    from_: From = None,
    to: FromQuery[str | None] = None,
    month: FromQuery[str | None] = None,
    timezone: FromQuery[str] = "UTC",
    history_days: FromQuery[int] = 30,
    margin_seconds: FromQuery[int] = 0,
    min_gap_seconds: FromQuery[int] = 300,
) -> Plan:
    """The runs of a period (a week from today by default), with load, free gaps, collisions and hot spots.

    `from` and `to` are dates or date-times in `timezone`, or instants; `month` is YYYY-MM.
    """
    query = PlanQuery(from_ or None, to or None, month, timezone, history_days, margin_seconds, min_gap_seconds)
    return await make_plan(call.engine, call.caller, query)


@get("/planner/suggestions/{name:str}")
async def get_suggestion(
    call: ApiCall,
    name: FromPath[str],
    from_: From = None,
    to: FromQuery[str | None] = None,
    month: FromQuery[str | None] = None,
    timezone: FromQuery[str] = "UTC",
    history_days: FromQuery[int] = 30,
    margin_seconds: FromQuery[int] = 0,
) -> Suggestion:
    """The smallest move, in whole minutes, after which a schedule's runs collide with nothing."""
    query = PlanQuery(from_ or None, to or None, month, timezone, history_days, margin_seconds)
    return await suggest_time(call.engine, call.caller, name, query)


ROUTES = [get_plan, get_suggestion]
