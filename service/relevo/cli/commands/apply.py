"""Create and update what a YAML file describes."""

from typing import BinaryIO

import click

from relevo.cli.output import cell, json_option, print_json
from relevo.cli.remote import Remote, parse_json


@click.command("apply")
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@json_option
def command(file: BinaryIO, dry_run: bool, as_json: bool) -> None:
    """Apply all of FILE or none of it. Nothing is deleted, and a key that is left out keeps its value."""
    request = {"content": file.read(), "params": {"dry_run": dry_run}, "headers": {"Content-Type": "application/yaml"}}
    with Remote().stream("POST", "/configuration", 200, **request) as reply:
        applied = parse_json(reply.read(), "The reply")
    if as_json:
        return print_json(applied)
    for change in applied["changes"]:
        click.echo(f"{change['action']} {change['section']}: {cell(change['name'])}")
        for name, field in change["fields"].items():
            before, after = (cell(field[side]).plain or "(none)" for side in ("before", "after"))
            click.echo(f"    {name}: {before} -> {after}")
    summary = f"{len(applied['changes'])} {'would change' if dry_run else 'changed'}, {applied['unchanged']} unchanged."
    return click.echo(summary)
