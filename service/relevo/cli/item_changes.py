"""The subcommands of `relevo items` that change items."""

from typing import Any

import click

from relevo.cli.item_options import PRIORITY, WHEN, act, data_from, data_options, item_argument, selection_options
from relevo.cli.options import DURATION, given
from relevo.cli.output import json_option, print_record
from relevo.cli.remote import Remote, segment

Texts = tuple[str, ...]
priority_option = click.option("--priority", type=PRIORITY)
defer_option = click.option("--defer-until", type=WHEN, help="Such as 2027-03-04T09:00 or +2h.")
due_option = click.option("--due-at", type=WHEN)
reason_option = click.option("--reason", help="For the timeline.")


@click.command()
@click.argument("queue")
@data_options
@click.option("--reference")
@click.option("--group")
@priority_option
@defer_option
@due_option
@click.option("--timeout", "timeout_seconds", type=DURATION)
@json_option
def add(queue: str, data: str | None, texts: Texts, as_json: bool, **fields: Any) -> None:
    """Add one item."""
    draft = {"data": data_from(data, texts) or {}} | given(**fields)
    print_record(Remote().call("POST", f"/queues/{segment(queue)}/items", draft), as_json)


@click.command()
@item_argument
@data_options
@priority_option
@defer_option
@due_option
@click.option("--unset", multiple=True, type=click.Choice(["defer_until", "due_at", "risk_at"]))
@click.option("--version", type=int, help="The version that you read; refused if it has been edited since.")
@json_option
def edit(item_id: int, data: str | None, texts: Texts, unset: Texts, as_json: bool, **fields: Any) -> None:
    """Edit a new, failed or abandoned item. The data is merged into its own; null removes a key."""
    patch = dict.fromkeys(unset) | given(data=data_from(data, texts), **fields)
    print_record(Remote().call("PATCH", f"/items/{item_id}", patch), as_json)


@click.command()
@item_argument
@data_options
@click.option("--reference")
@priority_option
@defer_option
@due_option
@json_option
def clone(item_id: int, data: str | None, texts: Texts, as_json: bool, **fields: Any) -> None:
    """Add a copy of an item as new work, with any changes given."""
    print_record(
        Remote().call("POST", f"/items/{item_id}/clone", given(data=data_from(data, texts), **fields)), as_json
    )


@click.command()
@data_options
@selection_options
def retry(data: str | None, texts: Texts, **selection: Any) -> None:
    """Retry failed or abandoned items. Any data given is merged into each one's."""
    act(given(action="retry", set_data=data_from(data, texts)), "retried", **selection)


@click.command("set")
@data_options
@selection_options
def set_data(data: str | None, texts: Texts, **selection: Any) -> None:
    """Merge data into that of many items."""
    if (patch := data_from(data, texts)) is None:
        raise click.UsageError("Give --data or --set.")
    act({"action": "edit", "set_data": patch}, "edited", **selection)


@click.command()
@click.option("--to", "priority", type=PRIORITY, required=True)
@selection_options
def prioritize(priority: str, **selection: Any) -> None:
    """Change the priority of items."""
    act({"action": "prioritize", "priority": priority}, f"set to {priority}", **selection)


@click.command()
@click.option("--until", type=WHEN, required=True, help="Such as 2027-03-04T09:00 or +2h; +0 releases them.")
@selection_options
def defer(until: str, **selection: Any) -> None:
    """Hold items back until a time."""
    act({"action": "defer", "defer_until": until}, "deferred", **selection)


@click.command()
@click.option("--grace", "grace_seconds", type=DURATION, help="How long the robots have; 2m unless given.")
@reason_option
@selection_options
def stop(grace_seconds: float | None, reason: str | None, **selection: Any) -> None:
    """Ask the robots that are working items to stop."""
    act(given(action="stop", grace_seconds=grace_seconds, reason=reason), "asked to stop", **selection)


@click.command()
@click.option("--done/--not-done", default=None, help="Whether the work was done.")
@reason_option
@selection_options
def settle(done: bool | None, reason: str | None, **selection: Any) -> None:
    """Say that failed items were done by hand, or that unknown outcomes were not done."""
    if done is None:
        raise click.UsageError("Give --done or --not-done.")
    act(given(action="settle", resolution="done" if done else "not_done", reason=reason), "settled", **selection)


@click.command()
@selection_options
def delete(**selection: Any) -> None:
    """Mark items as deleted."""
    act({"action": "delete"}, "deleted", **selection)


CHANGES = [add, edit, clone, retry, set_data, prioritize, defer, stop, settle, delete]
