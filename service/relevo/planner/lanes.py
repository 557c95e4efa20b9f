"""A lane is one schedule in a plan: what each run lasts and holds, and when the runs start."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from math import ceil

from relevo.access.callers import Caller
from relevo.base.errors import Invalid
from relevo.base.fields import name_key
from relevo.base.store import Store
from relevo.planner.effort import Effort, some_names
from relevo.planner.history import History, read_histories
from relevo.planner.model import PlannedStep, Unplanned
from relevo.planner.period import Period
from relevo.schedules.catalog import OpenSchedule, read_schedules
from relevo.schedules.timing.timetable import Timetable
from relevo.schedules.timing.zones import instant_of

RUNS_PLANNED = 1_000_000
MOST_HOLDS_OF_A_SERVICE = 8

Service = tuple[str, str | None]  # Its name and account.
Spans = list[tuple[float, float]]


@dataclass(slots=True, eq=False)
class Lane:
    schedule: OpenSchedule
    timetable: Timetable
    history: History
    duration: float | None
    steps: list[PlannedStep]
    holds: dict[Service, Spans]  # In seconds from a run's start, in order.
    starts: "array[int]" = field(default_factory=lambda: array("q"))
    cut_at: int | None = None  # Runs from here on are missing.

    @property
    def name(self) -> str:
        return self.schedule.name

    @property
    def is_checked(self) -> bool:
        is_known = self.duration is not None and not self.history.steps_unread
        return self.cut_at is None and (is_known or not self.starts)


async def read_lanes(
    store: Store, caller: Caller, period: Period, effort: Effort, histories: dict[int, History] | None = None
) -> tuple[list[Lane], list[tuple[OpenSchedule, Unplanned]]]:
    """The caller's schedules that are not paused for good, by name and with no runs yet; and those with no times.

    Plans that share `histories` read them only once.
    """
    schedules: list[OpenSchedule] = []
    while page := await read_schedules(
        store.db,
        "s.folder_id = ANY($1) AND (NOT s.paused OR s.paused_until IS NOT NULL) "
        "AND s.name_key > $2 ORDER BY s.name_key LIMIT 100",
        caller.folders_with("schedules.view"),
        name_key(schedules[-1].name) if schedules else "",
    ):
        schedules += page
    histories = {} if histories is None else histories
    unread = [schedule for schedule in schedules if schedule.id not in histories]
    histories |= await read_histories(store, caller, unread, period, effort)
    lanes, unplanned = [], []
    for schedule in schedules:
        await effort.give_way()
        settings = schedule.settings
        if settings.timing is None:
            start = f"after `{settings.after.schedule}` succeeds" if settings.after else "on a queue's backlog"
            unplanned.append((schedule, Unplanned(schedule.name, f"It starts {start}, at no set time.")))
            continue
        try:
            lanes.append(_lane(schedule, Timetable(settings.timing, schedule.calendars), histories[schedule.id]))
        except Invalid as problem:  # New time-zone or holiday data can drop a name that was once valid.
            unplanned.append((schedule, Unplanned(schedule.name, problem.detail)))
    return lanes, unplanned


def _lane(schedule: OpenSchedule, timetable: Timetable, history: History) -> Lane:
    duration: float | None = schedule.settings.estimate_seconds
    if history.average_seconds is not None:
        duration = round(history.average_seconds + history.tally.overrun(), 3)
    if duration is None:
        return Lane(schedule, timetable, history, None, [], {})
    steps = history.tally.steps(duration)
    declared = [(use.name, use.account) for use in schedule.settings.services]
    holds: dict[Service, Spans] = {service: [] for service in declared}
    uses: list[tuple[Service, Spans]] = [(service, []) for service in history.tally.unplaced]
    uses += [((each.service, each.account), [(each.start_seconds, each.end_seconds)]) for each in steps if each.service]
    for (name, account), spans in uses:
        # A step that names no account uses those that the schedule declares for its service.
        inherited = [service for service in declared if service[0] == name and account is None]
        for service in inherited or [(name, account)]:
            holds.setdefault(service, []).extend(spans)
    tidy = {service: _few(spans) or [(0.0, duration)] for service, spans in holds.items()}
    return Lane(schedule, timetable, history, duration, steps, tidy)


def _few(spans: Spans) -> Spans:
    joined: Spans = []
    join_spans(joined, spans)
    return joined if len(joined) <= MOST_HOLDS_OF_A_SERVICE else [(joined[0][0], joined[-1][1])]


def join_spans(joined: Spans, spans: Iterable[tuple[float, float]]) -> None:
    """Appends spans that come in order of their starts, making one of those that touch."""
    for start, end in spans:
        if not joined or start > joined[-1][1]:
            joined.append((start, end))
        elif end > joined[-1][1]:
            joined[-1] = joined[-1][0], end


async def expand(lanes: list[Lane], period: Period, effort: Effort) -> None:
    """Fills in the runs. Lanes take turns, so a shortfall falls only on those that fire most often."""
    unfinished = {lane: _starts(lane, period) for lane in lanes}
    left, turn = RUNS_PLANNED, 64
    while unfinished and (turn := min(turn * 2, left // len(unfinished))):
        for lane, starts in list(unfinished.items()):
            before = len(lane.starts)
            async for chunk in effort.chunks(islice(starts, turn)):
                lane.starts.extend(chunk)
            left -= len(lane.starts) - before
            if len(lane.starts) - before < turn:
                del unfinished[lane]
    for lane, starts in unfinished.items():
        await effort.give_way()
        lane.cut_at = next(starts, None)
    if cut := [lane.name for lane in lanes if lane.cut_at is not None]:
        effort.truncated.append(
            f"A plan holds {RUNS_PLANNED:,} runs, so the later runs of {some_names(cut)} are missing from the load and "
            "the collisions, and no gap is given from then on. Ask for a shorter period."
        )


def _starts(lane: Lane, period: Period) -> Iterator[int]:
    """From the first run that still reaches into the period."""
    schedule, runs, last = lane.schedule, lane.timetable.runs, period.end - 1
    after = period.start - max(ceil(lane.duration or 0) + period.margin, 1)
    if schedule.paused_until:
        after = max(after, instant_of(schedule.paused_until) - 1)
    if schedule.next_at is None:
        return runs(after, last)
    # Slots between now and the next run have given way to a move, or have been run early.
    next_at, its_slot = instant_of(schedule.next_at), instant_of(schedule.moved_from or schedule.next_at)
    return chain(
        runs(after, min(period.now, next_at - 1, its_slot - 1, last)),
        [next_at] if after < next_at <= last else [],
        runs(max(after, next_at, its_slot), last),
    )
