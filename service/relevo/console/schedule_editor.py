"""The form that creates or edits a schedule, and its preview."""

import re
from typing import Any
from zoneinfo import ZoneInfo

from litestar import Response, get, post
from litestar.params import FromPath
from msgspec.structs import replace

from relevo.base.documents import convert
from relevo.base.errors import Invalid
from relevo.console.choices import all_pages
from relevo.console.door import SignedIn, Visit, done
from relevo.console.rendering import segment
from relevo.console.schedule_choices import about_schedule, folders_allowing, places_for
from relevo.console.schedule_values import schedule_document, timing_fields
from relevo.queues.listing import list_queues
from relevo.schedules import manage
from relevo.schedules.calendars import list_calendars, require_somewhere
from relevo.schedules.catalog import open_schedule, visible_schedules
from relevo.schedules.definition import ScheduleDraft, ScheduleSettings
from relevo.schedules.listing import rule_in_words
from relevo.schedules.previews import PreviewRequest, preview_timing
from relevo.schedules.timing import Calendar, Daily, timezone_names

RUNS_PREVIEWED = 8
_LABELS = {
    "timing.at": "the date",
    "timing.start": "the first day",
    "timing.end": "the last day",
    "start": "first day",
    "end": "last day",
}


@get("/new-schedule")
async def new_schedule(visit: SignedIn) -> Response[str]:
    require_somewhere(visit.caller, "schedules.create")
    return await _form(visit, ScheduleDraft(name="", queue=visit.request.query_params.get("queue", "")))


@get("/schedules/{name:str}/edit")
async def schedule_form(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    about = await about_schedule(visit, name, "schedules.edit")
    return await _form(visit, about["schedule"])


async def _form(visit: Visit, draft: ScheduleDraft) -> Response[str]:
    timing = draft.timing or Daily(times=["09:00"], timezone=visit.timezone.key)
    calendar = timing.calendar if isinstance(timing.calendar, Calendar) else Calendar()
    return visit.page(
        "schedules/editor.html",
        draft=draft,
        data=bytes(draft.data).decode(),
        timing=timing_fields(timing),
        calendar=calendar,
        places=await places_for(calendar),
        calendars=[each.name for each in await all_pages(visit, list_calendars)],
        folders=await folders_allowing(visit, "schedules.create", "items.create"),
        queues=[each.name for each in await all_pages(visit, list_queues)],
        others=await visible_schedules(visit.engine, visit.caller, "schedules.view"),
        timezones=timezone_names(),
    )


@post("/new-schedule")
async def create_schedule(visit: SignedIn) -> Response[str]:
    draft = convert(schedule_document(await visit.form()), ScheduleDraft)
    created = await manage.create_schedule(visit.engine, visit.caller, draft)
    return done("The schedule is created.", f"/schedules/{segment(created.name)}")


@post("/schedules/{name:str}/edit")
async def save_schedule(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await open_schedule(visit.engine, visit.caller, name, "schedules.edit")
    form = await visit.form()
    draft = convert(schedule_document(form), ScheduleDraft)
    saved = await manage.edit_schedule(
        visit.engine, visit.caller, name, lambda current: replace(draft, paused=current.paused)
    )
    back = str(form.get("back", ""))
    from_planner = re.fullmatch(r"/planner\?[\w=&-]*", back, re.ASCII)
    return done("Saved.", back if from_planner else f"/schedules/{segment(saved.name)}")


@post("/new-schedule/preview")
async def preview_schedule(visit: SignedIn) -> Response[str]:
    """A half-typed rule is no failure, so its refusal is shown in the preview's place."""
    require_somewhere(visit.caller, "schedules.view")
    shown: dict[str, Any] = {"rule": None, "runs": [], "zone": None, "refusal": None}
    try:
        document = schedule_document(await visit.form())
        start = {name: document[name] for name in ("timing", "after", "backlog") if name in document}
        settings = convert(start, ScheduleSettings)
        if settings.timing:
            request = PreviewRequest(settings.timing, count=RUNS_PREVIEWED)
            preview = await preview_timing(visit.engine, visit.caller, request)
            shown |= {"rule": preview.description, "runs": preview.runs, "zone": ZoneInfo(settings.timing.timezone)}
        elif settings.after or settings.backlog:
            shown["rule"] = rule_in_words(settings)
    except Invalid as problem:
        shown["refusal"] = _in_plain_words(problem.detail)
    return visit.page("schedules/preview.html", **shown)


def _in_plain_words(refusal: str) -> str:
    def named(path: re.Match[str]) -> str:
        return _LABELS.get(path[1]) or re.sub(r"^timing\.|\[\d+\]|_seconds$", "", path[1]).replace("_", " ").replace(
            ".", " "
        )

    text = re.sub(r"`([^`]*)`", named, refusal.partition(" - at `$")[0])
    return text[:1].upper() + text[1:]


ROUTES = [new_schedule, schedule_form, create_schedule, save_schedule, preview_schedule]
