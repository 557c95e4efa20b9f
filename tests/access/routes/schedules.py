from datetime import UTC, datetime, timedelta

from tests.access.table import FOLDER, Route, thing


def timing():
    """Half a day off, so that nothing fires during the test."""
    return {"kind": "daily", "times": [f"{datetime.now(UTC) + timedelta(hours=12):%H:00}"], "timezone": "UTC"}


SCHEDULE = {"name": "{new_name}", "folder": FOLDER, "queue": "{queue}", "timing": timing()}


@thing
async def schedule(world):
    return (await world.admin.ok("POST", "/schedules", await world.fill(SCHEDULE) | {"name": world.new_name()}))["name"]


@thing
async def in_an_hour(world):
    return (datetime.now(UTC) + timedelta(hours=1)).isoformat()


@thing
async def waiting_run(world):
    return (await world.admin.ok("POST", f"/schedules/{await world.get('schedule')}/run"))["id"]


@thing
async def running_run(world):
    run = await world.get("waiting_run")
    await world.admin.claim(await world.get("queue"))
    return run


@thing
async def schedule_with_run(world):
    await world.get("waiting_run")
    return await world.get("schedule")


@thing
async def calendar(world):
    return (await world.admin.ok("POST", "/calendars", {"name": world.new_name()}))["name"]


@thing
async def year(world):
    return 2027


ROUTES = [
    Route("POST /schedules", "schedules.create", SCHEDULE),
    Route("GET /schedules", "schedules.view", lists="{schedule}"),
    Route("GET /next-runs", "schedules.view", lists="{schedule}"),
    Route("POST /schedules/preview", "schedules.view", {"timing": timing()}, in_any_folder=True),
    Route("GET /schedules/{schedule}", "schedules.view"),
    Route("PATCH /schedules/{schedule}", "schedules.edit", {"description": "x"}),
    Route("DELETE /schedules/{schedule}", "schedules.delete"),
    Route("POST /schedules/{schedule}/pause", "schedules.edit"),
    Route("POST /schedules/{schedule}/resume", "schedules.edit"),
    Route("POST /schedules/{schedule}/move", "schedules.edit", {"to": "{in_an_hour}"}),
    Route("POST /schedules/{schedule}/run", "schedules.edit"),
    Route("GET /schedules/{schedule}/events", "schedules.view"),
    Route("GET /runs", "schedules.view", lists="{schedule_with_run}"),
    Route("GET /runs/{waiting_run}", "schedules.view"),
    Route("POST /runs/{waiting_run}/cancel", "schedules.edit"),
    Route("POST /runs/{running_run}/stop", "schedules.edit"),
    Route("POST /calendars", "schedules.create", {"name": "{new_name}"}, in_any_folder=True),
    Route("GET /calendars", "schedules.view", lists="{calendar}", in_any_folder=True),
    Route("GET /calendars/{calendar}", "schedules.view", in_any_folder=True),
    Route("GET /calendars/{calendar}/years/{year}", "schedules.view", in_any_folder=True),
    Route("PATCH /calendars/{calendar}", "schedules.edit", {"name": "{new_name}"}, in_any_folder=True),
    Route("DELETE /calendars/{calendar}", "schedules.delete", in_any_folder=True),
]
