"""List and resolve schedules' incidents."""

import click

from relevo.cli.options import filter_option
from relevo.cli.output import Column, json_option, print_record, print_rows
from relevo.cli.remote import Remote


@click.group("incidents")
def command() -> None:
    """List and resolve schedules' incidents."""


@command.command("list")
@click.option("--schedule", help="Only this schedule's.")
@click.option("--all", "everything", is_flag=True, help="Resolved ones too.")
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True)
@filter_option
@json_option
def list_incidents(schedule: str | None, everything: bool, limit: int, filter: str | None, as_json: bool) -> None:
    """List open incidents, newest first."""
    columns: dict[str, Column] = {
        "Id": "id",
        "Schedule": "schedule",
        "Opened": "opened_at",
        "Failed": "failed",
        "Missed": "missed",
        "Last reason": "last_reason",
        "Resolved by": lambda incident: None if incident["open"] else incident["resolved_by"] or "a success",
        "Note": "note",
    }
    found = Remote().each("/incidents", limit, schedule=schedule, open=None if everything else True, filter=filter)
    print_rows(found, columns, as_json, "No incidents.")


@command.command()
@click.argument("incident", type=int)
@click.option("--note", help="What was done about it.")
@json_option
def resolve(incident: int, note: str | None, as_json: bool) -> None:
    """Resolve an incident."""
    print_record(Remote().call("POST", f"/incidents/{incident}/resolve", {"note": note}), as_json)
