"""Control by hand. Each control is a dialog that asks for a reason, opened from any page that shows the schedule."""

from typing import Literal

from litestar import Response, get, post
from litestar.params import FromPath

from relevo.base.documents import convert
from relevo.console.door import SignedIn, done
from relevo.console.schedule_choices import about_schedule
from relevo.schedules import controls, manage
from relevo.schedules.controls import Move, Pause, Reasoned, RunNow


@get("/schedules/{name:str}/control/{control:str}")
async def control_dialog(
    visit: SignedIn, name: FromPath[str], control: FromPath[Literal["run", "pause", "resume", "move"]]
) -> Response[str]:
    return visit.page("schedules/control.html", control=control, **await about_schedule(visit, name, "schedules.edit"))


@post("/schedules/{name:str}/run")
async def run_now(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await controls.run_now(visit.engine, visit.caller, name, convert(await visit.form(), RunNow))
    return done("The run is waiting for a robot.")


@post("/schedules/{name:str}/pause")
async def pause(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await controls.pause_schedule(visit.engine, visit.caller, name, convert(await visit.form(), Pause))
    return done("The schedule is paused.")


@post("/schedules/{name:str}/resume")
async def resume(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await controls.resume_schedule(visit.engine, visit.caller, name, convert(await visit.form(), Reasoned))
    return done("The schedule is resumed.")


@post("/schedules/{name:str}/move")
async def move(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await controls.move_next_run(visit.engine, visit.caller, name, convert(await visit.form(), Move))
    return done("The next run is moved.")


@post("/schedules/{name:str}/delete")
async def delete_schedule(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await manage.delete_schedule(visit.engine, visit.caller, name)
    return done("The schedule is deleted.", "/schedules")


ROUTES = [control_dialog, run_now, pause, resume, move, delete_schedule]
