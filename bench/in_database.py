"""Runs a benchmark that writes its own data straight into the database."""

import argparse
import asyncio
from collections.abc import Awaitable, Callable

import asyncpg

from bench.stack import Stack, machine, running_stack

Measure = Callable[[Stack, asyncpg.Connection, argparse.Namespace], Awaitable[None]]


def run(measure: Measure, description: str, **sizes: int) -> None:
    """Each size is an option, with its default."""
    parser = argparse.ArgumentParser(description=description)
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default:,}")
    options = parser.parse_args()

    async def connected(stack: Stack) -> None:
        async with stack.connection() as conn:
            await measure(stack, conn, options)

    print(machine())
    with running_stack() as stack:
        asyncio.run(connected(stack))
