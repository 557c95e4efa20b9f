"""Routes for schedules' health, incidents and comments."""

from litestar import delete, get, post
from litestar.params import FromPath, FromQuery, JSONBody

from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.monitoring import comments, incidents
from relevo.monitoring.comments import ScheduleComment, ScheduleCommentDraft
from relevo.monitoring.incidents import Incident, IncidentResolution
from relevo.monitoring.schedule_health import ScheduleHealth, schedule_health


@get("/monitoring/schedules")
async def watch_schedules(call: ApiCall, schedule: FromQuery[str | None] = None) -> ScheduleHealth:
    """Coming runs, success rates and durations, of one schedule or of all that the caller may watch."""
    return await schedule_health(call.engine, call.caller, schedule)


@get("/incidents")
async def list_incidents(
    call: ApiCall, page: Paging, schedule: FromQuery[str | None] = None, open: FromQuery[bool | None] = None
) -> Page[Incident]:
    """Newest first. A final failure or a missed run opens one; a person or the next success resolves it."""
    return await incidents.list_incidents(call.engine, call.caller, page, schedule, open)


@post("/incidents/{id:int}/resolve", status_code=200)
async def resolve_incident(
    call: ApiCall, id: FromPath[int], data: JSONBody[IncidentResolution | None] = None
) -> Incident:
    return await incidents.resolve_incident(call.engine, call.caller, id, data or IncidentResolution())


@get("/schedules/{name:str}/comments")
async def list_schedule_comments(call: ApiCall, page: Paging, name: FromPath[str]) -> Page[ScheduleComment]:
    """Newest first."""
    return await comments.list_comments(call.engine, call.caller, name, page)


@post("/schedules/{name:str}/comments")
async def add_schedule_comment(
    call: ApiCall, name: FromPath[str], data: JSONBody[ScheduleCommentDraft]
) -> ScheduleComment:
    return await comments.add_comment(call.engine, call.caller, name, data)


@delete("/schedules/{name:str}/comments/{id:int}")
async def delete_schedule_comment(call: ApiCall, name: FromPath[str], id: FromPath[int]) -> None:
    """Delete one's own comment, or anyone's with delete on monitoring."""
    await comments.delete_comment(call.engine, call.caller, name, id)


ROUTES = [
    watch_schedules, list_incidents, resolve_incident, list_schedule_comments, add_schedule_comment,
    delete_schedule_comment,
]  # fmt: skip
