"""A PostgreSQL with durable commits and a real `relevo serve` on it, for any benchmark."""

import asyncio
import os
import platform
import re
import secrets
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import asyncpg
import httpx

from relevo.base.embedded_postgres import embedded_postgres, free_port
from relevo.base.postgres_binaries import find_binaries, major_version

POSTGRES_OPTIONS = {"fsync": "on", "synchronous_commit": "on", "shared_buffers": "3GB", "max_wal_size": "12GB"}
UPKEEP_SECONDS = 2  # How long the server may take to begin its own vacuum.


@dataclass
class Stack:
    database_url: str
    port: int
    pid: int
    admin_token: str
    admin: httpx.Client

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def post(self, path: str, body: object) -> dict:
        return self.admin.post(path, json=body).raise_for_status().json()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[asyncpg.Connection]:
        conn = await asyncpg.connect(self.database_url)
        try:
            yield conn
        finally:
            await conn.close()

    def memory_mb(self, peak: bool = False) -> float:
        """The server process's resident memory, now or at its highest."""
        return memory_mb(self.pid, peak)

    async def settle(self) -> None:
        """Wait, so that a run does not pay for the vacuum after another."""
        await asyncio.sleep(UPKEEP_SECONDS)
        async with self.connection() as conn:
            while await conn.fetchval("SELECT count(*) FROM pg_stat_progress_vacuum"):
                await asyncio.sleep(0.1)


def memory_mb(pid: int, peak: bool) -> float:
    """Resident memory; 0 once the process has ended."""
    found = re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def machine() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{os.cpu_count()} cores ({model[1] if model else platform.machine()}), {memory:.0f} GB, "
        f"Python {platform.python_version()}, PostgreSQL {major_version(find_binaries())}"
    )


@contextmanager
def running_stack() -> Iterator[Stack]:
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_postgres(Path(folder, "pg"), POSTGRES_OPTIONS) as url,
        serving(folder, url) as stack,
    ):
        yield stack


@contextmanager
def serving(folder: str, database_url: str = "") -> Iterator[Stack]:
    """`relevo serve` on a data folder. With no database, it starts its own."""
    port, token = free_port(), secrets.token_hex(20)
    settings = {"RELEVO_DATA_DIR": folder, "RELEVO_DATABASE_URL": database_url, "RELEVO_ADMIN_TOKEN": token}
    settings["RELEVO_LOG_LEVEL"] = "warning"
    command = [sys.executable, "-m", "relevo", "serve", "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()  # It is listening.
            with httpx.Client(
                base_url=f"http://127.0.0.1:{port}/api/v1",
                headers={"Authorization": f"Bearer {token}"},
                timeout=600,
                trust_env=False,
            ) as admin:
                admin.get("/queues").raise_for_status()
                yield Stack(database_url, port, server.pid, token, admin)
        finally:
            server.terminate()
