from tests.access.table import ANYONE, FOLDER, Page, thing

TIMING = {"timing.kind": "once", "timing.in_seconds:duration": "12 h", "timing.timezone": "UTC"}
SCHEDULE = {"name": "{new_name}", "folder": FOLDER, "queue": "{queue}", **TIMING}


@thing
async def schedule_control(world):
    return "pause"


ROUTES = [
    Page("GET /schedules", "schedules.view", lists="{schedule}"),
    Page("GET /schedule-dashboard", "schedules.view", lists="{schedule}"),
    Page("GET /new-schedule", "schedules.create", in_any_folder=True),
    Page("POST /new-schedule", "schedules.create", form=SCHEDULE),
    Page("POST /new-schedule/preview", "schedules.view", form=TIMING, in_any_folder=True),
    Page("GET /schedules/{schedule}", "schedules.view"),
    Page("GET /schedules/{schedule}/events", "schedules.view"),
    Page("GET /schedules/{schedule}/edit", "schedules.edit"),
    Page("POST /schedules/{schedule}/edit", "schedules.edit", form=SCHEDULE),
    Page("POST /schedules/{schedule}/delete", "schedules.delete"),
    Page("GET /schedules/{schedule}/control/{schedule_control}", "schedules.edit"),
    Page("POST /schedules/{schedule}/run", "schedules.edit"),
    Page("POST /schedules/{schedule}/pause", "schedules.edit"),
    Page("POST /schedules/{schedule}/resume", "schedules.edit"),
    Page("POST /schedules/{schedule}/move", "schedules.edit", form={"to:time": "{in_an_hour}"}),
    Page("GET /runs", "schedules.view", lists="{schedule_with_run}"),
    Page("GET /schedules/{schedule}/runs", "schedules.view"),
    Page("GET /runs/{waiting_run}", "schedules.view"),
    Page("POST /runs/{waiting_run}/cancel", "schedules.edit"),
    Page("POST /runs/{running_run}/stop", "schedules.edit"),
    Page("GET /incidents", "schedules.view", lists="{troubled_schedule}"),
    Page("GET /schedules/{schedule}/incidents", "schedules.view"),
    Page("POST /incidents/{incident}/resolve", "monitoring.edit", seen_with="schedules.view"),
    Page("GET /schedules/{schedule}/comments", "schedules.view"),
    Page("POST /schedules/{schedule}/comments", "monitoring.create", form={"text": "a"}),
    Page("POST /schedules/{schedule}/comments/{schedule_comment}/delete", "monitoring.delete"),
    Page("GET /calendars", "schedules.view", lists="{calendar}", in_any_folder=True),
    Page("GET /calendars/{calendar}", "schedules.view", in_any_folder=True),
    Page("GET /new-calendar", "schedules.create", in_any_folder=True),
    Page("GET /new-calendar/regions", ANYONE),
    Page("POST /new-calendar", "schedules.create", form={"name": "{new_name}"}, in_any_folder=True),
    Page("GET /calendars/{calendar}/edit", "schedules.edit", in_any_folder=True),
    Page("POST /calendars/{calendar}/edit", "schedules.edit", form={"name": "{new_name}"}, in_any_folder=True),
    Page("POST /calendars/{calendar}/delete", "schedules.delete", in_any_folder=True),
    Page("GET /planner", "schedules.view", in_any_folder=True),
    Page("GET /planner/hot-spots", "schedules.view", in_any_folder=True),
    Page("GET /planner/export", "schedules.view", in_any_folder=True),
    Page("GET /planner/schedules/{schedule}", "schedules.view"),
    Page("GET /planner/schedules/{schedule}/reschedule", "schedules.edit"),
    Page("POST /planner/schedules/{schedule}/reschedule", "schedules.edit", form={"times:list": "3:07"}),
]
