"""How commands print deliveries."""

from typing import Any

import click

from relevo.cli.output import Column, print_rows

_COLUMNS: dict[str, Column] = {
    "Id": "id",
    "Time": "created_at",
    "Alert": "title",
    "Rule": "rule",
    "Destination": "destination",
    "Recipient": "recipient",
    "Status": "status",
    "Attempts": "attempts",
    "Error": "error",
}


def print_deliveries(deliveries: list[Any], as_json: bool) -> None:
    print_rows(deliveries, _COLUMNS, as_json, "No deliveries.")


def print_test(reply: dict[str, Any], as_json: bool) -> None:
    print_deliveries(reply["items"], as_json)
    if any(delivery["status"] != "sent" for delivery in reply["items"]):
        raise click.ClickException("The test did not reach everyone.")
