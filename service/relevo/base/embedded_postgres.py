"""A private PostgreSQL that lives as long as the process that asked for it."""

import asyncio
import json
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path

import asyncpg

from relevo.base import postgres_guard
from relevo.base.errors import StartupError
from relevo.base.postgres_binaries import find_binaries, major_version
from relevo.base.settings import write_secret

START_SECONDS = 600  # Crash recovery replays up to max_wal_size.
OPTIONS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": "200",
    "shared_buffers": "256MB",
    "max_wal_size": "4GB",
    "wal_init_zero": "off",  # Every commit waits while a new 16 MB file is filled with zeros.
    "random_page_cost": "1.1",
    "jit": "off",
    "timezone": "UTC",
    "log_checkpoints": "off",
    # The detail of an error and its statement can quote users' data.
    "log_error_verbosity": "terse",
    "log_min_error_statement": "panic",
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def embedded_postgres(folder: Path, options: Mapping[str, str] = {}, major: int | None = None) -> Iterator[str]:
    """Run the server whose files are in `folder` and yield its URL. If there are none, make them for `major`."""
    version_file = folder / "data" / "PG_VERSION"
    binaries = find_binaries(int(version_file.read_text()) if version_file.exists() else major)
    password_file = folder / "password"
    if not password_file.exists():
        write_secret(password_file, secrets.token_hex(24))
    port = free_port()
    url = f"postgresql://relevo:{password_file.read_text()}@127.0.0.1:{port}/postgres?sslmode=disable"
    plan = {
        "folder": str(folder),
        "binaries": str(binaries),
        "major": major_version(binaries),
        "options": {**OPTIONS, **options, "port": str(port)},
    }
    with (folder / "log").open("ab") as log:
        # Its own session, so that Ctrl-C lets the service drain before the database goes.
        guard = subprocess.Popen(
            [sys.executable, "-I", "-S", postgres_guard.__file__, json.dumps(plan)],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    with guard:
        asyncio.run(_wait_until_ready(url, guard, folder))
        write_secret(folder / "url", url)
        yield url


@contextmanager
def existing_postgres(folder: Path) -> Iterator[str]:
    """The server that is running in `folder`, or else one that is started there for now."""
    if not (folder / "data").exists():
        raise StartupError(f"{folder.parent} holds no database. Set RELEVO_DATA_DIR or RELEVO_DATABASE_URL.")
    with (folder / "guard.lock").open("w") as guard_lock:
        is_running = not postgres_guard.lock(guard_lock, 0)
    with nullcontext((folder / "url").read_text()) if is_running else embedded_postgres(folder) as url:
        yield url


async def _wait_until_ready(url: str, guard: "subprocess.Popen[bytes]", folder: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while guard.poll() is None and time.monotonic() < deadline:
        try:
            await (await asyncpg.connect(url, timeout=5)).close()
            return
        except (OSError, asyncpg.PostgresError):
            await asyncio.sleep(0.02)
    if guard.returncode == postgres_guard.IN_USE:
        raise StartupError(
            f"Another Relevo is using {folder.parent}. Stop it, or set RELEVO_DATA_DIR to another folder."
        )
    last_lines = (folder / "log").read_text(errors="replace").splitlines()[-8:]
    raise StartupError("\n".join([f"PostgreSQL did not start. The end of {folder / 'log'}:", *last_lines]))
