"""The subcommands of `relevo schedules` for comments."""

import click

from relevo.cli.output import json_option, print_done, print_record, print_rows
from relevo.cli.remote import Remote, segment


@click.command()
@click.argument("schedule")
@click.argument("text")
@json_option
def comment(schedule: str, text: str, as_json: bool) -> None:
    """Comment on a schedule."""
    print_record(Remote().call("POST", _comments(schedule), {"text": text}), as_json)


@click.command()
@click.argument("schedule")
@json_option
def comments(schedule: str, as_json: bool) -> None:
    """List a schedule's comments, newest first."""
    columns = {"Id": "id", "At": "at", "Author": "author", "Text": "text"}
    print_rows(Remote().each(_comments(schedule)), columns, as_json, "No comments.")


@click.command("delete-comment")
@click.argument("schedule")
@click.argument("comment_id", type=int)
@json_option
def delete_comment(schedule: str, comment_id: int, as_json: bool) -> None:
    """Delete a schedule's comment."""
    reply = Remote().call("DELETE", f"{_comments(schedule)}/{comment_id}")
    print_done(reply, "Deleted.", as_json)


def _comments(schedule: str) -> str:
    return f"/schedules/{segment(schedule)}/comments"


COMMENTS = [comment, comments, delete_comment]
