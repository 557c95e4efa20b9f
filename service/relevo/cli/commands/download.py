"""Save a batch's results, a list of items or an upload template, as CSV or xlsx."""

from pathlib import Path

import click

from relevo.cli.remote import Remote, segment
from relevo.cli.spreadsheets import format_of, output_path, save


@click.group("download", help=__doc__)
def command() -> None:
    pass


def _fetch(route: str, file: Path, **query: str | None) -> None:
    params = {"format": format_of(file)} | {name: value for name, value in query.items() if value}
    with Remote().stream("GET", route, params=params) as reply:
        save(reply, file)


@command.command()
@click.argument("batch", type=int)
@click.argument("file", type=output_path)
def results(batch: int, file: Path) -> None:
    """Every row of BATCH, with what became of it."""
    _fetch(f"/batches/{batch}/results", file)


@command.command()
@click.argument("file", type=output_path)
@click.option("--queue", help="Only this queue's items.")
@click.option("--filter", help="Such as \"status eq 'failed'\".")
def items(file: Path, queue: str | None, filter: str | None) -> None:
    """The items that match, oldest first."""
    _fetch("/items/export", file, queue=queue, filter=filter)


@command.command()
@click.argument("queue")
@click.argument("file", type=output_path)
def template(queue: str, file: Path) -> None:
    """An empty table with the columns that QUEUE expects."""
    _fetch(f"/queues/{segment(queue)}/template", file)
