"""The nearest time at which a schedule collides with nothing."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from heapq import merge
from math import ceil
from operator import itemgetter

from relevo.access.callers import Caller
from relevo.base.errors import Conflict
from relevo.base.store import Store
from relevo.base.wording import plural
from relevo.planner.effort import Effort
from relevo.planner.lanes import Lane, Service, Spans, expand, join_spans, read_lanes
from relevo.planner.model import PlanQuery, Suggestion
from relevo.planner.period import Period, read_period
from relevo.schedules.catalog import open_schedule
from relevo.schedules.listing import runs_to_come
from relevo.schedules.timing import Once
from relevo.schedules.timing.zones import DAY, datetime_of, instant_of

FURTHEST = 12 * 3600
STEP = 60
MOST_USES = 500_000  # Of other schedules that are gathered, and again of this one's that are tried.
_TOO_BUSY = "There are too many runs to search; ask for a shorter period."


async def suggest_time(store: Store, caller: Caller, name: str, query: PlanQuery) -> Suggestion:
    """Tries moving all its runs together, minute by minute. With no dates it plans the week of its next run."""
    schedule = await open_schedule(store, caller, name, "schedules.view")
    now = instant_of(await store.db.fetchval("SELECT now()"))
    upcoming = min(runs_to_come(schedule, 1), default=None) if query.to is None else None
    period, effort = read_period(query, now, instant_of(upcoming) if upcoming else now), Effort()
    lanes, unplanned = await read_lanes(store, caller, period, effort)
    own = next((lane for lane in lanes if lane.schedule.id == schedule.id), None)
    if own is None:
        raise Conflict(
            "not_planned", f"Schedule `{schedule.name}` is paused or has no timing, so it has no time to move."
        )
    answer = partial(Suggestion, schedule=own.name, from_=datetime_of(period.start), to=datetime_of(period.end))
    if own.duration is None:
        return answer(state="unchecked", detail="It has no past runs; set its `estimate_seconds`.")
    await expand([own], period, effort)
    runs = own.starts[bisect_right(own.starts, max(period.start - 1, now if period.end > now else 0)) :]
    if not runs:
        return answer(state="unchecked", detail="It has no run to come in this period; ask for another.")

    rivals = [lane for lane in lanes if lane is not own and (lane.duration is None or lane.holds.keys() & own.holds)]
    reach = FURTHEST + ceil(min(own.duration, 31 * DAY)) + period.margin
    await expand(rivals, replace(period, start=runs[0] - FURTHEST, end=runs[-1] + reach), effort)
    unknown = [lane.schedule for lane in rivals if not lane.is_checked] + [other for other, _ in unplanned]
    unchecked = [o.name for o in unknown if any((use.name, use.account) in own.holds for use in o.settings.services)]
    answer = partial(answer, run_at=datetime_of(runs[0]), unchecked=sorted(unchecked))
    uses = sum(len(lane.starts) * len(lane.holds.get(service, ())) for lane in rivals for service in own.holds)
    if uses > MOST_USES or any(lane.cut_at is not None for lane in (own, *rivals)):
        return answer(state="unchecked", detail=_TOO_BUSY)

    taken = {service: await _taken(service, rivals, period.margin, effort) for service in own.holds}
    fits, cost = _fit_test(own, taken, period), max(sum(map(len, own.holds.values())), 1)
    tried, misfit = 0, runs[0]
    for shift in _shifts():
        await effort.give_way()
        if not fits(misfit, shift):  # The run that spoilt the last try most likely spoils this one.
            continue
        async for starts in effort.chunks(runs, max(500 // cost, 1)):
            if (tried := tried + len(starts) * cost) > MOST_USES:
                return answer(state="unchecked", detail=_TOO_BUSY)
            if (found := next((start for start in starts if not fits(start, shift)), None)) is not None:
                misfit = found
                break
        else:
            answer = partial(answer, shift_seconds=shift, suggested_at=datetime_of(runs[0] + shift))
            if not shift:
                return answer(state="clear", detail="It collides with nothing that could be checked.")
            minutes, way = abs(shift) // 60, "later" if shift > 0 else "earlier"
            return answer(state="move", detail=f"Start it {plural(minutes, 'minute')} {way}.")
    return answer(state="no_free_time", detail="No time within 12 hours is both open and free of collisions.")


def _shifts() -> Iterator[int]:
    """Later wins a tie, as what a job needs may not be ready earlier."""
    yield 0
    for distance in range(STEP, FURTHEST + 1, STEP):
        yield from (distance, -distance)


async def _taken(service: Service, rivals: list[Lane], margin: int, effort: Effort) -> Spans:
    def uses(lane: Lane, low: float, high: float) -> Iterator[tuple[float, float]]:
        return ((start + low, start + high + margin) for start in lane.starts)

    taken: Spans = []
    in_order = merge(*(uses(lane, *span) for lane in rivals for span in lane.holds.get(service, ())))
    async for spans in effort.chunks(in_order, 500):
        join_spans(taken, spans)
    return taken


def _fit_test(own: Lane, taken: dict[Service, Spans], period: Period) -> Callable[[int, int], bool]:
    """Whether a run, moved by a shift, may start then and meets no other."""
    timing, windows, wall = own.schedule.settings.timing, own.timetable.windows, own.timetable.zone.wall
    keeps_date = timing is not None and timing.calendar is not None
    holds = [(taken[service], *span) for service, spans in own.holds.items() for span in spans]

    def fits(start: int, shift: int) -> bool:
        moved = start + shift
        for others, low, high in holds:
            index = bisect_right(others, moved + low, key=itemgetter(1))
            if index < len(others) and others[index][0] < moved + high + period.margin:
                return False
        return not shift or not (
            (windows and not windows.stretch(moved)[0])
            or (keeps_date and wall(moved) // DAY != wall(start) // DAY)
            or (isinstance(timing, Once) and moved <= period.now)
        )

    return fits
