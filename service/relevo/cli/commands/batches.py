"""Follow and cancel uploads and bulk adds."""

from typing import Any

import click

from relevo.cli.output import Column, json_option, print_record, print_rows
from relevo.cli.remote import Remote, segment

COLUMNS: dict[str, Column] = {
    "Batch": "id",
    "File": "filename",
    "Created": "created_at",
    "By": "created_by",
    "Added": "added",
    "Rejected": "rejected",
    "To do": lambda batch: batch["counts"]["new"] + batch["counts"]["in_progress"],
    "Successful": lambda batch: batch["counts"]["successful"],
    "Failed": lambda batch: batch["counts"]["failed"] + batch["counts"]["abandoned"],
    "Done": "done_at",
}


@click.group("batches", help=__doc__)
def command() -> None:
    pass


@command.command("list")
@click.argument("queue")
@click.option("--filter", help='Such as "done eq false".')
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@json_option
def list_batches(queue: str, filter: str | None, limit: int, as_json: bool) -> None:
    """The batches of QUEUE, newest first."""
    print_rows(Remote().each(f"/queues/{segment(queue)}/batches", limit, filter=filter), COLUMNS, as_json)


@command.command()
@click.argument("batch", type=int)
@json_option
def show(batch: int, as_json: bool) -> None:
    """A batch, with its chains counted by status."""
    _print(Remote().call("GET", f"/batches/{batch}"), as_json)


@command.command()
@click.argument("batch", type=int)
@click.confirmation_option(prompt="Delete the items of this batch that still wait?")
@json_option
def cancel(batch: int, as_json: bool) -> None:
    """Delete the items of BATCH that still wait."""
    _print(Remote().call("POST", f"/batches/{batch}/cancel"), as_json)


def _print(batch: dict[str, Any], as_json: bool) -> None:
    counts = {} if as_json else batch.pop("counts")
    print_record(batch | counts, as_json)
