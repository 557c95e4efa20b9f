"""Robots as real processes, and a proxy that loses replies."""

import asyncio
import os
import re
import sys
from contextlib import asynccontextmanager

from tests.support.service import eventually


@asynccontextmanager
async def process(service, *arguments, env=None, **options):
    own = {"RELEVO_URL": service.url, "RELEVO_TOKEN": service.admin.token}
    path = {"PATH": f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"}  # noqa: PTH120
    running = await asyncio.create_subprocess_exec(
        *map(str, arguments),
        env=os.environ | own | path | (env or {}),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        **options,
    )
    try:
        yield running
    finally:
        if running.returncode is None:
            running.kill()
        await running.wait()


def python_robot(service, source, **options):
    return process(service, sys.executable, "-c", source, **options)


async def ended(running, status=0):
    """What it printed on stdout and stderr."""
    async with asyncio.timeout(60):  # Not `communicate`, which since Python 3.12 closes the robot's stdin.
        stdout, stderr, _ = await asyncio.gather(running.stdout.read(), running.stderr.read(), running.wait())
    assert running.returncode == status, stderr.decode()
    return stdout.decode(), stderr.decode()


async def item_with(admin, item, **fields):
    """The item, once it has these values."""

    async def matching():
        now = await admin.item(item)
        return now if all(now[name] == value for name, value in fields.items()) else None

    return await eventually(matching)


class Proxy:
    """`fate(request)` gives "pass", "lose" (the service acts, but its reply is dropped) or "503"."""

    def __init__(self, service, fate=lambda request: "pass"):
        self._port, self.fate, self.fates = int(service.url.rpartition(":")[2]), fate, []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _serve(self, reader, writer):
        try:
            while True:
                request = await _message(reader)
                self.fates.append(fate := self.fate(request))
                if fate == "503":
                    writer.write(b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n")
                    continue
                from_service, to_service = await asyncio.open_connection("127.0.0.1", self._port)
                to_service.write(request)
                reply = await _message(from_service)
                to_service.close()
                if fate == "lose":
                    return
                writer.write(reply)
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()


async def _message(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"(?i)content-length: (\d+)", head)
    return head + await reader.readexactly(int(length[1]) if length else 0)
