"""Keeps planning from holding up the robots that share its event loop.

A thread would not do: it holds the interpreter for 5 ms each time the loop touches a socket.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable
from itertools import islice
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")

SLICE_SECONDS = 0.001
CHUNK = 2_000


class Effort:
    def __init__(self) -> None:
        self.truncated: list[str] = []
        self._due = 0.0

    async def give_way(self) -> None:
        """Call between small pieces of work."""
        if perf_counter() > self._due:
            await asyncio.sleep(0)
            self._due = perf_counter() + SLICE_SECONDS

    async def chunks(self, values: Iterable[T], size: int = CHUNK) -> AsyncIterator[list[T]]:
        rest = iter(values)
        while True:
            await self.give_way()
            if not (chunk := list(islice(rest, size))):
                return
            yield chunk


def fair_share(wants: list[int], budget: int) -> int:
    """The most that any one may have, so that small wants are met in full and the total fits the budget."""
    for served, want in enumerate(sorted(wants)):
        if want > (share := budget // (len(wants) - served)):
            return share
        budget -= want
    return max(wants, default=0)


def some_names(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
