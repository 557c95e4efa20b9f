"""Puts a plan together."""

from bisect import bisect_left

from relevo.access.callers import Caller
from relevo.base.store import Store
from relevo.planner.collisions import find_collisions
from relevo.planner.effort import Effort, fair_share, some_names
from relevo.planner.history import History
from relevo.planner.hot_spots import find_hot_spots
from relevo.planner.lanes import Lane, expand, read_lanes
from relevo.planner.load import Occupancy
from relevo.planner.model import Hold, HotSpot, Plan, PlannedSchedule, PlanQuery
from relevo.planner.period import Period, read_period
from relevo.schedules.timing import describe
from relevo.schedules.timing.zones import datetime_of, instant_of

RUNS_LISTED = 200_000
MOST_RUNS_LISTED_EACH = 20_000
MOST_STEPS_LISTED = 100


async def make_plan(
    store: Store,
    caller: Caller,
    query: PlanQuery,
    *,
    with_hot_spots: bool = True,
    with_runs: bool = True,
    histories: dict[int, History] | None = None,
) -> Plan:
    period, effort = await _period(store, caller, query), Effort()
    lanes, unplanned = await read_lanes(store, caller, period, effort, histories)
    await expand(lanes, period, effort)
    occupancy = Occupancy(period, effort)
    for lane in lanes:
        await occupancy.add(lane)
    collisions, partly_checked = await find_collisions(lanes, period, effort)
    unchecked = {lane.name for lane in lanes if not lane.is_checked} | {entry.name for _, entry in unplanned}
    return Plan(
        from_=datetime_of(period.start),
        to=datetime_of(period.end),
        timezone=query.timezone,
        history_days=query.history_days,
        margin_seconds=query.margin_seconds,
        schedules=await _shown(lanes, period, effort, with_runs),
        load=await occupancy.load(),
        gaps=await occupancy.gaps(query.min_gap_seconds),
        collisions=collisions,
        self_overlaps=occupancy.self_overlaps,
        unchecked=sorted(unchecked | partly_checked),
        unplanned=[entry for _, entry in unplanned],
        hot_spots=await find_hot_spots(store, caller, period, effort) if with_hot_spots else [],
        truncated=effort.truncated,
    )


async def hot_spots_alone(store: Store, caller: Caller, query: PlanQuery) -> tuple[list[HotSpot], list[str]]:
    """With a sentence for each limit that cut them short."""
    effort = Effort()
    return await find_hot_spots(store, caller, await _period(store, caller, query), effort), effort.truncated


async def _period(store: Store, caller: Caller, query: PlanQuery) -> Period:
    caller.require("schedules.view", caller.permissions, "any folder")
    now = instant_of(await store.db.fetchval("SELECT now()"))
    return read_period(query, now, now)


async def _shown(lanes: list[Lane], period: Period, effort: Effort, with_runs: bool) -> list[PlannedSchedule]:
    shown = []
    for lane in lanes:
        await effort.give_way()
        shown.append(_without_runs(lane, period))
    if not with_runs:
        return shown
    most = min(fair_share([entry.run_count for entry in shown], RUNS_LISTED), MOST_RUNS_LISTED_EACH)
    for lane, entry in zip(lanes, shown, strict=True):
        first = len(lane.starts) - entry.run_count
        async for starts in effort.chunks(lane.starts[first : first + most]):
            entry.runs += map(datetime_of, starts)
    if cut := [entry.name for entry in shown if entry.run_count > most]:
        effort.truncated.append(f"Only the first {most:,} runs of {some_names(cut)} are listed; the rest are counted.")
    if cut := [lane.name for lane in lanes if len(lane.steps) > MOST_STEPS_LISTED]:
        effort.truncated.append(f"Only the first {MOST_STEPS_LISTED} steps of {some_names(cut)} are listed.")
    return shown


def _without_runs(lane: Lane, period: Period) -> PlannedSchedule:
    schedule, history = lane.schedule, lane.history
    earlier = bisect_left(lane.starts, period.start)
    reaches_in = earlier and lane.starts[earlier - 1] + (lane.duration or 0) > period.start
    return PlannedSchedule(
        name=schedule.name,
        folder=schedule.folder,
        queue=schedule.queue,
        rule=describe(schedule.settings.timing) if schedule.settings.timing else "",
        runs=[],
        run_count=len(lane.starts) - earlier,
        running_at_start=datetime_of(lane.starts[earlier - 1]) if reaches_in else None,
        planned_until=None if lane.cut_at is None else datetime_of(lane.cut_at),
        past_runs=history.runs,
        average_seconds=lane.duration if history.runs else None,
        duration_seconds=lane.duration,
        duration_source="history" if history.runs else "unknown" if lane.duration is None else "estimate",
        sampled_runs=history.tally.runs,
        steps=lane.steps[:MOST_STEPS_LISTED],
        holds=[Hold(*service, *span) for service, spans in lane.holds.items() for span in spans],
    )
