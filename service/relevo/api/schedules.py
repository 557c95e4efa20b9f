"""Routes for schedules, their controls and their history."""

from litestar import delete, get, patch, post
from litestar.params import FromPath, FromQuery, JSONBody
from msgspec import Raw

from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.items.changing.actions import StopRequest
from relevo.monitoring.run_details import RunDetails, get_run_details
from relevo.schedules import controls, events, history, listing, manage, previews
from relevo.schedules.controls import Move, Pause, Reasoned, RunNow
from relevo.schedules.definition import Schedule, ScheduleDraft
from relevo.schedules.events import ScheduleEvent
from relevo.schedules.history import Run
from relevo.schedules.previews import NextRuns, Preview, PreviewRequest


@post("/schedules")
async def create_schedule(call: ApiCall, data: JSONBody[ScheduleDraft]) -> Schedule:
    """Create a schedule. It needs `name`, `queue` and one of `timing`, `after` and `backlog`."""
    return await manage.create_schedule(call.engine, call.caller, data)


@get("/schedules")
async def list_schedules(call: ApiCall, page: Paging) -> Page[Schedule]:
    """The schedules in the caller's folders, by name."""
    return await listing.list_schedules(call.engine, call.caller, page)


@post("/schedules/preview", status_code=200)
async def preview_timing(call: ApiCall, data: JSONBody[PreviewRequest]) -> Preview:
    """A timing in words and its next runs, or the refusal that saving it at `after` would get."""
    return await previews.preview_timing(call.engine, call.caller, data)


@get("/next-runs")
async def next_runs(
    call: ApiCall, page: Paging, count: FromQuery[int] = 5, schedule: FromQuery[list[str] | None] = None
) -> Page[NextRuns]:
    """The next timed runs of every schedule, or of those that `schedule` names; it may be repeated."""
    return await previews.next_runs(call.engine, call.caller, page, count, schedule)


@get("/schedules/{name:str}")
async def get_schedule(call: ApiCall, name: FromPath[str]) -> Schedule:
    return await listing.get_schedule(call.engine, call.caller, name)


@patch("/schedules/{name:str}")
async def edit_schedule(call: ApiCall, name: FromPath[str], data: JSONBody[dict[str, Raw]]) -> Schedule:
    """Edit or rename a schedule, with a JSON Merge Patch."""
    return await manage.patch_schedule(call.engine, call.caller, name, call.body)


@delete("/schedules/{name:str}")
async def delete_schedule(call: ApiCall, name: FromPath[str]) -> None:
    """Delete a schedule and cancel its waiting runs. Its history stays."""
    await manage.delete_schedule(call.engine, call.caller, name)


@post("/schedules/{name:str}/pause", status_code=200)
async def pause_schedule(call: ApiCall, name: FromPath[str], data: JSONBody[Pause | None] = None) -> Schedule:
    """Pause until `until`, or until resumed."""
    return await controls.pause_schedule(call.engine, call.caller, name, data or Pause())


@post("/schedules/{name:str}/resume", status_code=200)
async def resume_schedule(call: ApiCall, name: FromPath[str], data: JSONBody[Reasoned | None] = None) -> Schedule:
    """Go on from now, with no catch-up."""
    return await controls.resume_schedule(call.engine, call.caller, name, data or Reasoned())


@post("/schedules/{name:str}/move", status_code=200)
async def move_next_run(call: ApiCall, name: FromPath[str], data: JSONBody[Move]) -> Schedule:
    """Move the next run, and only that one."""
    return await controls.move_next_run(call.engine, call.caller, name, data)


@post("/schedules/{name:str}/run")
async def run_now(call: ApiCall, name: FromPath[str], data: JSONBody[RunNow | None] = None) -> Run:
    """Start an extra run. It is critical unless `priority` says otherwise."""
    return await controls.run_now(call.engine, call.caller, name, data or RunNow())


@get("/schedules/{name:str}/events")
async def list_schedule_events(call: ApiCall, name: FromPath[str], page: Paging) -> Page[ScheduleEvent]:
    """What people did to the schedule, and why. Newest first."""
    return await events.list_events(call.engine, call.caller, name, page)


@get("/runs")
async def list_runs(call: ApiCall, page: Paging, schedule: FromQuery[str | None] = None) -> Page[Run]:
    """Every slot, whether or not it ran. Newest first."""
    return await history.list_runs(call.engine, call.caller, page, schedule)


@get("/runs/{id:int}")
async def get_run(call: ApiCall, id: FromPath[int]) -> RunDetails:
    """A slot with each attempt's input, output, error, logs and steps."""
    return await get_run_details(call.engine, call.caller, id)


@post("/runs/{id:int}/cancel", status_code=200)
async def cancel_run(call: ApiCall, id: FromPath[int], data: JSONBody[Reasoned | None] = None) -> Run:
    """Cancel a run that is waiting."""
    return await controls.cancel_run(call.engine, call.caller, id, data or Reasoned())


@post("/runs/{id:int}/stop", status_code=200)
async def stop_run(call: ApiCall, id: FromPath[int], data: JSONBody[StopRequest | None] = None) -> Run:
    """Ask a run's robot to stop. After `grace_seconds` the run ends without its word."""
    return await controls.stop_run(call.engine, call.caller, id, data or StopRequest())


ROUTES = [
    create_schedule,
    list_schedules,
    preview_timing,
    next_runs,
    get_schedule,
    edit_schedule,
    delete_schedule,
    pause_schedule,
    resume_schedule,
    move_next_run,
    run_now,
    list_schedule_events,
    list_runs,
    get_run,
    cancel_run,
    stop_run,
]
