"""What the schedule pages may offer to the person who is looking."""

import asyncio
from typing import Any

from relevo.access.callers import Permission
from relevo.access.folders import list_folders
from relevo.console.choices import all_pages
from relevo.console.door import Visit
from relevo.schedules.catalog import open_schedule
from relevo.schedules.listing import show_schedule
from relevo.schedules.timing import Calendar, supported_countries, supported_markets


async def folders_allowing(visit: Visit, *permissions: Permission) -> list[str]:
    folders = await all_pages(visit, list_folders)
    return [each.path for each in folders if visit.caller.permissions[each.id].issuperset(permissions)]


async def about_schedule(visit: Visit, name: str, permission: Permission = "schedules.view") -> dict[str, Any]:
    """The schedule, and in `held` what the person may do in its folder."""
    found = await open_schedule(visit.engine, visit.caller, name, permission)
    return {"schedule": await show_schedule(visit.engine, found), "held": visit.caller.permissions[found.folder_id]}


async def places_for(calendar: Calendar) -> dict[str, list[tuple[str, str]]]:
    """The options of a calendar's fields. In a thread, as the first call loads the holiday data."""
    countries, markets = await asyncio.to_thread(lambda: (supported_countries(), supported_markets()))
    regions = [region for each in countries if each.code == calendar.country for region in each.subdivisions]
    places = {"country": countries, "market": markets, "subdivision": sorted(regions, key=lambda each: each.name)}
    return {field: [(place.code, place.name) for place in options] for field, options in places.items()}
