"""What a rule is: what it watches for, and whom it tells."""

from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, field

from relevo.base.documents import Body
from relevo.base.errors import invalid_field
from relevo.base.fields import Name, ShortText, check_name

When = Literal[
    "failed_attempt", "final_failure", "success", "recovery",
    "missed_run", "outcome_unknown", "batch_done",
    "running_long", "line_too_long", "line_too_old", "repeated_failures", "low_success_rate",
    "no_robot", "sla_at_risk", "sla_broken", "outage",
]  # fmt: skip
Urgency = Literal["low", "normal", "high", "critical"]
Extra = Literal["error_log", "input", "attachment"]
Period = Annotated[int, Meta(ge=1, le=31 * 86_400)]
Recipients = Annotated[list[ShortText], Meta(max_length=50)]


class RuleKind(NamedTuple):
    """`headline` names an event; `{item}` in it becomes item or run."""

    headline: str
    source: Literal["feed", "event", "condition"]  # Told by the feed, or found by a check; a condition lasts.
    threshold: int | None = None  # The defaults. None when the rule takes no such setting.
    seconds: int | None = None
    only_for: Literal["queue", "schedule"] | None = None
    good_news: bool = False


KINDS: dict[When, RuleKind] = {
    "failed_attempt": RuleKind("attempt {threshold} failed", "feed", threshold=1),
    "final_failure": RuleKind("{item} failed", "feed"),
    "success": RuleKind("{item} succeeded", "feed", good_news=True),
    "recovery": RuleKind("{item} succeeded after a retry", "feed", good_news=True),
    "missed_run": RuleKind("run missed", "event", only_for="schedule"),
    "outcome_unknown": RuleKind("outcome unknown", "event"),
    "batch_done": RuleKind("batch done", "event", only_for="queue", good_news=True),
    "running_long": RuleKind("running longer than usual", "condition", threshold=150, seconds=1),
    "line_too_long": RuleKind("the waiting line is too long", "condition", threshold=20),
    "line_too_old": RuleKind("work has waited too long", "condition", seconds=300),
    "repeated_failures": RuleKind("repeated failures", "condition", threshold=3, seconds=3_600),
    "low_success_rate": RuleKind("the success rate is low", "condition", threshold=90, seconds=7 * 86_400),
    "no_robot": RuleKind("work is waiting with no robot", "condition", seconds=120),
    "sla_at_risk": RuleKind("the SLA is at risk", "condition", only_for="queue"),
    "sla_broken": RuleKind("the SLA is broken", "condition", only_for="queue"),
    "outage": RuleKind("paused by its outage breaker", "condition", only_for="queue"),
}
# An outage postpones failures, which silences these. So one of them tells of it when the queue has no rule for it.
FAILURE_KINDS: tuple[When, ...] = ("failed_attempt", "final_failure", "repeated_failures", "low_success_rate")


class RuleSettings(Body, kw_only=True):
    when: When
    threshold: Annotated[int, Meta(ge=1, le=1_000_000_000)] | None = None
    seconds: Period | None = None
    recipients: Recipients = field(default_factory=list)
    urgency: Urgency = "normal"
    digest_seconds: Period | None = None
    include: Annotated[list[Extra], Meta(max_length=3)] = field(default_factory=list)
    enabled: bool = True


class RuleDraft(RuleSettings, kw_only=True):
    name: Name
    queue: Name | None = None
    schedule: Name | None = None
    destinations: Annotated[list[Name], Meta(min_length=1, max_length=20)]


class Rule(RuleDraft, kw_only=True):
    firing_since: datetime | None  # While its lasting condition holds.


def check_rule(draft: RuleDraft) -> None:
    check_name(draft.name)
    kind = KINDS[draft.when]
    if (draft.queue is None) == (draft.schedule is None):
        raise invalid_field("queue", "or `schedule` must be given, and not both.")
    if kind.only_for and getattr(draft, kind.only_for) is None:
        raise invalid_field("when", f"is `{draft.when}`, which only a rule on a {kind.only_for} can watch for.")
    for name in ("threshold", "seconds"):
        if getattr(draft, name) is not None and getattr(kind, name) is None:
            raise invalid_field(name, f"means nothing to a `{draft.when}` rule; remove it.")
    if draft.when == "low_success_rate" and (draft.threshold or 0) > 100:
        raise invalid_field("threshold", "is a percentage here, so it must be from 1 to 100.")
    if draft.when == "running_long" and (draft.threshold or 100) < 100:
        raise invalid_field("threshold", "is a percentage of the usual time here, so it must be 100 or more.")
