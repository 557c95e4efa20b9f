"""The history of runs, and cancelling or stopping one."""

from datetime import date, datetime, time, tzinfo

from litestar import Response, get, post
from litestar.params import FromPath
from msgspec import Struct

from relevo.base.documents import convert
from relevo.base.durations import parse_duration
from relevo.base.errors import invalid_field
from relevo.base.filters import quoted
from relevo.console.door import SignedIn, Visit, done
from relevo.console.schedule_choices import about_schedule
from relevo.items.changing.actions import StopRequest
from relevo.schedules import controls, history
from relevo.schedules.controls import Reasoned
from relevo.schedules.slots import SLOT_STATES, SlotState, Trigger


class RunFilters(Struct):
    schedule: str = ""
    state: SlotState | None = None
    trigger: Trigger | None = None
    by: str = ""
    since: date | None = None
    until: date | None = None
    took: str = ""

    def as_filter(self, timezone: tzinfo) -> str:
        def at(day: date | None, clock: time) -> str | None:
            return datetime.combine(day, clock, timezone).isoformat() if day else None

        conditions = {
            "contains(schedule, {})": self.schedule,
            "state eq {}": self.state,
            "trigger eq {}": self.trigger,
            "by eq {}": self.by,
            "scheduled_for ge {}": at(self.since, time.min),
            "scheduled_for le {}": at(self.until, time.max),
        }
        clauses = [shape.format(quoted(value)) for shape, value in conditions.items() if value]
        try:
            return " and ".join(
                [*clauses, f"duration_seconds gt {parse_duration(self.took)}"] if self.took else clauses
            )
        except ValueError:
            raise invalid_field("took", "needs a unit, as in 90 s, 10 min or 2 h.") from None


async def _runs(visit: Visit, name: str | None) -> Response[str]:
    given = {field: text.strip() for field, text in visit.request.query_params.items() if text.strip()}
    wanted = convert(given, RunFilters).as_filter(visit.timezone)
    page = await history.list_runs(visit.engine, visit.caller, visit.paging(wanted), name)
    about = await about_schedule(visit, name) if name else {"schedule": None, "held": ()}
    return visit.page("schedules/runs.html", page=page, states=SLOT_STATES, filtered=bool(wanted), **about)


@get("/runs")
async def runs_page(visit: SignedIn) -> Response[str]:
    return await _runs(visit, None)


@get("/schedules/{name:str}/runs")
async def schedule_runs_page(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    return await _runs(visit, name)


@get("/runs/{run_id:int}")
async def run_dialog(visit: SignedIn, run_id: FromPath[int]) -> Response[str]:
    run = await history.get_run(visit.engine, visit.caller, run_id)
    about = {"held": ()} if run.schedule_deleted else await about_schedule(visit, run.schedule)
    return visit.page("schedules/run.html", run=run, **about)


@post("/runs/{run_id:int}/cancel")
async def cancel_run(visit: SignedIn, run_id: FromPath[int]) -> Response[str]:
    await controls.cancel_run(visit.engine, visit.caller, run_id, convert(await visit.form(), Reasoned))
    return done("The run is cancelled.")


@post("/runs/{run_id:int}/stop")
async def stop_run(visit: SignedIn, run_id: FromPath[int]) -> Response[str]:
    await controls.stop_run(visit.engine, visit.caller, run_id, convert(await visit.form(), StopRequest))
    return done("Its robot has been asked to stop.")


ROUTES = [runs_page, schedule_runs_page, run_dialog, cancel_run, stop_run]
