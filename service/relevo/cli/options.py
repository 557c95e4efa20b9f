"""Options that several admin commands share."""

import re
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, TypeVar
from urllib.parse import quote

import click

from relevo.base.durations import parse_duration

Command = TypeVar("Command", bound=Callable[..., Any])

filter_option = click.option("--filter", help="A condition, such as \"startswith(name, 'a')\".")


class _Duration(click.ParamType):  # type: ignore[type-arg]
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | float:
        try:
            return parse_duration(f"{value} s" if re.fullmatch(r"[0-9.]+", str(value)) else value)
        except ValueError:
            self.fail(f"{value} is not a duration such as 90, 30s, 5m, 8h or 7d.", param, ctx)


DURATION = _Duration()


def all_of(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several options as one decorator."""
    return lambda function: reduce(lambda decorated, option: option(decorated), reversed(options), function)


def given(**options: object) -> dict[str, Any]:
    """Those that were on the command line."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def pairs(texts: Iterable[str], option: str) -> dict[str, str]:
    split = [text.partition("=") for text in texts]
    if not all(sign for _, sign, _ in split):
        raise click.BadParameter("write it as KEY=VALUE.", param_hint=option)
    return {key: value for key, _, value in split}


def folder_path(path: str) -> str:
    """As the end of a URL's path. Dots are escaped, or `..` would climb out of it."""
    return quote(path.strip("/")).replace(".", "%2E")
