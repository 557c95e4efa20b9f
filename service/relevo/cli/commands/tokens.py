"""Create, list and revoke tokens."""

from datetime import UTC, datetime, timedelta

import click

from relevo.cli.options import DURATION
from relevo.cli.output import json_option, print_done, print_json, print_rows
from relevo.cli.remote import Remote, segment

account_option = click.option("--account", help="A person or a robot. Yourself, unless given.")


@click.group("tokens")
def command() -> None:
    """Create, list and revoke people's and robots' tokens."""


@command.command()
@click.argument("name")
@account_option
@click.option("--expires-in", type=DURATION, help="Such as 8h or 90d. Never, unless given.")
@json_option
def create(name: str, account: str | None, expires_in: float | None, as_json: bool) -> None:
    """Print a new token. It is shown only now."""
    remote = Remote()
    try:
        expires_at = None if expires_in is None else datetime.now(UTC) + timedelta(seconds=expires_in)
    except OverflowError:
        raise click.BadParameter("it is too far off.", param_hint="--expires-in") from None
    token = remote.call("POST", _url(remote, account), {"name": name, "expires_at": expires_at})
    return print_json(token) if as_json else click.echo(token["token"])


@command.command("list")
@account_option
@json_option
def list_tokens(account: str | None, as_json: bool) -> None:
    """List an account's tokens and sessions."""
    remote = Remote()
    columns = {"Id": "id", "Name": "name", "Created": "created_at", "Expires": "expires_at", "Revoked": "revoked_at"}
    print_rows(remote.each(_url(remote, account)), columns, as_json)


@command.command()
@click.argument("id", type=click.IntRange(1))
@account_option
@json_option
def revoke(id: int, account: str | None, as_json: bool) -> None:
    """Make a token stop working, at once and on every server."""
    remote = Remote()
    reply = remote.call("DELETE", f"{_url(remote, account)}/{id}")
    print_done(reply, f"Revoked token {id}.", as_json)


def _url(remote: Remote, account: str | None) -> str:
    return f"/accounts/{segment(account or remote.call('GET', '/me')['name'])}/tokens"
