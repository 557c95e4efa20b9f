"""See what needs action, and how queues, robots and schedules are doing."""

from typing import Any

import click

from relevo.cli.figures import duration, percent
from relevo.cli.options import filter_option
from relevo.cli.output import Column, json_option, print_done, print_json, print_record, print_rows
from relevo.cli.remote import Remote, segment


@click.group("monitor", invoke_without_command=True)
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """See what needs action, and how queues, robots and schedules are doing.

    Alone, it lists what needs action now.
    """
    if context.invoked_subcommand is None:
        columns: dict[str, Column] = {
            "What": "kind",
            "Where": lambda concern: concern["queue"] or f"schedule {concern['schedule']}",
            "Since": "since",
            "Details": "message",
        }
        print_rows(Remote().call("GET", "/monitoring/attention")["concerns"], columns, as_json, "Nothing needs action.")


@command.command()
@json_option
def queues(as_json: bool) -> None:
    """Show how every queue stands."""
    columns: dict[str, Column] = {
        "Queue": "name",
        "State": lambda queue: "paused" if queue["paused"] else "outage" if queue["breaker"] else "open",
        "New": lambda queue: queue["counts"]["new"],
        "In progress": lambda queue: queue["counts"]["in_progress"],
        "Successful": lambda queue: queue["counts"]["successful"],
        "Failed": lambda queue: queue["counts"]["failed"],
        "Abandoned": lambda queue: queue["counts"]["abandoned"],
        "Longest wait": lambda queue: queue["oldest_waiting"] and duration(queue["oldest_waiting"]["seconds"]),
        "Robots": "robots",
        "SLA": lambda queue: queue["sla"] and queue["sla"]["state"],
    }
    print_rows(Remote().call("GET", "/monitoring/queues")["queues"], columns, as_json)


@command.command()
@click.argument("queue")
@click.option("--period", type=click.Choice(["hour", "day", "week", "month"]), default="day", show_default=True)
@json_option
def history(queue: str, period: str, as_json: bool) -> None:
    """Show what became of a queue's items. Steps in which nothing happened are left out."""
    found = Remote().call("GET", f"/queues/{segment(queue)}/history", period=period)
    if as_json:
        return print_json(found)
    events = ("new", "in_progress", "successful", "failed", "abandoned", "retried", "deleted", "postponed")
    spans = [span for span in found["series"] if any(span[event] for event in events)]
    columns: dict[str, Column] = {name.replace("_", " ").capitalize(): name for name in ("start", *events)}
    print_rows([*spans, found["total"] | {"start": "Total"}], columns, as_json)
    figures = {
        "Mean handling time": duration(found["total"]["mean_seconds"]),
        "p95 handling time": duration(found["p95_seconds"]),
        "Most retries": found["most_retries"],
    }
    return print_record(figures, as_json)


@command.command()
@click.argument("queue")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@filter_option
@json_option
def errors(queue: str, limit: int, filter: str | None, as_json: bool) -> None:
    """List a queue's latest errors that nobody has dismissed."""
    names = ("id", "at", "item_id", "reference", "robot", "kind", "code", "reason")
    entries = Remote().each(f"/queues/{segment(queue)}/errors", limit, filter=filter)
    print_rows(entries, {name.replace("_id", "").capitalize(): name for name in names}, as_json, "No errors.")


@command.command()
@click.argument("queue")
@click.argument("ids", nargs=-1, type=int)
@click.option("--all", "everything", is_flag=True, help="All that are listed now.")
@json_option
def dismiss(queue: str, ids: tuple[int, ...], everything: bool, as_json: bool) -> None:
    """Take errors off a queue's list, by their ids in it. The items stay as they are."""
    if bool(ids) == everything:
        raise click.UsageError("Give either the errors' ids or --all.")
    remote, path = Remote(), f"/queues/{segment(queue)}/errors"
    chosen = ids or [entry["id"] for entry in remote.each(path, 1_000)]
    reply = remote.call("POST", f"{path}/dismiss", {"ids": chosen})
    print_done(reply, f"Dismissed {reply['dismissed']:,}.", as_json)


@command.command()
@click.argument("item", type=int)
@json_option
def why(item: int, as_json: bool) -> None:
    """Say why an item is waiting."""
    reasons = Remote().call("GET", f"/items/{item}/why-waiting")["reasons"]
    print_rows(reasons, {"Reason": "code", "Details": "message", "Until": "until"}, as_json)


@command.command()
@filter_option
@json_option
def robots(filter: str | None, as_json: bool) -> None:
    """Show when each robot was last seen, and what it holds."""
    columns: dict[str, Column] = {
        "Robot": "name",
        "State": lambda robot: "busy" if robot["holding"] else "idle" if robot["working"] else "away",
        "Last seen": lambda robot: robot["last_seen_at"] or "never",
        "Queues": lambda robot: ", ".join(robot["queues"]),
        "Holding": "holding",
        "Items": lambda robot: ", ".join(str(item["id"]) for item in robot["items"]),
    }
    print_rows(Remote().each("/monitoring/robots", filter=filter), columns, as_json)


@command.command()
@click.argument("name", required=False)
@json_option
def schedules(name: str | None, as_json: bool) -> None:
    """Show coming runs, success rates and durations, of one schedule or all."""
    health = Remote().call("GET", "/monitoring/schedules", schedule=name)
    if as_json:
        return print_json(health)
    coming = health["next_24_hours"]
    figures = {
        "Runs in the next 24 hours": f"{'over ' * coming['more']}{coming['count']:,}",
        "Running": health["running"],
        "Waiting": health["waiting"],
        "Open incidents": health["open_incidents"],
        "Last 7 days": _runs(health["last_7_days"]),
        "Last 30 days": _runs(health["last_30_days"]),
        "Mean duration, 7 days": duration(health["last_7_days"]["mean_seconds"]),
        "Against the 7 before": percent(health["duration_trend"], "+"),
    }
    print_record(figures, as_json)
    failing: dict[str, Column] = {"Fails most": "schedule", "Last 30 days": lambda row: _runs(row["runs"])}
    return print_rows(health["most_failing"], failing, as_json, "No run has failed or been missed in 30 days.")


def _runs(runs: Any) -> str:
    if runs["success_rate"] is None:
        return "no runs"
    return f"{percent(runs['success_rate'])} successful; {runs['failed']:,} failed, {runs['missed']:,} missed"
