"""Create, move and delete folders."""

import click

from relevo.cli.options import filter_option, folder_path, given
from relevo.cli.output import json_option, print_done, print_record, print_rows
from relevo.cli.remote import Remote


@click.group("folders")
def command() -> None:
    """Create, move and delete folders. A path looks like Finance/AP."""


@command.command("list")
@filter_option
@json_option
def list_folders(filter: str | None, as_json: bool) -> None:
    """List the folders that you see."""
    print_rows(Remote().each("/folders", filter=filter), {"Path": "path", "Description": "description"}, as_json)


@command.command()
@click.argument("path")
@click.option("--description")
@json_option
def create(path: str, description: str | None, as_json: bool) -> None:
    """Create a folder, and any that are missing above it."""
    print_record(Remote().call("POST", "/folders", given(path=path, description=description)), as_json)


@command.command()
@click.argument("path")
@click.option("--description", required=True)
@json_option
def edit(path: str, description: str, as_json: bool) -> None:
    """Change a folder's description."""
    print_record(Remote().call("PATCH", f"/folders/{folder_path(path)}", {"description": description}), as_json)


@command.command()
@click.argument("path")
@click.argument("new_path")
@json_option
def move(path: str, new_path: str, as_json: bool) -> None:
    """Rename or move a folder, with all that it holds."""
    moved = Remote().call("PATCH", f"/folders/{folder_path(path)}", {"path": new_path})
    print_done(moved, f"Moved {path} to {new_path}.", as_json)


@command.command()
@click.argument("path")
@json_option
def delete(path: str, as_json: bool) -> None:
    """Delete an empty folder."""
    reply = Remote().call("DELETE", f"/folders/{folder_path(path)}")
    print_done(reply, f"Deleted {path}.", as_json)
