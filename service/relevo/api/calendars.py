"""Routes for the calendars that schedules share."""

from litestar import delete, get, patch, post
from litestar.params import FromPath, JSONBody
from msgspec import Raw

from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.schedules import calendars
from relevo.schedules.calendars import NamedCalendar
from relevo.schedules.timing import CalendarYear


@post("/calendars")
async def create_calendar(call: ApiCall, data: JSONBody[NamedCalendar]) -> NamedCalendar:
    """Create a calendar, which timings can then name."""
    return await calendars.create_calendar(call.engine, call.caller, data)


@get("/calendars")
async def list_calendars(call: ApiCall, page: Paging) -> Page[NamedCalendar]:
    return await calendars.list_calendars(call.engine, call.caller, page)


@get("/calendars/{name:str}")
async def get_calendar(call: ApiCall, name: FromPath[str]) -> NamedCalendar:
    return await calendars.get_calendar(call.engine, call.caller, name)


@get("/calendars/{name:str}/years/{year:int}")
async def get_calendar_year(call: ApiCall, name: FromPath[str], year: FromPath[int]) -> CalendarYear:
    """Each date of the year that is not an ordinary working day, and why."""
    return await calendars.get_calendar_year(call.engine, call.caller, name, year)


@patch("/calendars/{name:str}")
async def edit_calendar(call: ApiCall, name: FromPath[str], data: JSONBody[dict[str, Raw]]) -> NamedCalendar:
    """Edit or rename a calendar, with a JSON Merge Patch. Its schedules follow at once."""
    return await calendars.patch_calendar(call.engine, call.caller, name, call.body)


@delete("/calendars/{name:str}")
async def delete_calendar(call: ApiCall, name: FromPath[str]) -> None:
    """Delete a calendar that no schedule uses."""
    await calendars.delete_calendar(call.engine, call.caller, name)


ROUTES = [create_calendar, list_calendars, get_calendar, get_calendar_year, edit_calendar, delete_calendar]
