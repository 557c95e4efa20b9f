"""A queue's settings as options of `relevo queues create` and `edit`."""

from collections.abc import Callable
from typing import Any, BinaryIO

import click

from relevo.cli.options import DURATION, given, pairs
from relevo.cli.remote import parse_json

PRIORITY = click.Choice(["critical", "high", "normal", "low", "very_low"])


def _schema(ctx: click.Context, param: click.Parameter, file: BinaryIO | None) -> Any:
    return file and parse_json(file.read().removeprefix(b"\xef\xbb\xbf"), file.name)


def _rules(ctx: click.Context, param: click.Parameter, rules: tuple[tuple[str, str], ...]) -> Any:
    return tuple(
        {"field": field, "equals": _value(text), "priority": priority}
        for condition, priority in rules
        for field, text in pairs([condition], "--priority-rule").items()
    )


def _value(text: str) -> Any:
    """A rule's 42 matches the data's 42 and "42", so whatever reads as JSON is sent as JSON."""
    try:
        return parse_json(text, "The value")
    except click.UsageError:
        return text


def _flag(help: str) -> dict[str, Any]:
    return {"default": None, "help": help}


def _of(type: Any, help: str, **more: Any) -> dict[str, Any]:
    return {"type": type, "help": help, **more}


# Each option, by the setting that it fills.
_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "description": ("--description", _of(str, "What the queue is for.")),
    "unique_references": ("--unique-references/--no-unique-references", _flag("Refuse a reference that is taken.")),
    "paused": ("--paused/--no-paused", _flag("Hand out no items.")),
    "order": ("--order", _of(click.Choice(["priority", "deadline"]), "What a claim looks at first.")),
    "lease_seconds": ("--lease", _of(DURATION, "Abandon an item after this long with no heartbeat.")),
    "timeout_seconds": ("--timeout", _of(DURATION, "Stop an item that runs longer.")),
    "retry.max_retries": ("--max-retries", _of(int, "Retry automatically, up to this many times.")),
    "retry.failed": ("--retry-failed/--no-retry-failed", _flag("Retry after application errors.")),
    "retry.abandoned": ("--retry-abandoned/--no-retry-abandoned", _flag("Retry when a lease runs out.")),
    "retry.only_codes": ("--only-code", _of(str, "Retry only this error code; repeatable.", multiple=True)),
    "retry.never_codes": ("--never-code", _of(str, "Never retry this error code; repeatable.", multiple=True)),
    "retry.backoff.kind": ("--backoff", _of(click.Choice(["fixed", "linear", "exponential"]), "How waits grow.")),
    "retry.backoff.delay_seconds": ("--backoff-delay", _of(DURATION, "The wait before the first retry.")),
    "retry.backoff.increment_seconds": ("--backoff-increment", _of(DURATION, "Added to each linear wait.")),
    "retry.backoff.factor": ("--backoff-factor", _of(float, "Multiplies each exponential wait.")),
    "retry.backoff.max_seconds": ("--backoff-max", _of(DURATION, "The longest wait.")),
    **{
        f"schemas.{field}": (
            f"--{field}-schema",
            _of(click.File("rb"), f"A JSON Schema for {field}.", callback=_schema),
        )
        for field in ("data", "output", "analytics")
    },
    "sla.seconds": ("--sla", _of(DURATION, "Items are due this long after they may first be worked.")),
    "sla.risk_seconds": ("--sla-risk", _of(DURATION, "Items are at risk after this long.")),
    "sla.process": ("--sla-process", _of(str, "The robot or schedule that works the queue.")),
    "sla.folder": ("--sla-folder", _of(str, "The folder of that robot or schedule.")),
    "aging.every_seconds": ("--aging", _of(DURATION, "Lift a waiting item one priority this often.")),
    "aging.up_to": ("--aging-up-to", _of(PRIORITY, "The highest priority that aging reaches.")),
    "priority_rules": (
        "--priority-rule",
        _of((str, PRIORITY), "Repeatable.", multiple=True, metavar="FIELD=VALUE PRIORITY", callback=_rules),
    ),
    "breaker.failures": ("--breaker", _of(int, "Pause after this many application errors in a row.")),
    "breaker.probe_seconds": ("--breaker-probe", _of(DURATION, "Then let one item through this often.")),
    "retention.days": ("--retention-days", _of(int, "Remove finished chains after this many days.")),
    "retention.action": ("--retention-action", _of(click.Choice(["delete", "archive"]), "Archive, unless given.")),
    "record_failures": ("--record-failures/--no-record-failures", _flag("Ask robots to record failures.")),
}
SETTINGS = sorted({path.rsplit(".", depth)[0] for path in _OPTIONS for depth in range(3)})


def queue_options(function: Callable[..., None]) -> Callable[..., None]:
    for path, (flag, details) in reversed(_OPTIONS.items()):
        function = click.option(flag, path.replace(".", "__"), **details)(function)
    return function


def queue_settings(options: dict[str, Any], unset: tuple[str, ...] = ()) -> dict[str, Any]:
    """The JSON for the options that were given."""
    chosen = {name.replace("__", "."): value for name, value in given(**options).items()}
    if clash := [path for path in unset if any(f"{other}.".startswith(f"{path}.") for other in chosen)]:
        raise click.UsageError(f"`{clash[0]}` is both set and unset; choose one.")
    settings: dict[str, Any] = {}
    for path, value in (chosen | dict.fromkeys(sorted(unset, key=len, reverse=True))).items():
        *above, name = path.split(".")
        place = settings
        for step in above:
            place = place.setdefault(step, {})
        place[name] = value
    return settings
