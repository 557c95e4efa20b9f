"""Create, control and look back on schedules."""

from typing import Any

import click

from relevo.cli.named import delete_command, rename_command, show_command
from relevo.cli.options import DURATION, filter_option, given
from relevo.cli.output import Column, json_option, print_json, print_record, print_rows
from relevo.cli.queue_options import PRIORITY
from relevo.cli.remote import Remote, segment
from relevo.cli.schedule_comments import COMMENTS
from relevo.cli.schedule_options import instant, json_value, schedule_options, schedule_settings, timing_options

reason_option = click.option("--reason", help="Shown in the history.")
count_option = click.option("--count", default=5, help="How many runs.")


@click.group("schedules", commands=COMMENTS)
def command() -> None:
    """Create, control and look back on schedules."""


@command.command()
@click.argument("name")
@schedule_options
@json_option
def create(name: str, as_json: bool, **options: Any) -> None:
    """Create a schedule. A duration is seconds, or a number with s, m, h or d."""
    print_record(Remote().call("POST", "/schedules", {"name": name} | schedule_settings(options)), as_json)


@command.command()
@click.argument("name")
@schedule_options
@json_option
def edit(name: str, as_json: bool, **options: Any) -> None:
    """Change the settings that are given, and leave the rest. --data is merged into the data."""
    remote = Remote()
    patch = schedule_settings(options, remote.call("GET", _url(name)))
    print_record(remote.call("PATCH", _url(name), patch), as_json)


@command.command("list")
@filter_option
@json_option
def list_schedules(filter: str | None, as_json: bool) -> None:
    """List the schedules that you see."""
    columns = {"Name": "name", "Queue": "queue", "Rule": "rule", "Next run": "next_run_at", "Last": "last_state"}
    note = {"Note": lambda schedule: "paused" if schedule["paused"] else schedule["problem"]}
    print_rows(Remote().each("/schedules", filter=filter), {**columns, **note}, as_json)


@command.command()
@timing_options
@count_option
@json_option
def preview(count: int, as_json: bool, **options: Any) -> None:
    """Say when a timing would fire, without saving it."""
    found = Remote().call("POST", "/schedules/preview", schedule_settings(options) | {"count": count})
    if as_json:
        return print_json(found)
    print_record({"rule": found["description"]}, False)
    return print_rows(found["runs"], {"Next runs": str}, False)


@command.command("next")
@click.argument("names", nargs=-1)
@count_option
@json_option
def next_runs(names: tuple[str, ...], count: int, as_json: bool) -> None:
    """List the next runs of these schedules, or of all."""
    found = Remote().each("/next-runs", **given(schedule=names), count=count)
    runs = sorted((at, each["schedule"]) for each in found for at in each["runs"])
    print_rows([{"at": at, "schedule": name} for at, name in runs], {"At": "at", "Schedule": "schedule"}, as_json)


@command.command()
@click.argument("name")
@click.option("--until", callback=instant, help="Resume at this time.")
@reason_option
@json_option
def pause(name: str, as_json: bool, **request: Any) -> None:
    """Let no slot fall due."""
    _print_next(Remote().call("POST", f"{_url(name)}/pause", request), as_json)


@command.command()
@click.argument("name")
@reason_option
@json_option
def resume(name: str, as_json: bool, **request: Any) -> None:
    """Go on from now, with no catch-up."""
    _print_next(Remote().call("POST", f"{_url(name)}/resume", request), as_json)


@command.command()
@click.argument("name")
@click.argument("to", callback=instant)
@reason_option
@json_option
def move(name: str, as_json: bool, **request: Any) -> None:
    """Move the next run to a time such as 2030-01-31T08:30."""
    _print_next(Remote().call("POST", f"{_url(name)}/move", request), as_json)


@command.command()
@click.argument("name")
@click.option("--priority", type=PRIORITY, help="Critical, unless given.")
@click.option("--data", callback=json_value, help="JSON, in place of the schedule's data.")
@reason_option
@json_option
def run(name: str, as_json: bool, **request: Any) -> None:
    """Start an extra run now."""
    print_record(Remote().call("POST", f"{_url(name)}/run", given(**request)), as_json)


@command.command()
@click.argument("run_id", type=int)
@reason_option
@json_option
def cancel(run_id: int, as_json: bool, **request: Any) -> None:
    """Cancel a run that is waiting."""
    print_record(Remote().call("POST", f"/runs/{run_id}/cancel", request), as_json)


@command.command()
@click.argument("run_id", type=int)
@click.option("--grace", "grace_seconds", type=DURATION, help="End it by force after this long; 2m unless given.")
@reason_option
@json_option
def stop(run_id: int, as_json: bool, **request: Any) -> None:
    """Stop a run that is in progress."""
    print_record(Remote().call("POST", f"/runs/{run_id}/stop", given(**request)), as_json)


@command.command("runs")
@click.argument("name", required=False)
@filter_option
@click.option("--limit", default=50, type=click.IntRange(1), help="How many slots.")
@json_option
def list_runs(name: str | None, filter: str | None, limit: int, as_json: bool) -> None:
    """List the runs of one schedule or of all, newest first, with the slots that did not run."""
    columns = {"Run": "id", "Schedule": "schedule", "For": "scheduled_for", "State": "state", "By": "by"}
    more: dict[str, Column] = {
        "Seconds": "duration_seconds",
        "Why": lambda run: (run["detail"] or run["reason"] or "") + f" ({run['slots']:,} slots)" * (run["slots"] > 1),
        "After": lambda run: "; ".join(f"{each['action']}: {each['reason'] or '-'}" for each in run["events"]),
    }
    print_rows(Remote().each("/runs", limit, schedule=name, filter=filter), {**columns, **more}, as_json)


@command.command("show-run")
@click.argument("run_id", type=int)
@json_option
def show_run(run_id: int, as_json: bool) -> None:
    """Show a run with each attempt's input, output, error, logs and steps."""
    remote = Remote()
    found = remote.call("GET", f"/runs/{run_id}")
    for item in found["items"]:
        if item.pop("truncated"):
            item |= {part: remote.each(f"/items/{item['id']}/{part}") for part in ("logs", "steps")}
    if as_json:
        return print_json(found)
    print_record(found | {"items": None}, False)
    for item in found["items"]:
        click.echo()
        shown = ("id", "status", "robot", "started_at", "finished_at", "data", "output", "error", "steps", "logs")
        print_record({name: item[name] for name in shown}, False)
    return None


@command.command()
@click.argument("name")
@filter_option
@json_option
def events(name: str, filter: str | None, as_json: bool) -> None:
    """List what people did to a schedule, and why."""
    columns = {"At": "at", "Action": "action", "By": "by", "Reason": "reason"}
    print_rows(Remote().each(f"{_url(name)}/events", filter=filter), columns, as_json)


def _url(name: str) -> str:
    return f"/schedules/{segment(name)}"


def _print_next(schedule: dict[str, Any], as_json: bool) -> None:
    shown = schedule.keys() if as_json else ("name", "paused", "paused_until", "next_run_at")
    print_record({name: schedule[name] for name in shown}, as_json)


command.add_command(rename_command("/schedules", "Rename a schedule. Later runs have the new name in their reference."))
command.add_command(show_command("/schedules", "Show a schedule's settings."))
command.add_command(
    delete_command(
        "/schedules",
        "Delete a schedule and cancel its waiting runs. Its history stays.",
        "Delete the schedule and cancel its waiting runs?",
    )
)
