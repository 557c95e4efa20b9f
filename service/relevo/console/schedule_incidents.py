"""Schedules' incidents and comments."""

from litestar import Response, get, post
from litestar.params import FromPath

from relevo.base.documents import convert
from relevo.console.door import SignedIn, Visit, done
from relevo.console.schedule_choices import about_schedule
from relevo.monitoring import comments, incidents
from relevo.monitoring.comments import ScheduleCommentDraft
from relevo.monitoring.incidents import IncidentResolution
from relevo.schedules.catalog import visible_schedules


async def _incidents(visit: Visit, name: str | None) -> Response[str]:
    is_open = {"open": True, "resolved": False}.get(visit.request.query_params.get("show", ""))
    page = await incidents.list_incidents(visit.engine, visit.caller, visit.paging(), name, is_open)
    resolvable = {each.name for each in await visible_schedules(visit.engine, visit.caller, "monitoring.edit")}
    about = await about_schedule(visit, name) if name else {"schedule": None}
    return visit.page("schedules/incidents.html", page=page, resolvable=resolvable, **about)


@get("/incidents")
async def incidents_page(visit: SignedIn) -> Response[str]:
    return await _incidents(visit, None)


@get("/schedules/{name:str}/incidents")
async def schedule_incidents_page(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    return await _incidents(visit, name)


@post("/incidents/{incident_id:int}/resolve")
async def resolve_incident(visit: SignedIn, incident_id: FromPath[int]) -> Response[str]:
    resolution = convert(await visit.form(), IncidentResolution)
    await incidents.resolve_incident(visit.engine, visit.caller, incident_id, resolution)
    return done("The incident is resolved.")


@get("/schedules/{name:str}/comments")
async def comments_page(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    page = await comments.list_comments(visit.engine, visit.caller, name, visit.paging())
    return visit.page("schedules/comments.html", page=page, **await about_schedule(visit, name))


@post("/schedules/{name:str}/comments")
async def add_comment(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    draft = convert({"text": ""} | await visit.form(), ScheduleCommentDraft)
    await comments.add_comment(visit.engine, visit.caller, name, draft)
    return done("Your comment is added.")


@post("/schedules/{name:str}/comments/{comment_id:int}/delete")
async def delete_comment(visit: SignedIn, name: FromPath[str], comment_id: FromPath[int]) -> Response[str]:
    await comments.delete_comment(visit.engine, visit.caller, name, comment_id)
    return done("The comment is deleted.")


ROUTES = [incidents_page, schedule_incidents_page, resolve_incident, comments_page, add_comment, delete_comment]
