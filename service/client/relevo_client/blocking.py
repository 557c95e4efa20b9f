"""The library is written once, as coroutines. Over blocking sockets they never suspend, so they need no event loop."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def finish(coroutine: Coroutine[Any, Any, R]) -> R:
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: R = end.value
        return result
    raise RuntimeError("A blocking call tried to wait on an event loop.")


def blocking(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]) -> Callable[Concatenate[Any, P], R]:
    """The blocking form of an async method, for a class whose `_connection` blocks."""

    @wraps(method)
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> R:
        return finish(method(self, *arguments, **options))

    return call
