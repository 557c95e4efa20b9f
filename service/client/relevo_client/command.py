"""Makes any program a robot.

COMMAND runs once for each item, with the item's JSON on its standard input. Exit status 0 is success, 65 a business
error, and any other an application error with stderr as its details. Stdout is the item's output.
The robot connects to RELEVO_URL with RELEVO_TOKEN.
"""

import argparse
import asyncio
import errno
import logging
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import msgspec

from relevo_client.client import AsyncClient
from relevo_client.connection import log
from relevo_client.errors import RelevoError, Unreachable
from relevo_client.robot import LEASE_SECONDS
from relevo_client.wrapped import ITEM_VARIABLE, SOCKET_VARIABLE, Message, tell_robot, wrapped_command

_BAD_SCRIPT = (errno.ENOENT, errno.ENOEXEC)


def _json(text: str) -> msgspec.Raw:
    try:
        return msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="relevo-robot",
        usage="%(prog)s [OPTIONS] QUEUE... -- COMMAND [ARGUMENT...]",
        description=__doc__,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument("queues", nargs="*", metavar="QUEUE", default=[])
    parser.add_argument("--until-idle", action="store_true", help="exit when no item is ready, instead of waiting")
    parser.add_argument("--max-items", type=int, metavar="N", help="exit after this many items")
    parser.add_argument("--lease-seconds", type=int, metavar="N", help=f"default: {LEASE_SECONDS}")
    parser.add_argument("--strategy", choices=["priority", "round_robin", "fair"], help="how several queues share")
    parser.add_argument("--reference", metavar="TEXT", help="take only items with this reference")
    parser.add_argument("--reference-prefix", metavar="TEXT", help="take only items whose reference starts so")
    parser.add_argument("--quiet", action="store_true", help="print no line for each item")
    inside = parser.add_argument_group("run by COMMAND itself, about its item")
    inside.add_argument("--no-return", action="store_true", help="pass the point of no return; go on only on status 0")
    inside.add_argument("--progress", metavar="TEXT")
    inside.add_argument("--log", metavar="TEXT")
    inside.add_argument("--checkpoint", metavar="JSON", type=_json)
    inside.add_argument("--attach", metavar="FILE", type=lambda path: str(Path(path).absolute()))
    inside.add_argument("--postpone", metavar="SECONDS", type=float, help="takes effect when COMMAND exits with 0")
    return parser


async def _work(queues: list[str], command: list[str], options: dict[str, Any]) -> None:
    async with AsyncClient() as client, wrapped_command(command, client.stop) as handler:
        await client.work(queues, handler, **options)
    if error := handler.start_error:
        mend = " A script needs a `#!` line that names a program, and Unix line ends."
        sys.exit(f"relevo-robot: cannot run {command[0]!r}: {error.strerror}.{mend * (error.errno in _BAD_SCRIPT)}")


def main() -> None:
    arguments, parser = sys.argv[1:], _parser()
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options, command = vars(parser.parse_intermixed_args(arguments[:split])), arguments[split + 1 :]
    queues, quiet = options.pop("queues"), options.pop("quiet", False)
    told = {name: options.pop(name) for name in Message.__struct_fields__ if name in options}
    if told and (queues or command or SOCKET_VARIABLE not in os.environ):
        parser.error(f"--{next(iter(told)).replace('_', '-')} is for a command that relevo-robot is running")
    if not told and not (queues and command):
        parser.error("name a queue, then --, then the command: relevo-robot invoices -- ./post.sh")
    if command and not shutil.which(command[0]):  # Or it would fail every item in the queue.
        parser.error(f"cannot run {command[0]!r}: it does not exist or is not executable")
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    try:
        if not told:
            asyncio.run(_work(queues, command, options))
        elif refusal := tell_robot(Message(os.environ.get(ITEM_VARIABLE, ""), **told)):
            sys.exit(f"relevo-robot: {refusal}")
    except (RelevoError, Unreachable, OSError, ValueError) as error:
        sys.exit(f"relevo-robot: {error}")


if __name__ == "__main__":
    main()
