"""How commands print: tables for people, JSON for scripts."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

import click
import msgspec
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")

Column = str | Callable[[Any], object]  # A key of the row, or a function of it.

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_INSTANT = re.compile(r"[12]\d{3}-\d\d-\d\dT[\d:.]+Z")


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value), indent=2))


def print_done(reply: object, sentence: str, as_json: bool) -> None:
    """For a reply with no body, the JSON is an empty object."""
    return print_json({} if reply is None else reply) if as_json else click.echo(cell(sentence))


def print_rows(
    rows: Sequence[Any], columns: Mapping[str, Column], as_json: bool, empty: str = "Nothing found."
) -> None:
    if as_json:
        return print_json(rows)
    if not rows:
        return click.echo(empty)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for title in columns:
        table.add_column(Text(title), overflow="fold")
    for row in rows:
        table.add_row(*(cell(row[column] if isinstance(column, str) else column(row)) for column in columns.values()))
    return _console().print(table)


def print_record(record: Mapping[str, Any], as_json: bool) -> None:
    """One object, leaving out what is unset."""
    if as_json:
        return print_json(record)
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(style="bold")
    table.add_column(overflow="fold")
    for name, value in record.items():
        if value not in (None, "", [], {}):
            table.add_row(Text(name), cell(value))
    return _console().print(table)


def cell(value: object) -> Text:
    """Users' text stays text: it is neither markup nor a terminal's control codes. Times are local."""
    if value is None:
        return Text("")
    if isinstance(value, str) and _INSTANT.fullmatch(value):
        return Text(f"{datetime.fromisoformat(value).astimezone():%Y-%m-%d %H:%M:%S %Z}")
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return Text(_CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text))


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else 400)
