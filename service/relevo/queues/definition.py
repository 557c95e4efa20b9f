"""What a queue is: the options that users set."""

from datetime import datetime
from typing import Annotated, Any, Literal, get_args
from uuid import UUID

from msgspec import Meta, field

from relevo.access.folders import DEFAULT_FOLDER, FolderPath
from relevo.base.documents import Body
from relevo.base.fields import YEAR_SECONDS, Name, Seconds, ShortText

Priority = Literal["critical", "high", "normal", "low", "very_low"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)
LEVELS = {priority: level for level, priority in enumerate(PRIORITIES)}

Delay = Annotated[float, Meta(ge=0, le=YEAR_SECONDS)]
SlaSeconds = Annotated[int, Meta(ge=1, le=90 * 86_400)]
ErrorCodes = Annotated[list[ShortText], Meta(max_length=100)]
JsonSchema = dict[str, Any]

MAX_LABELS = 1_000
Labels = Annotated[list[ShortText], Meta(max_length=MAX_LABELS)]
PropertyValue = Annotated[str, Meta(max_length=256)]


class Backoff(Body):
    """Retry n waits delay, delay + (n-1) x increment, or delay x factor^(n-1), and at most max_seconds."""

    kind: Literal["fixed", "linear", "exponential"] = "fixed"
    delay_seconds: Delay = 60
    increment_seconds: Delay | None = None  # The delay itself when unset.
    factor: Annotated[float, Meta(ge=1, le=1_000)] | None = None  # 2 when unset.
    max_seconds: Delay | None = None

    def __post_init__(self) -> None:
        for name in ("delay_seconds", "increment_seconds", "factor", "max_seconds"):
            if isinstance(value := getattr(self, name), float) and value.is_integer():
                setattr(self, name, int(value))  # So that 60 comes back as 60.


class RetryPolicy(Body):
    failed: bool = True
    abandoned: bool = False
    max_retries: Annotated[int, Meta(ge=1, le=50)] = 1
    backoff: Backoff | None = None
    only_codes: ErrorCodes = field(default_factory=list)
    never_codes: ErrorCodes = field(default_factory=list)


class Schemas(Body):
    data: JsonSchema | None = None
    output: JsonSchema | None = None
    analytics: JsonSchema | None = None


class Sla(Body):
    seconds: SlaSeconds
    risk_seconds: SlaSeconds | None = None
    process: Name | None = None
    folder: FolderPath | None = None

    def __post_init__(self) -> None:
        if self.risk_seconds is not None and self.risk_seconds >= self.seconds:
            raise ValueError("`risk_seconds` must be less than `seconds`")


class Aging(Body):
    every_seconds: Seconds = 1_800
    up_to: Priority = "critical"


class PriorityRule(Body):
    field: ShortText  # A key of the data, or a path such as `order/type`.
    equals: str | int | float | bool | None
    priority: Priority


class Breaker(Body):
    """After this many application failures in a row the queue pauses itself, and lets one item through each period."""

    failures: Annotated[int, Meta(ge=1, le=1_000)] = 5
    probe_seconds: Seconds = 60


class Retention(Body):
    days: Annotated[int, Meta(ge=1, le=36_500)]
    action: Literal["delete", "archive"] = "archive"


class QueueSettings(Body, kw_only=True):
    description: Annotated[str, Meta(max_length=2_000)] = ""
    unique_references: bool = False
    encrypted: bool = False
    retry: RetryPolicy | None = None
    schemas: Schemas = field(default_factory=Schemas)
    sla: Sla | None = None
    lease_seconds: Seconds = 86_400
    timeout_seconds: Seconds | None = None
    order: Literal["priority", "deadline"] = "priority"
    aging: Aging | None = None
    priority_rules: Annotated[list[PriorityRule], Meta(max_length=100)] = field(default_factory=list)
    paused: bool = False
    breaker: Breaker | None = None
    retention: Retention | None = None
    record_failures: bool = False


class QueueDraft(QueueSettings, kw_only=True):
    name: Name
    folder: FolderPath = DEFAULT_FOLDER
    labels: Labels = field(default_factory=list)
    properties: dict[ShortText, PropertyValue] = field(default_factory=dict)

    def settings(self) -> QueueSettings:
        return QueueSettings(**{name: getattr(self, name) for name in QueueSettings.__struct_fields__})


class Queue(QueueDraft, kw_only=True):
    """A queue as it is shown. `folder` is the first of its `folders` that the caller sees."""

    id: int
    key: UUID
    folders: list[str]
    created_at: datetime
    more_properties: bool = False  # `properties` has only the first 100, by key.
