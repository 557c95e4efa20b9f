"""Add, find, edit and act on items."""

from typing import Any

import click

from relevo.cli.item_changes import CHANGES
from relevo.cli.item_options import WHEN, item_argument, item_filter_option, limit_option, print_items
from relevo.cli.options import filter_option
from relevo.cli.output import json_option, print_json, print_record, print_rows
from relevo.cli.remote import Remote, segment

STATUSES = ("new", "in_progress", "successful", "failed", "abandoned", "retried", "deleted")


@click.group("items", commands=CHANGES)
def command() -> None:
    """Add, find, edit and act on items."""


def _titled(*names: str) -> dict[str, str]:
    return {name.replace("_", " ").capitalize(): name for name in names}


@command.command("list")
@click.argument("queue", required=False)
@item_filter_option
@click.option("--status", type=click.Choice(STATUSES))
@click.option("--reference")
@click.option("--order", type=click.Choice(["newest", "oldest"]), default="newest", show_default=True)
@limit_option
@json_option
def list_items(queue: str | None, limit: int, as_json: bool, **query: Any) -> None:
    """List the items of a queue, or of all queues."""
    items = Remote().each(f"/queues/{segment(queue)}/items" if queue else "/items", limit + 1, **query)
    print_items(items[:limit], as_json)
    if len(items) > limit:
        click.echo(f"There are more than these {limit:,}; raise --limit to see them.", err=True)


@command.command()
@click.argument("queue", required=False)
@item_filter_option
@json_option
def count(queue: str | None, filter: str | None, as_json: bool) -> None:
    """Count items by status, or count those that match a filter."""
    remote = Remote()
    if filter is not None:
        found = remote.call("GET", "/items/count", queue=queue, filter=filter)
        return print_json(found) if as_json else click.echo(f"{'' if found['exact'] else 'Over '}{found['count']}")
    counts = [remote.call("GET", f"/queues/{segment(queue)}/counts")] if queue else remote.each("/counts")
    return print_rows(counts, _titled("queue", *STATUSES, "total"), as_json)


@command.command()
@click.argument("queue")
@click.option("--from", "since", type=WHEN, help="An hour before the end, unless given.")
@click.option("--to", type=WHEN)
@json_option
def minutes(queue: str, since: str | None, to: str | None, as_json: bool) -> None:
    """Show what happened in a queue, minute by minute."""
    query: dict[str, Any] = {"from": since, "to": to}
    rows = Remote().each(f"/queues/{segment(queue)}/counts/minutes", **query)
    print_rows(rows, _titled("minute", "added", "claimed", *STATUSES[2:]), as_json)


@command.command()
@item_argument
@json_option
def show(item_id: int, as_json: bool) -> None:
    """Show an item."""
    print_record(Remote().call("GET", f"/items/{item_id}"), as_json)


@command.command()
@item_argument
@json_option
def chain(item_id: int, as_json: bool) -> None:
    """List an item and all its retries."""
    print_items(Remote().each(f"/items/{item_id}/chain"), as_json)


def _add_history(name: str, summary: str, *columns: str) -> None:
    @command.command(name, help=summary)
    @item_argument
    @filter_option
    @json_option
    def history(item_id: int, filter: str | None, as_json: bool) -> None:
        print_rows(Remote().each(f"/items/{item_id}/{name}", filter=filter), _titled(*columns), as_json)


_add_history("timeline", "Show what happened to an item and its retries.", "at", "item_id", "kind", "by", "detail")
_add_history("logs", "Show what the robot logged for an item.", "at", "level", "message")
_add_history("steps", "Show the steps that the robot took.", "name", "service", "started_at", "finished_at")
