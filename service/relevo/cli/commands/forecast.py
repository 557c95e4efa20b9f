"""Forecast a queue's SLA, its backlog's end and the robots it needs."""

import click

from relevo.cli.figures import duration
from relevo.cli.output import json_option, print_json, print_record
from relevo.cli.remote import Remote, segment


@click.command("forecast")
@click.argument("queue")
@click.option("--robots", type=int, help="What if there were this many?")
@json_option
def command(queue: str, robots: int | None, as_json: bool) -> None:
    """Forecast a queue's SLA, its backlog's end and the robots it needs."""
    forecast = Remote().call("GET", f"/queues/{segment(queue)}/forecast", robots=robots)
    if as_json:
        return print_json(forecast)
    finish = forecast["finish_at"] or {}
    shown = {
        "State": forecast["state"],
        "Note": forecast["note"],
        "In SLA": forecast["in_sla"],
        "At risk": forecast["at_risk"],
        "Out of SLA": forecast["out_of_sla"],
        "Already late": forecast["already_late"],
        "Robots": forecast["robots"],
        "Robots needed": forecast["robots_needed"],
        "Ends, early (p10)": finish.get("p10"),
        "Ends, likely (p50)": finish.get("p50"),
        "Ends, late (p90)": finish.get("p90"),
        "Plain estimate": forecast["plain_finish_at"],
        "Mean time an item": duration(forecast["mean_seconds"]),
        "Attempts measured": forecast["sample_size"],
    }
    return print_record(shown, as_json)
