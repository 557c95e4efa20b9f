"""Show who the token belongs to."""

import click

from relevo.cli.accounts import print_account
from relevo.cli.output import json_option
from relevo.cli.remote import Remote


@click.command("whoami")
@json_option
def command(as_json: bool) -> None:
    """Show the token's account and roles. The JSON also has its permissions in each folder."""
    me = Remote().call("GET", "/me")
    print_account(me if as_json else me | {"permissions": None}, as_json)
