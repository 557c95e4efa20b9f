"""Set alert rules, and see what they sent."""

from typing import Any, get_args

import click

from relevo.alerts.definition import KINDS, Extra, Urgency
from relevo.cli.deliveries import print_deliveries, print_test
from relevo.cli.named import delete_command, show_command
from relevo.cli.options import DURATION, all_of, filter_option, given
from relevo.cli.output import json_option, print_record, print_rows
from relevo.cli.remote import Remote, segment

_UNSETTABLE = ["threshold", "seconds", "recipients", "digest_seconds", "include"]


_settings = all_of(
    click.option("--when", type=click.Choice(list(KINDS)), help="What to watch for."),
    click.option("--queue", help="The queue to watch."),
    click.option("--schedule", help="Or the schedule to watch."),
    click.option("--threshold", type=int, help="The attempt, count or percentage that sets it off."),
    click.option("--seconds", type=DURATION, help="The wait that sets it off, or the period that it counts over."),
    click.option("--destination", "destinations", multiple=True, help="Repeatable."),
    click.option("--recipient", "recipients", multiple=True, help="An email address or phone number; repeatable."),
    click.option("--urgency", type=click.Choice(get_args(Urgency))),
    click.option("--digest", "digest_seconds", type=DURATION, help="Gather for this long, and send one message."),
    click.option("--include", multiple=True, type=click.Choice(get_args(Extra)), help="Repeatable."),
    click.option("--enable/--disable", "enabled", default=None),
    json_option,
)


@click.group("alerts")
def command() -> None:
    """Set alert rules, and see what they sent."""


@command.command()
@click.argument("name")
@_settings
def create(name: str, as_json: bool, **settings: Any) -> None:
    """Create a rule. It needs --when, --destination, and --queue or --schedule."""
    print_record(Remote().call("POST", "/alert-rules", given(name=name, **settings)), as_json)


@command.command("list")
@filter_option
@json_option
def list_rules(filter: str | None, as_json: bool) -> None:
    """List the rules that you see."""
    print_rows(
        Remote().each("/alert-rules", filter=filter),
        {
            "Name": "name",
            "Watches": lambda rule: f"queue {rule['queue']}" if rule["queue"] else f"schedule {rule['schedule']}",
            "When": "when",
            "Tells": lambda rule: ", ".join(rule["destinations"] + rule["recipients"]),
            "Urgency": "urgency",
            "State": lambda rule: "disabled" if not rule["enabled"] else "firing" if rule["firing_since"] else "",
        },
        as_json,
    )


@command.command()
@click.argument("name")
@click.option("--name", "new_name", help="Rename it.")
@click.option("--unset", multiple=True, type=click.Choice(_UNSETTABLE))
@_settings
def edit(name: str, new_name: str | None, unset: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Change the settings that are given, and leave the rest."""
    subject = ("queue", "schedule") if settings["queue"] or settings["schedule"] else ()
    patch = dict.fromkeys(unset + subject) | given(name=new_name, **settings)
    print_record(Remote().call("PATCH", _url(name), patch), as_json)


@command.command()
@click.argument("name")
@json_option
def test(name: str, as_json: bool) -> None:
    """Send a test message to everyone whom the rule would tell."""
    print_test(Remote().call("POST", f"{_url(name)}/test"), as_json)


@command.command()
@filter_option
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@json_option
def deliveries(filter: str | None, limit: int, as_json: bool) -> None:
    """List deliveries, newest first."""
    print_deliveries(Remote().each("/deliveries", limit, filter=filter), as_json)


@command.command()
@click.argument("delivery", type=int)
@json_option
def retry(delivery: int, as_json: bool) -> None:
    """Try a delivery again now, even after it was given up."""
    print_deliveries([Remote().call("POST", f"/deliveries/{delivery}/retry")], as_json)


def _url(name: str) -> str:
    return f"/alert-rules/{segment(name)}"


command.add_command(show_command("/alert-rules", "Show a rule."))
command.add_command(delete_command("/alert-rules", "Delete a rule."))
