"""Keep the calendars that schedules share."""

from datetime import datetime
from typing import Any

import click

from relevo.cli.named import delete_command, rename_command
from relevo.cli.options import all_of, given
from relevo.cli.output import json_option, print_json, print_record, print_rows
from relevo.cli.remote import Remote, segment


def _dates(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> tuple[dict[str, str], ...]:
    return tuple({"date": day, "name": name} for day, _, name in (text.partition("=") for text in texts))


_DATED: dict[str, Any] = {"multiple": True, "metavar": "DATE[=NAME]", "callback": _dates}
calendar_options = all_of(
    click.argument("name"),
    click.option("--description"),
    click.option("--country", help="Such as ES."),
    click.option("--subdivision", help="A region, such as MD."),
    click.option("--market", help="Bank or exchange holidays, such as XECB."),
    click.option("--holiday", "extra_holidays", help="YYYY-MM-DD, or MM-DD for every year; repeatable.", **_DATED),
    click.option("--working-day", "extra_working_days", help="Worked whatever else; repeatable.", **_DATED),
    click.option("--weekday", "working_weekdays", multiple=True, help="A working weekday; repeatable."),
    click.option("--bridge-days/--no-bridge-days", default=None, help="Take off a day between two free ones."),
    json_option,
)


@click.group("calendars")
def command() -> None:
    """Keep the calendars that schedules share."""


@command.command()
@calendar_options
def create(as_json: bool, **options: Any) -> None:
    """Create a calendar."""
    print_record(Remote().call("POST", "/calendars", given(**options)), as_json)


@command.command()
@calendar_options
def edit(name: str, as_json: bool, **options: Any) -> None:
    """Change what is given. Dates are added to those that it has; `relevo apply` removes them."""
    remote, patch = Remote(), given(**options)
    current = remote.call("GET", _url(name))
    for field in patch.keys() & {"extra_holidays", "extra_working_days"}:
        added = {entry["date"] for entry in patch[field]}
        kept = [old for old in current.get(field, []) if (old if isinstance(old, str) else old["date"]) not in added]
        patch[field] = [*kept, *patch[field]]
    print_record(remote.call("PATCH", _url(name), patch), as_json)


@command.command("list")
@json_option
def list_calendars(as_json: bool) -> None:
    """List the calendars."""
    columns = {field.title(): field for field in ("name", "country", "subdivision", "market", "description")}
    calendars = Remote().each("/calendars")
    print_rows(
        calendars if as_json else [dict.fromkeys(columns.values()) | each for each in calendars], columns, as_json
    )


@command.command()
@click.argument("name")
@click.option("--year", type=int, default=lambda: datetime.now().astimezone().year, help="This year, unless given.")
@json_option
def show(name: str, year: int, as_json: bool) -> None:
    """List a year's holidays, bridges and extra working days."""
    found = Remote().call("GET", f"{_url(name)}/years/{year}")
    if as_json:
        return print_json(found)
    days = [day for day in found["days"] if day["reason"] != "weekend"]
    print_rows(days, {"Date": "date", "Kind": "reason", "Name": "name"}, False, "No holidays.")
    if not found["has_holiday_data"]:
        click.echo(f"There is no data on the public holidays of {year}; add them with --holiday.")
    elif found["projected"]:
        click.echo(f"The public holidays of {year} are projected from rules; check them against the official list.")
    return None


def _url(name: str) -> str:
    return f"/calendars/{segment(name)}"


command.add_command(rename_command("/calendars", "Rename a calendar. Its schedules keep it."))
command.add_command(delete_command("/calendars", "Delete a calendar that no schedule uses."))
