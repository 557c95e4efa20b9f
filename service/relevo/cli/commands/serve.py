"""Run the service."""

import asyncio
import os
import resource
import signal
import socket
import sys
from contextlib import ExitStack, suppress

import click
import msgspec
import uvicorn
from uvicorn.supervisors import Multiprocess

from relevo.app import prepare_database
from relevo.base.embedded_postgres import embedded_postgres
from relevo.base.errors import StartupError
from relevo.base.settings import read_settings, write_secret
from relevo.web.protocol import HttpProtocol

DRAIN_SECONDS = 6  # With the duties' and the database's own stops, under 10.
CONNECTIONS_PER_WORKER = 20


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8420, show_default=True, type=click.IntRange(0, 65535), help="0 takes any free port.")
@click.option("--workers", default=1, show_default=True, type=click.IntRange(1, 64), help="Server processes.")
def command(host: str, port: int, workers: int) -> None:
    """Run the service, on RELEVO_DATABASE_URL or else on a private PostgreSQL in RELEVO_DATA_DIR."""
    settings = read_settings()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # So that the database is stopped on the way out.
    _allow_many_connections()
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        try:
            settings.data_path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StartupError(f"Cannot use the data folder: {error}. Set RELEVO_DATA_DIR to another.") from None
        room = {"max_connections": str(max(200, CONNECTIONS_PER_WORKER * workers))}
        database_url = settings.database_url or stack.enter_context(embedded_postgres(settings.postgres_path, room))
        link = asyncio.run(prepare_database(msgspec.structs.replace(settings, database_url=database_url)))
        os.environ["RELEVO_DATABASE_URL"] = database_url

        local_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://{f'[{local_host}]' if ':' in local_host else local_host}:{listener.getsockname()[1]}"
        write_secret(settings.url_path, url + "\n")
        click.echo(f"Relevo is at {url}\nIts data folder is {settings.data_path}")
        if link:
            click.echo(f"Set the admin's password with this one-time link:\n  {settings.console_link(link.path)}")
        _run_workers(listener, workers)


def _allow_many_connections() -> None:
    """Each waiting robot is an open file, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(65_536, hard if hard > 0 else 65_536)), hard))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        raise StartupError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from None


def _run_workers(listener: socket.socket, workers: int) -> None:
    config = uvicorn.Config(
        "relevo.app:create_worker",
        factory=True,
        workers=workers,
        backlog=4096,
        lifespan="on",
        http=HttpProtocol,
        ws="none",
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    if workers == 1:
        uvicorn.Server(config).run([listener])
    else:
        Multiprocess(config, sockets=[listener]).run()
