"""Manage the labels and property keys that queues share."""

import click

from relevo.cli.output import json_option, print_done, print_rows
from relevo.cli.remote import Remote

KIND = click.Choice(["label", "property"])
prefix_option = click.option("--prefix", help="Only those that start so, in any letter case.")


@click.group("tags")
def command() -> None:
    """Manage the labels and property keys that queues share. `relevo queues tag` puts them on a queue."""


@command.command("list")
@click.option("--kind", type=KIND)
@prefix_option
@json_option
def list_tags(kind: str | None, prefix: str | None, as_json: bool) -> None:
    """List the known labels and property keys."""
    print_rows(Remote().each("/tags", kind=kind, prefix=prefix), {"Kind": "kind", "Name": "name"}, as_json)


@command.command()
@click.argument("key")
@prefix_option
@json_option
def values(key: str, prefix: str | None, as_json: bool) -> None:
    """List the values that a property has on your queues."""
    print_rows(Remote().each("/tags/values", key=key, prefix=prefix), {"Value": str}, as_json)


@command.command()
@click.argument("kind", type=KIND)
@click.argument("name")
@json_option
def create(kind: str, name: str, as_json: bool) -> None:
    """Make a name known, for those who may not create tags."""
    reply = Remote().call("POST", "/tags", {"kind": kind, "name": name})
    print_done(reply, f"Created the {kind} {name}.", as_json)


@command.command()
@click.argument("kind", type=KIND)
@click.argument("name")
@click.argument("new_name")
@json_option
def rename(kind: str, name: str, new_name: str, as_json: bool) -> None:
    """Rename a label or a property key on every queue."""
    reply = Remote().call("PATCH", "/tags", {"name": new_name}, kind=kind, name=name)
    print_done(reply, f"Renamed {name} to {new_name}.", as_json)


@command.command()
@click.argument("kind", type=KIND)
@click.argument("name")
@click.confirmation_option(prompt="Remove it from every queue?")
@json_option
def delete(kind: str, name: str, as_json: bool) -> None:
    """Remove a label or a property from every queue."""
    reply = Remote().call("DELETE", "/tags", kind=kind, name=name)
    print_done(reply, f"Deleted the {kind} {name}.", as_json)
