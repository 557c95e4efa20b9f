"""Several options as one decorator, for commands that share them."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

Command = TypeVar("Command", bound=Callable[..., Any])


def all_of(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    return lambda function: reduce(lambda decorated, option: option(decorated), reversed(options), function)
