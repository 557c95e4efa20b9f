"""What the planner is asked, and what it answers."""

import datetime as dt
from typing import Literal

from msgspec import Struct, field


class PlanQuery(Struct):
    """`from_` and `to` are dates or date-times in `timezone`, or instants. A bare date covers that whole day."""

    from_: str | None = None
    to: str | None = None
    month: str | None = None  # YYYY-MM, in place of `from_` and `to`.
    timezone: str = "UTC"
    history_days: int = 30
    margin_seconds: int = 0
    min_gap_seconds: int = 300


class Span(Struct, kw_only=True):
    from_: dt.datetime = field(name="from")
    to: dt.datetime


class PlannedStep(Struct):
    name: str
    service: str | None
    account: str | None
    count: int  # How often the sampled runs reported it.
    average_seconds: float
    share: float  # Of the sampled runs' time, from 0 to 1.
    start_seconds: float  # Where it lies in a planned run.
    end_seconds: float


class Hold(Struct):
    """A part of each run during which it uses a service."""

    service: str
    account: str | None
    start_seconds: float
    end_seconds: float


class PlannedSchedule(Struct, kw_only=True):
    name: str
    folder: str
    queue: str
    rule: str
    runs: list[dt.datetime]  # Their starts. It may list only the first of `run_count`.
    run_count: int
    running_at_start: dt.datetime | None  # The start of the latest earlier run that reaches into the period.
    planned_until: dt.datetime | None  # Set if it fires too often to be planned to the period's end.
    past_runs: int
    average_seconds: float | None
    duration_seconds: float | None  # What each planned run lasts.
    duration_source: Literal["history", "estimate", "unknown"]
    sampled_runs: int  # The past runs that `steps` were read from.
    steps: list[PlannedStep]
    holds: list[Hold]


class DayLoad(Struct):
    date: dt.date
    runs: int
    work_seconds: float  # The durations added up.
    busy_seconds: int  # The time during which anything runs.
    runs_by_hour: list[int]  # For each of the 24 local hours.


class Gap(Span):
    seconds: int


class Collision(Span):
    service: str
    account: str | None
    schedules: list[str]
    runs: list[dt.datetime]  # The start of each schedule's run.
    near: bool  # They overlap only with the margin.


class SelfOverlap(Struct):
    """Runs that fall due while the schedule's previous run is still going."""

    schedule: str
    count: int
    first_at: dt.datetime


class Unplanned(Struct):
    name: str
    reason: str


class HotSpot(Struct):
    """An hour of the week in which a queue was busy with work that no schedule started."""

    queue: str
    weekday: str
    hour: int
    items: int
    work_seconds: float
    services: list[str]  # That the queue's latest such items reported.


class Plan(Span, kw_only=True):
    timezone: str
    history_days: int
    margin_seconds: int
    schedules: list[PlannedSchedule]
    load: list[DayLoad]
    gaps: list[Gap]
    collisions: list[Collision]
    self_overlaps: list[SelfOverlap]
    unchecked: list[str]  # Schedules that may collide without its being shown.
    unplanned: list[Unplanned]
    hot_spots: list[HotSpot]
    truncated: list[str]  # A sentence for each limit that cut the plan short.


class Suggestion(Span, kw_only=True):
    schedule: str
    state: Literal["clear", "move", "no_free_time", "unchecked"]
    detail: str
    shift_seconds: int | None = None  # Move every run by this much; negative is earlier.
    run_at: dt.datetime | None = None  # The first run that is still to come, as it is and as suggested.
    suggested_at: dt.datetime | None = None
    unchecked: list[str] = field(default_factory=list)  # Schedules on the same services that could not be allowed for.
