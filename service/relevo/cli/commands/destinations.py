"""Set where alerts can be sent."""

from typing import Any, get_args

import click

from relevo.alerts.channels import Channel, SmsProvider
from relevo.cli.deliveries import print_test
from relevo.cli.named import delete_command, show_command
from relevo.cli.options import all_of, filter_option, given
from relevo.cli.output import json_option, print_record, print_rows
from relevo.cli.remote import Remote, segment


def _ask(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    return click.prompt(str(param.name), hide_input=True, err=True) if value == "-" else value


_settings = all_of(
    click.option("--host", help="Email: the SMTP server."),
    click.option("--port", type=int, help="Email."),
    click.option("--security", type=click.Choice(["starttls", "tls", "none"]), help="Email; starttls by default."),
    click.option("--username", help="Email."),
    click.option("--password", callback=_ask, help="Email. A secret."),
    click.option("--sender", help="Email and SMS: the address or number to send from."),
    click.option("--url", callback=_ask, help="Slack, Teams and webhooks. A secret."),
    click.option("--secret", callback=_ask, help="Webhooks: signs each request. A secret."),
    click.option("--provider", type=click.Choice(get_args(SmsProvider)), help="SMS."),
    click.option("--account", help="SMS: Twilio's account SID, Plivo's auth ID or Sinch's service plan ID."),
    click.option("--auth-token", callback=_ask, help="SMS. A secret."),
    click.option("--routing-key", callback=_ask, help="PagerDuty. A secret."),
    click.option("--region", type=click.Choice(["us", "eu"]), help="PagerDuty."),
    json_option,
)


@click.group("destinations")
def command() -> None:
    """Set where alerts can be sent. Give - as a secret to be asked for it, so it stays out of the shell's history."""


@command.command()
@click.argument("name")
@click.argument("channel", type=click.Choice(get_args(Channel)))
@_settings
def create(name: str, channel: str, as_json: bool, **settings: Any) -> None:
    """Add a destination."""
    print_record(Remote().call("POST", "/destinations", given(name=name, channel=channel, **settings)), as_json)


@command.command("list")
@filter_option
@json_option
def list_destinations(filter: str | None, as_json: bool) -> None:
    """List the destinations."""
    print_rows(
        Remote().each("/destinations", filter=filter),
        {"Name": "name", "Channel": "channel", "Host": lambda each: each.get("host") or each.get("url_host")},
        as_json,
    )


@command.command()
@click.argument("name")
@click.option("--name", "new_name", help="Rename it.")
@click.option("--unset", multiple=True, type=click.Choice(["port", "security", "username", "password", "region"]))
@_settings
def edit(name: str, new_name: str | None, unset: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Change the settings that are given, and leave the rest."""
    print_record(Remote().call("PATCH", _url(name), dict.fromkeys(unset) | given(name=new_name, **settings)), as_json)


@command.command()
@click.argument("name")
@click.argument("recipients", nargs=-1)
@json_option
def test(name: str, recipients: tuple[str, ...], as_json: bool) -> None:
    """Send a test message. Email and SMS need RECIPIENTS."""
    print_test(Remote().call("POST", f"{_url(name)}/test", {"recipients": recipients}), as_json)


def _url(name: str) -> str:
    return f"/destinations/{segment(name)}"


command.add_command(show_command("/destinations", "Show a destination, without its secrets."))
command.add_command(delete_command("/destinations", "Delete a destination that no rule uses."))
