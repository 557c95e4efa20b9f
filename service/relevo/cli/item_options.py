"""What the commands about items share: their options, their table, and acting on many at once."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from relevo.cli.options import DURATION, all_of, given, pairs
from relevo.cli.output import cell, json_option, print_json, print_rows
from relevo.cli.remote import Remote, parse_json

SHOWN_REFUSALS = 20
PRIORITY = click.Choice(["critical", "high", "normal", "low", "very_low"])

item_argument = click.argument("item_id", metavar="ID", type=int)
item_filter_option = click.option("--filter", help="Such as \"status eq 'failed' and data/cost_centre eq '42'\".")
limit_option = click.option("--limit", type=click.IntRange(1), default=100, show_default=True)


class _When(click.ParamType):  # type: ignore[type-arg]
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            if value.startswith("+"):
                return (datetime.now(UTC) + timedelta(seconds=DURATION.convert(value[1:], param, ctx))).isoformat()
            return datetime.fromisoformat(value).astimezone(UTC).isoformat()
        except (ValueError, OverflowError):
            self.fail(f"{value} is not a time such as 2027-03-04T09:00 (local), 2027-03-04T09:00Z or +2h.", param, ctx)


WHEN = _When()


data_options = all_of(
    click.option("--data", metavar="JSON", help="An object, or - to read it from standard input."),
    click.option("--set", "texts", multiple=True, metavar="KEY=TEXT", help="One key of the data. Repeatable."),
)
selection_options = all_of(
    click.argument("ids", nargs=-1, type=int),
    click.option("--queue", help="With --filter: only this queue's items."),
    item_filter_option,
    click.option("--dry-run", is_flag=True, help="Only count the items."),
    click.option("--yes", is_flag=True, help="With --filter: do not ask first."),
    json_option,
)


def data_from(data: str | None, texts: Sequence[str]) -> dict[str, Any] | None:
    if data is None and not texts:
        return None
    document = {} if data is None else parse_json(sys.stdin.buffer.read() if data == "-" else data, "--data")
    if not isinstance(document, dict):
        raise click.BadParameter('it must be a JSON object, such as {"invoice": 7}.', param_hint="--data")
    return document | pairs(texts, "--set")


def print_items(items: Sequence[Any], as_json: bool) -> None:
    columns = {name.capitalize(): name for name in ("id", "queue", "status", "reference", "priority")}
    print_rows(items, {**columns, "Created": "created_at", "Error": _error}, as_json, "No items.")


def _error(item: Any) -> str | None:
    reason = item["error"] and item["error"]["reason"][:80]
    return f"Outcome unknown. {reason}" if item["outcome_unknown"] else reason


def act(
    action: dict[str, object],
    done: str,
    ids: Sequence[int],
    queue: str | None,
    filter: str | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Runs a bulk action on what `selection_options` chose. `done` is its past tense. Exits with 1 on a refusal."""
    if bool(ids) == (filter is not None):
        raise click.UsageError("Give either the items' ids or --filter.")
    remote, body = Remote(), action | given(ids=ids, queue=queue, filter=filter)
    if dry_run or not (ids or yes):
        report = remote.call("POST", "/items/actions", body | {"dry_run": True})
        if dry_run and as_json:
            return print_json(report)
        click.echo(f"{report['count']:,} selected.", err=as_json)
        if dry_run:
            return None
        if report["count"]:
            click.confirm(f"They will be {done}. Go on?", abort=True, err=True)
        body["expected_count"] = report["count"]
    report = remote.call("POST", "/items/actions", body)
    if as_json:
        print_json(report)
    else:
        _summarise(report, done)
    if report["refused"]:
        raise click.exceptions.Exit(1)
    return None


def _summarise(report: Any, done: str) -> None:
    refusals = [verdict for verdict in report["results"] if not verdict["ok"]]
    for verdict in refusals[:SHOWN_REFUSALS]:
        click.echo(cell(f"{verdict['id']}: {verdict['detail']}").plain)
    summary = f"{report['done']:,} {done}"
    if report["count"] == 1 and "new_id" in report["results"][0]:
        summary += f", as item {report['results'][0]['new_id']}"
    if refusals:
        summary += f"; {len(refusals):,} refused" + (" (--json lists all)" if len(refusals) > SHOWN_REFUSALS else "")
    click.echo(f"{summary}.")
