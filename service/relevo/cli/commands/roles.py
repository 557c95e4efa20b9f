"""Define roles and grant them."""

import click

from relevo.cli.accounts import roles_of
from relevo.cli.named import delete_command
from relevo.cli.options import given
from relevo.cli.output import json_option, print_done, print_record, print_rows
from relevo.cli.remote import Remote, segment

folder_option = click.option("--folder", help="This folder and those below it.")
everywhere_option = click.option("--everywhere", is_flag=True, help="The whole service.")


@click.group("roles")
def command() -> None:
    """Define roles, and grant them to people and robots."""


@command.command("list")
@json_option
def list_roles(as_json: bool) -> None:
    """List the roles and their permissions."""
    print_rows(
        Remote().each("/roles"),
        {"Name": "name", "Built in": "built_in", "Permissions": lambda role: " ".join(role["permissions"])},
        as_json,
    )


@command.command()
@click.argument("name")
@click.argument("permissions", nargs=-1, required=True)
@json_option
def create(name: str, permissions: tuple[str, ...], as_json: bool) -> None:
    """Create a role from permissions such as queues.view, items.create or work."""
    print_record(Remote().call("POST", "/roles", {"name": name, "permissions": permissions}), as_json)


@command.command()
@click.argument("name")
@click.argument("permissions", nargs=-1)
@click.option("--name", "new_name", help="Rename it.")
@json_option
def edit(name: str, permissions: tuple[str, ...], new_name: str | None, as_json: bool) -> None:
    """Replace a role's permissions, or rename it."""
    patch = given(name=new_name, permissions=permissions)
    print_record(Remote().call("PATCH", f"/roles/{segment(name)}", patch), as_json)


command.add_command(delete_command("/roles", "Delete a role that nobody has."))


@command.command()
@click.argument("role")
@click.argument("account")
@folder_option
@everywhere_option
@json_option
def grant(role: str, account: str, folder: str | None, everywhere: bool, as_json: bool) -> None:
    """Give a person or a robot a role."""
    _check_place(folder, everywhere)
    changed = Remote().call("POST", f"/accounts/{segment(account)}/grants", {"role": role, "folder": folder})
    print_done(changed, f"{account} is now {roles_of(changed)}.", as_json)


@command.command()
@click.argument("role")
@click.argument("account")
@folder_option
@everywhere_option
@json_option
def revoke(role: str, account: str, folder: str | None, everywhere: bool, as_json: bool) -> None:
    """Take a role away."""
    _check_place(folder, everywhere)
    reply = Remote().call("DELETE", f"/accounts/{segment(account)}/grants", role=role, folder=folder)
    print_done(reply, f"Took {role} from {account}.", as_json)


def _check_place(folder: str | None, everywhere: bool) -> None:
    if (folder is not None) == everywhere:
        raise click.UsageError("Give either --folder or --everywhere.")
