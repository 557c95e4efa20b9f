"""Review failed items: their causes, reviewers and comments."""

from typing import Any

import click

from relevo.cli.item_options import (
    act,
    item_argument,
    item_filter_option,
    limit_option,
    print_items,
    selection_options,
)
from relevo.cli.output import cell, json_option, print_done, print_json, print_record, print_rows
from relevo.cli.remote import Remote, segment


@click.group("review")
def command() -> None:
    """Review failed items: their causes, reviewers and comments."""


def _in(queue: str | None, path: str) -> str:
    return f"/queues/{segment(queue)}{path}" if queue else path


@command.command()
@click.argument("queue", required=False)
@item_filter_option
@limit_option
@json_option
def exceptions(queue: str | None, filter: str | None, limit: int, as_json: bool) -> None:
    """Group failed and abandoned items by cause, each with a filter to act on it by."""
    groups = Remote().each(_in(queue, "/exceptions"), limit, filter=filter)
    if as_json:
        return print_json(groups)
    for group in groups:
        cause = " ".join(str(part) for part in (group["kind"], group["code"]) if part)
        unknown = ", outcome unknown" if group["outcome_unknown"] else ""
        click.echo(cell(f"{group['count']:,} in {group['queue']} ({cause}{unknown}): {group['reason'][:200]}").plain)
        click.echo(cell(f"    {group['filter']}").plain)
    return None if groups else click.echo("No exceptions.")


@command.command()
@click.argument("queue", required=False)
@limit_option
@json_option
def unknown(queue: str | None, limit: int, as_json: bool) -> None:
    """List the items whose work may or may not have been done."""
    unsettled = "outcome_unknown and status ne 'deleted'"
    print_items(Remote().each(_in(queue, "/items"), limit, filter=unsettled, order="oldest"), as_json)


@command.command()
@item_filter_option
@limit_option
@json_option
def mine(filter: str | None, limit: int, as_json: bool) -> None:
    """List the items that wait for your review."""
    print_items(Remote().each("/review-requests", limit, filter=filter), as_json)


@command.command()
@click.argument("queue")
@json_option
def reviewers(queue: str, as_json: bool) -> None:
    """List who can review a queue's items."""
    print_rows(Remote().each(_in(queue, "/reviewers")), {"Name": "name"}, as_json)


@command.command()
@click.option("--to", "reviewer", required=True, metavar="NAME")
@selection_options
def assign(reviewer: str, **selection: Any) -> None:
    """Ask a person to review items."""
    act({"action": "assign", "reviewer": reviewer}, "assigned", **selection)


@command.command()
@selection_options
def unassign(**selection: Any) -> None:
    """Take items from their reviewer."""
    act({"action": "assign", "reviewer": None}, "unassigned", **selection)


@command.command()
@click.option("--as", "status", required=True, type=click.Choice(["none", "in_review", "verified"]))
@selection_options
def mark(status: str, **selection: Any) -> None:
    """Set the review status of items."""
    act({"action": "mark", "review_status": status}, f"marked {status}", **selection)


@command.command()
@item_argument
@json_option
def comments(item_id: int, as_json: bool) -> None:
    """List the comments on an item and its retries."""
    columns = {"Id": "id", "Item": "item_id", "At": "created_at", "Author": "author", "Text": "text"}
    print_rows(Remote().each(f"/items/{item_id}/comments"), columns, as_json, "No comments.")


@command.command()
@item_argument
@click.argument("text")
@json_option
def comment(item_id: int, text: str, as_json: bool) -> None:
    """Comment on an item."""
    print_record(Remote().call("POST", f"/items/{item_id}/comments", {"text": text}), as_json)


@command.command("edit-comment")
@click.argument("comment_id", type=int)
@click.argument("text")
@json_option
def edit_comment(comment_id: int, text: str, as_json: bool) -> None:
    """Change a comment of your own."""
    print_record(Remote().call("PATCH", f"/comments/{comment_id}", {"text": text}), as_json)


@command.command("delete-comment")
@click.argument("comment_id", type=int)
@json_option
def delete_comment(comment_id: int, as_json: bool) -> None:
    """Delete a comment of your own."""
    reply = Remote().call("DELETE", f"/comments/{comment_id}")
    print_done(reply, "Deleted.", as_json)
