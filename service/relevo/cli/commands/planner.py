"""See the runs to come, and where they collide."""

from datetime import datetime, timedelta
from math import ceil
from pathlib import Path
from typing import Any

import click
import tzlocal

from relevo.cli.options import given
from relevo.cli.output import Column, cell, json_option, print_json, print_record, print_rows
from relevo.cli.remote import Remote, segment
from relevo.cli.spreadsheets import output_path, save


def _duration(seconds: Any) -> str:
    """A decimal arrives as its JSON text."""
    return "" if seconds is None else str(timedelta(seconds=round(float(cell(seconds).plain))))


_TABLES: dict[str, tuple[str, dict[str, Column]]] = {
    "schedules": (
        "Schedules",
        {
            "Name": "name",
            "Runs": "run_count",
            "First run": lambda row: next(iter(row["runs"]), None),
            "Lasts": lambda row: _duration(row["duration_seconds"]),
            "Known from": "duration_source",
            "Services": lambda row: ", ".join(dict.fromkeys(hold["service"] for hold in row["holds"])),
        },
    ),
    "load": ("Load", {"Date": "date", "Runs": "runs", "Busy": lambda row: _duration(row["busy_seconds"])}),
    "gaps": ("Free gaps", {"From": "from", "To": "to", "Lasts": lambda row: _duration(row["seconds"])}),
    "collisions": (
        "Collisions",
        {
            "Service": "service",
            "Account": "account",
            "From": "from",
            "To": "to",
            "Schedules": lambda row: " + ".join(row["schedules"]),
            "Kind": lambda row: "near" if row["near"] else "overlap",
        },
    ),
    "self_overlaps": ("Due while still running", {"Schedule": "schedule", "Runs": "count", "First": "first_at"}),
    "unplanned": ("Not planned", {"Schedule": "name", "Why": "reason"}),
    "hot_spots": (
        "Hot spots of work that no schedule started",
        {
            "Queue": "queue",
            "When": lambda row: f"{row['weekday']} {row['hour']:02}:00",
            "Items": "items",
            "Work": lambda row: _duration(row["work_seconds"]),
            "Services": lambda row: ", ".join(row["services"]),
        },
    ),
}


@click.command("planner")
@click.option("--from", "from_", metavar="DATE", help="The first day, or a date-time. Default: today.")
@click.option("--to", metavar="DATE", help="The last day, or a date-time. Default: a week on.")
@click.option("--month", metavar="YYYY-MM", help="Plan a calendar month.")
@click.option("--timezone", default=tzlocal.get_localzone_name, help="Where days begin. Default: this machine's zone.")
@click.option("--history-days", type=int, help="Average the runs of the last 7, 14, 30 (default), 60 or 90 days.")
@click.option("--margin-seconds", type=int, help="Also report uses of a service that are closer than this.")
@click.option("--suggest", metavar="SCHEDULE", help="Find the nearest time at which it collides with nothing.")
@click.option("--export", "pdf", type=output_path, help="Save a PDF of --month, or of the week that holds --from.")
@click.option("--rows", default=30, type=click.IntRange(min=1), show_default=True, help="Rows of each table.")
@json_option
def command(from_: str | None, suggest: str | None, pdf: Path | None, rows: int, as_json: bool, **query: Any) -> None:
    """Show coming runs, load, free gaps and collisions."""
    query["from"] = from_
    if pdf:
        return _export(pdf, query)
    if suggest is not None:
        return print_record(Remote().call("GET", f"/planner/suggestions/{segment(suggest)}", **query), as_json)
    plan = Remote().call("GET", "/planner", **query)
    if as_json:
        return print_json(plan)
    for key, (title, columns) in _TABLES.items():
        if plan[key] or key in ("schedules", "collisions"):
            click.secho(title + (f" (first {rows} of {len(plan[key]):,})" if len(plan[key]) > rows else ""), bold=True)
            print_rows(plan[key][:rows], columns, as_json=False, empty="None found.")
            click.echo()
    notes = {"Unchecked": ", ".join(plan["unchecked"]), "Cut short": "\n".join(plan["truncated"])}
    return print_record(notes, as_json=False)


def _export(pdf: Path, query: dict[str, Any]) -> None:
    if query["to"] or (query["month"] and query["from"]):
        raise click.UsageError("A PDF covers a week or a month; give either --from or --month.")
    params = given(
        date=f"{query['month']}-01" if query["month"] else query["from"] or str(datetime.now().astimezone().date()),
        view="month" if query["month"] else "week",
        timezone=query["timezone"],
        history_days=query["history_days"],
        margin_minutes=ceil((query["margin_seconds"] or 0) / 60),
    )
    with Remote().stream("GET", "/planner/export", params=params) as reply:
        save(reply, pdf)
