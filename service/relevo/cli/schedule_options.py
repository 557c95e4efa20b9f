"""A schedule's settings as options of `relevo schedules`."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import click

from relevo.cli.options import DURATION, all_of, given, pairs
from relevo.cli.queue_options import PRIORITY, queue_settings
from relevo.cli.remote import parse_json

Command = Callable[..., None]


def json_value(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    return None if text is None else parse_json(text, param.opts[0])


def instant(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    """A time with no offset is local to this machine."""
    try:
        return text and datetime.fromisoformat(text).astimezone().isoformat()
    except (ValueError, OverflowError):
        raise click.BadParameter("write a time such as 2030-01-31T08:30.") from None


def _listed(kind: click.ParamType[Any]) -> Callable[[click.Context, click.Parameter, str | None], Any]:
    return lambda ctx, param, text: text and [kind.convert(part.strip(), param, ctx) for part in text.split(",")]


def _option(flag: str, path: str, help: str, **details: Any) -> Callable[[Command], Command]:
    return click.option(flag, path.replace(".", "__"), help=help, **details)


_TIMING = [
    _option("--cron", "timing.expression", "A cron expression."),
    _option("--every", "timing.every_seconds", "At this interval, such as 15m.", type=DURATION),
    _option("--at", "timing.at", "Once, at this date and time."),
    _option("--in", "timing.in_seconds", "Once, after this long, such as 2h.", type=DURATION),
    _option("--times", "timing.times", "At these times, such as 08:00,14:00.", callback=_listed(click.STRING)),
    _option("--weekdays", "timing.weekdays", "On these, such as mon,fri.", callback=_listed(click.STRING)),
    _option("--days", "timing.days", "On these days of the month; -1 is the last.", callback=_listed(click.INT)),
    _option("--working-days", "timing.working_days", "As --days, among working days.", callback=_listed(click.INT)),
    _option("--month", "timing.month", "Yearly, in this month.", type=int),
    _option("--timezone", "timing.timezone", "Such as Europe/Madrid."),
    _option("--calendar", "timing.calendar", "The name of a shared calendar."),
    _option("--on-holiday", "timing.on_holiday", "skip, previous, next or run."),
    _option("--set", "others", "Any other setting, by its path; null unsets it.", multiple=True, metavar="PATH=VALUE"),
]
_OTHERS = [
    _option("--queue", "queue", "The queue that gets the runs."),
    _option("--folder", "folder", "Shared, unless given."),
    _option("--description", "description", "What the schedule is for."),
    _option("--after", "after.schedule", "Start when a run of this schedule succeeds."),
    _option("--backlog", "backlog.queue", "Start when this queue has items ready."),
    _option("--data", "data", "Each run's data, as JSON.", callback=json_value),
    _option("--priority", "priority", "Of its runs.", type=PRIORITY),
    _option("--limit", "concurrency.limit", "The most runs in progress.", type=int),
    _option("--when-busy", "concurrency.when_busy", "enqueue, skip or replace."),
    _option("--lock", "concurrency.lock", "Never run together with schedules that name this lock."),
    _option("--catch-up", "catch_up", "latest, all or none."),
    _option("--max-retries", "retry.max_retries", "In place of the queue's retry policy.", type=int),
    _option("--timeout", "timeout_seconds", "Stop a run that takes longer.", type=DURATION),
    _option("--estimate", "estimate_seconds", "How long a run takes, for the planner.", type=DURATION),
]
# The first of these fields that is given tells a timing's kind.
_KINDS = {
    "expression": "cron", "every_seconds": "interval", "at": "once", "in_seconds": "once", "month": "yearly",
    "days": "monthly", "working_days": "monthly", "nth_weekdays": "monthly", "times_by_weekday": "weekly",
    "weekdays": "weekly", "times": "daily",
}  # fmt: skip


timing_options = all_of(*_TIMING)
schedule_options = all_of(*_TIMING, *_OTHERS)


def schedule_settings(options: dict[str, Any], current: dict[str, Any] | None = None) -> dict[str, Any]:
    """The JSON for the options that were given. An edit keeps the `current` kind if that uses the fields given."""
    others = {path: _value(text) for path, text in pairs(options.pop("others"), "--set").items()}
    unset = tuple(path for path, value in others.items() if value is None)
    try:
        settings = queue_settings(given(**options) | others, unset)
    except (TypeError, AttributeError):
        raise click.UsageError("A setting is given both whole and in part; choose one.") from None
    timing, kept = settings.get("timing"), (current or {}).get("timing") or {}
    if isinstance(timing, dict):
        fields = [field for field in _KINDS if timing.get(field) is not None]
        if any(field not in kept for field in fields):
            timing.setdefault("kind", _KINDS[fields[0]])
    return settings


def _value(text: str) -> Any:
    with suppress(click.UsageError):
        return parse_json(text, "The value")
    return text
