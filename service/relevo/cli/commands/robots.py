"""Manage robots' accounts."""

import click

from relevo.cli.accounts import add_account_commands, print_account, roles_of
from relevo.cli.options import given
from relevo.cli.output import json_option, print_json
from relevo.cli.remote import Remote, segment

folder_option = click.option("--folder", "folders", multiple=True, help="Where it works; repeatable.")
strategy_option = click.option(
    "--strategy", type=click.Choice(["priority", "round_robin", "fair"]), help="How it chooses between queues."
)


@click.group("robots")
def command() -> None:
    """Manage robots' accounts. `relevo tokens` renews and revokes their tokens."""


@command.command()
@click.argument("name")
@folder_option
@strategy_option
@json_option
def create(name: str, folders: tuple[str, ...], strategy: str | None, as_json: bool) -> None:
    """Create a robot, in Shared unless folders are given. Only its token goes to standard output."""
    robot = Remote().call("POST", "/robots", given(name=name, folders=folders, strategy=strategy))
    if as_json:
        return print_json(robot)
    click.echo(f"Created {name}, a {roles_of(robot)}. Give it this as RELEVO_TOKEN; it is shown only now:", err=True)
    return click.echo(robot["token"])


@command.command()
@click.argument("name")
@folder_option
@strategy_option
@click.option("--no-strategy", is_flag=True, help="Leave the strategy to the robot.")
@json_option
def edit(name: str, folders: tuple[str, ...], strategy: str | None, no_strategy: bool, as_json: bool) -> None:
    """Replace a robot's folders, or set its strategy."""
    patch = ({"strategy": None} if no_strategy else {}) | given(folders=folders, strategy=strategy)
    print_account(Remote().call("PATCH", f"/robots/{segment(name)}", patch), as_json)


add_account_commands(command, "/robots", {"Strategy": "strategy"})
