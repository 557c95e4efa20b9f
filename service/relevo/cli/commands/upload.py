"""Add the rows of a CSV file or a workbook to a queue."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import httpx
from rich.console import Console
from rich.progress import Progress
from tzlocal import get_localzone_name

from relevo.cli.output import Column, cell, json_option, print_json, print_rows
from relevo.cli.remote import Remote, parse_json, segment
from relevo.cli.spreadsheets import format_of, output_path, save

BLOCK_BYTES = 256 * 1024
SHOWN_PROBLEMS = 20
MODES = ["all_or_nothing", "independent", "stop_on_first_failure"]


@click.command("upload")
@click.argument("queue")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--mode", type=click.Choice(MODES), default=MODES[0], show_default=True, help="What a bad row does.")
@click.option("--on-duplicate", type=click.Choice(["reject", "skip"]), default="reject", show_default=True)
@click.option("--dry-run", is_flag=True, help="Show what would be added, and add nothing.")
@click.option("--rejected", type=output_path, help="Save all rejected rows in this .csv or .xlsx file, to mend.")
@click.option("--column", "mapped", multiple=True, metavar="HEADER=TARGET", help="Such as 'Invoice no=reference'.")
@click.option("--sheet", help="The workbook's sheet.")
@click.option("--header-row", type=int, help="The number of the row with the headers.")
@click.option("--delimiter", type=click.Choice([",", ";", "tab", "|"]))
@click.option("--encoding", help="Such as cp1250 or shift_jis.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]))
@click.option("--timezone", help="Of times with no offset.  [default: this machine's]")
@click.option("--idempotency-key", help="Running the command again with the same key adds nothing twice.")
@json_option
def command(
    queue: str,
    file: Path,
    rejected: Path | None,
    mapped: tuple[str, ...],
    idempotency_key: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Add the rows of FILE, a CSV file or a workbook, to QUEUE. Exits with 1 if any row is rejected."""
    options |= {"filename": file.name, "columns": json.dumps(dict(map(_mapping, mapped)))}
    query = {name: value for name, value in options.items() if value is not None}
    query.setdefault("timezone", get_localzone_name() or "UTC")
    headers = {"Idempotency-Key": idempotency_key.encode()} if idempotency_key else {}
    if rejected:  # First, since afterwards the rows that were added would count as duplicates.
        if rejected.resolve() == file.resolve():
            raise click.UsageError("--rejected would overwrite FILE; give it another name.")
        with _sending(queue, file, query | {"rejected_as": format_of(rejected)}, {}) as reply:
            save(reply, rejected)
    with _sending(queue, file, query, headers) as reply:
        report = parse_json(reply.read(), "The report")
    if as_json:
        print_json(report)
    else:
        _print_report(report)
    if report["rejected"]:
        raise click.exceptions.Exit(1)


def _mapping(text: str) -> tuple[str, str | None]:
    header, equals, target = text.rpartition("=")
    if not equals:
        raise click.UsageError(f"--column {text} must be HEADER=TARGET, or HEADER= to leave the column out.")
    return header, target or None


@contextmanager
def _sending(queue: str, file: Path, query: dict[str, Any], headers: dict[str, bytes]) -> Iterator[httpx.Response]:
    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)

    def blocks() -> Iterator[bytes]:
        with progress.open(file, "rb", description="Sending") as content:
            yield from iter(lambda: content.read(BLOCK_BYTES), b"")
        progress.add_task("Reading the rows", total=None)

    route = f"/queues/{segment(queue)}/uploads"
    with progress, Remote().stream("POST", route, 422, content=blocks(), params=query, headers=headers) as reply:
        progress.stop()
        yield reply


def _print_report(report: dict[str, Any]) -> None:
    detected = report["detected"]
    found = (f"{name} {detected[name]!r}" for name in ("sheet", "encoding", "delimiter") if detected[name])
    headers = ", ".join(column["header"] for column in detected["columns"] if column["header"])
    click.echo(cell(f"Read with {', '.join(found)}. The headers are row {detected['header_row']}: {headers}").plain)
    if report["dry_run"]:
        _print_preview(report)
    if problems := report["problems"][:SHOWN_PROBLEMS]:
        print_rows(problems, {"Row": "row", "Problem": "detail"}, as_json=False)
        if (more := report["rejected"] + report["skipped"] - len(problems)) > 0:
            click.echo(f"... and {more:,} more. --rejected FILE saves all the rejected rows.")
    click.echo(
        "{ready:,} ready, {invalid:,} invalid, {repeated:,} repeated in the file, "
        "{already_in_queue:,} already in the queue.".format_map(report)
    )
    if report["dry_run"]:
        click.echo("Dry run: {added:,} would be added.".format_map(report))
    elif report["batch_id"]:
        click.echo("Batch {batch_id}: {added:,} added, {skipped:,} skipped, {rejected:,} rejected.".format_map(report))
    elif not report["invalid"] and report["repeated"] + report["already_in_queue"]:
        click.echo("Nothing was added. To pass over duplicates, use --on-duplicate skip.")
    else:
        mend = ", or add the others with --mode independent" if report["ready"] else ""
        click.echo(f"Nothing was added. Mend these rows{mend}.")


def _print_preview(report: dict[str, Any]) -> None:
    names = {"Reference": "reference", "Priority": "priority", "Deadline": "due_at", "Postpone": "defer_until"}
    used = {title: name for title, name in names.items() if any(row[name] for row in report["preview"])}
    columns: dict[str, Column] = {"Row": "row", **used, "Data": "data"}
    print_rows(report["preview"], columns, as_json=False, empty="No row is ready.")
