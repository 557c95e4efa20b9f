"""Read and export the audit log."""

from typing import BinaryIO

import click

from relevo.cli.options import given
from relevo.cli.output import json_option, print_rows
from relevo.cli.remote import Remote

filter_option = click.option("--filter", help="Such as \"account eq 'ana' and at ge 2027-03-01\".")


@click.group("audit")
def command() -> None:
    """Read and export the record of who changed what."""


@command.command("list")
@filter_option
@click.option("--limit", default=50, show_default=True, type=click.IntRange(1))
@json_option
def list_entries(filter: str | None, limit: int, as_json: bool) -> None:
    """List entries, newest first."""
    columns = {"When": "at", "Who": "account", "Action": "action", "Target": "target", "Detail": "detail"}
    print_rows(Remote().each("/audit", limit, filter=filter), columns, as_json)


@command.command()
@click.argument("file", type=click.File("wb", lazy=True), default="-")
@filter_option
def export(file: BinaryIO, filter: str | None) -> None:
    """Write the entries that match to FILE, or to standard output, as CSV."""
    with Remote().stream("GET", "/audit/export", params=given(filter=filter)) as reply:
        for chunk in reply.iter_bytes():
            file.write(chunk)
