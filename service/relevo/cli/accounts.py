"""What `relevo people` and `relevo robots` share."""

from typing import Any

import click

from relevo.cli.named import rename_command
from relevo.cli.options import filter_option
from relevo.cli.output import Column, json_option, print_done, print_record, print_rows
from relevo.cli.remote import Remote, segment


def roles_of(account: dict[str, Any]) -> str:
    return ", ".join(
        f"{grant['role']} in {grant['folder']}" if grant["folder"] else f"{grant['role']} everywhere"
        for grant in account["grants"]
    )


def print_account(account: dict[str, Any], as_json: bool) -> None:
    print_record(account if as_json else account | {"grants": roles_of(account), "folders": None}, as_json)


def add_account_commands(group: click.Group, url: str, columns: dict[str, Column]) -> None:
    @group.command("list")
    @filter_option
    @json_option
    def list_accounts(filter: str | None, as_json: bool) -> None:
        """List the accounts, with their roles and folders."""
        print_rows(Remote().each(url, filter=filter), {"Name": "name", "Roles": roles_of, **columns}, as_json)

    @group.command()
    @click.argument("name")
    @json_option
    def show(name: str, as_json: bool) -> None:
        """Show one account."""
        print_account(Remote().call("GET", f"{url}/{segment(name)}"), as_json)

    group.add_command(rename_command(url, "Rename an account. Its tokens keep working."))

    @group.command()
    @click.argument("name")
    @click.confirmation_option(prompt="Remove the account and revoke its tokens?")
    @json_option
    def remove(name: str, as_json: bool) -> None:
        """Remove an account and revoke its tokens. History keeps its name."""
        reply = Remote().call("DELETE", f"{url}/{segment(name)}")
        print_done(reply, f"Removed {name}.", as_json)
