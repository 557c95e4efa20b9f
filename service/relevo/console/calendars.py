"""The calendars that schedules share, with each year's dates."""

from calendar import monthcalendar
from datetime import date, datetime

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery

from relevo.base.documents import convert
from relevo.base.filters import quoted
from relevo.console.door import SignedIn, Visit, done
from relevo.console.rendering import segment
from relevo.console.schedule_choices import places_for
from relevo.console.schedule_values import calendar_document
from relevo.schedules import calendars
from relevo.schedules.calendars import NamedCalendar, require_somewhere
from relevo.schedules.listing import list_schedules
from relevo.schedules.timing import Calendar


@get("/calendars")
async def calendars_page(visit: SignedIn) -> Response[str]:
    page = await calendars.list_calendars(visit.engine, visit.caller, visit.paging())
    return visit.page("schedules/calendars.html", page=page, places=await places_for(Calendar()), schedule=None)


@get("/calendars/{name:str}")
async def calendar_page(visit: SignedIn, name: FromPath[str], year: FromQuery[int | None] = None) -> Response[str]:
    calendar = await calendars.get_calendar(visit.engine, visit.caller, name)
    dates = await calendars.get_calendar_year(
        visit.engine, visit.caller, name, year or datetime.now(visit.timezone).year
    )
    return visit.page(
        "schedules/calendar.html",
        calendar=calendar,
        dates=dates,
        special={(day.date.month, day.date.day): day for day in dates.days},
        months=[(date(dates.year, month, 1), monthcalendar(dates.year, month)) for month in range(1, 13)],
        users=await list_schedules(visit.engine, visit.caller, visit.paging(f"calendar eq {quoted(calendar.name)}")),
    )


@get("/new-calendar")
async def new_calendar(visit: SignedIn) -> Response[str]:
    require_somewhere(visit.caller, "schedules.create")
    return await _form(visit, NamedCalendar(name=""))


@get("/calendars/{name:str}/edit")
async def calendar_form(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    require_somewhere(visit.caller, "schedules.edit")
    return await _form(visit, await calendars.get_calendar(visit.engine, visit.caller, name))


async def _form(visit: Visit, calendar: NamedCalendar) -> Response[str]:
    return visit.page("schedules/calendar_editor.html", calendar=calendar, places=await places_for(calendar))


@get("/new-calendar/regions")
async def regions_field(visit: SignedIn, prefix: FromQuery[str] = "") -> Response[str]:
    """The field for the regions of the country just chosen. `prefix` is the calendar's path in its form."""
    calendar = Calendar(country=visit.request.query_params.get(f"{prefix}country"))
    return visit.page("schedules/regions.html", prefix=prefix, calendar=calendar, places=await places_for(calendar))


@post("/new-calendar")
async def create_calendar(visit: SignedIn) -> Response[str]:
    created = await calendars.create_calendar(visit.engine, visit.caller, await _posted(visit))
    return done("The calendar is created.", f"/calendars/{segment(created.name)}")


@post("/calendars/{name:str}/edit")
async def save_calendar(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    posted = await _posted(visit)
    saved = await calendars.edit_calendar(visit.engine, visit.caller, name, lambda _: posted)
    return done("Saved. Its schedules follow at once.", f"/calendars/{segment(saved.name)}")


async def _posted(visit: Visit) -> NamedCalendar:
    return convert(calendar_document(await visit.form()), NamedCalendar)


@post("/calendars/{name:str}/delete")
async def delete_calendar(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await calendars.delete_calendar(visit.engine, visit.caller, name)
    return done("The calendar is deleted.", "/calendars")


ROUTES = [
    calendars_page, calendar_page, new_calendar, calendar_form, regions_field, create_calendar, save_calendar,
    delete_calendar,
]  # fmt: skip
