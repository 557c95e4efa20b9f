"""Invite and remove people."""

from typing import Any

import click

from relevo.cli.accounts import add_account_commands
from relevo.cli.output import cell, json_option, print_json
from relevo.cli.remote import Remote, segment


@click.group("people")
def command() -> None:
    """Invite and remove people. `relevo roles grant` gives them more roles."""


@command.command()
@click.argument("name")
@click.option("--role", help="A first role.")
@click.option("--folder", "folders", multiple=True, help="Where they have it; repeatable. Shared, unless given.")
@click.option("--everywhere", is_flag=True, help="They have it on the whole service.")
@json_option
def invite(name: str, role: str | None, folders: tuple[str, ...], everywhere: bool, as_json: bool) -> None:
    """Create a person's account, and print the one-time link that sets their password."""
    if (folders and everywhere) or (not role and (folders or everywhere)):
        raise click.UsageError("Give --role with either --folder or --everywhere.")
    places = [None] if everywhere else folders or ["Shared"]
    grants = [{"role": role, "folder": folder} for folder in places if role]
    remote = Remote()
    person = remote.call("POST", "/people", {"name": name, "grants": grants})
    return print_json(person) if as_json else _print_link(remote, name, person["setup"])


@command.command("setup-link")
@click.argument("name")
@json_option
def setup_link(name: str, as_json: bool) -> None:
    """Print a new one-time link for someone who has lost their password."""
    remote = Remote()
    link = remote.call("POST", f"/people/{segment(name)}/setup-link")
    return print_json(link) if as_json else _print_link(remote, name, link)


def _print_link(remote: Remote, name: str, link: dict[str, Any]) -> None:
    click.echo(f"Send {name} this link. It works once, until {cell(link['expires_at'])}:", err=True)
    click.echo(remote.url + link["path"])


add_account_commands(command, "/people", {"Password": lambda person: "set" if person["has_password"] else "not set"})
