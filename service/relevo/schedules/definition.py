"""What a schedule is: the options that users set."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Raw, field

from relevo.access.folders import DEFAULT_FOLDER, FolderPath
from relevo.base.documents import Body
from relevo.base.fields import YEAR_SECONDS, Name, Seconds, ShortText
from relevo.queues.definition import Priority, RetryPolicy
from relevo.schedules.timing import Timing

MAX_RUNS = 1_000

Runs = Annotated[int, Meta(ge=1, le=MAX_RUNS)]
Items = Annotated[int, Meta(ge=1, le=10_000)]


class After(Body):
    schedule: Name
    delay_seconds: Annotated[int, Meta(ge=0, le=YEAR_SECONDS)] = 0


class OnBacklog(Body):
    """One run at `threshold` ready items, and one more for each `items_per_run` beyond."""

    queue: Name
    threshold: Items = 1
    items_per_run: Items = 1
    max_runs: Runs = 1


class Concurrency(Body):
    limit: Runs | None = 1
    when_busy: Literal["enqueue", "skip", "replace"] = "enqueue"
    max_waiting: Runs = 10
    lock: Name | None = None


class ServiceUse(Body):
    """Something outside that the runs use, so that the planner can show collisions on it."""

    name: ShortText
    account: ShortText | None = None


class ScheduleSettings(Body, kw_only=True):
    description: Annotated[str, Meta(max_length=2_000)] = ""
    timing: Timing | None = None
    after: After | None = None
    backlog: OnBacklog | None = None
    priority: Priority | None = None  # The queue's priority rules decide when unset.
    concurrency: Concurrency = field(default_factory=Concurrency)
    catch_up: Literal["latest", "all", "none"] = "latest"
    grace_seconds: Seconds = 300
    retry: RetryPolicy | None = None
    timeout_seconds: Seconds | None = None
    estimate_seconds: Seconds | None = None
    services: Annotated[list[ServiceUse], Meta(max_length=50)] = field(default_factory=list)
    history_days: Annotated[int, Meta(ge=1, le=36_500)] | None = None

    @property
    def run_limit(self) -> int | None:
        return self.backlog.max_runs if self.backlog else self.concurrency.limit


class ScheduleDraft(ScheduleSettings, kw_only=True):
    name: Name
    folder: FolderPath = DEFAULT_FOLDER
    queue: Name
    data: Raw = field(default_factory=lambda: Raw(b"{}"))
    paused: bool = False


class Schedule(ScheduleDraft, kw_only=True):
    """A schedule as it is shown."""

    id: int
    rule: str  # When it runs, in words.
    next_run_at: datetime | None
    paused_until: datetime | None
    problem: str | None  # Why its latest slot could not fire.
    waiting: int
    running: int
    last_state: str | None  # Of its latest slot that is over.
    last_scheduled_for: datetime | None
    author: str
    created_at: datetime
