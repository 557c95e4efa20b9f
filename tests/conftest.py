"""Every test gets a database of its own, cloned from a migrated template, on a real PostgreSQL."""

import asyncio
import base64
import itertools
import os
from contextlib import ExitStack
from dataclasses import replace

import argon2
import asyncpg
import pytest
from hypothesis import settings as hypothesis_settings

from relevo import app
from relevo.access import passwords
from relevo.app import create_litestar, prepare_database
from relevo.base.embedded_postgres import embedded_postgres
from relevo.base.logs import configure_logging
from relevo.base.settings import Settings
from tests.support.processes import ServerProcess
from tests.support.service import ADMIN_TOKEN, running_service

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

MASTER_KEY = base64.b64encode(bytes(range(32))).decode()


class Postgres:
    def __init__(self, url):
        self.url = url
        self._numbers = itertools.count(1)

    def url_of(self, name):
        return self.url.replace("/postgres?", f"/{name}?")

    async def execute(self, *statements):
        conn = await asyncpg.connect(self.url)
        try:
            for statement in statements:
                await conn.execute(statement)
        finally:
            await conn.close()

    async def next_database(self):
        """The last one is dropped only now: while its sessions are still ending, a drop sleeps for 100 ms."""
        number = next(self._numbers)
        await self.execute(
            f"CREATE DATABASE test_{number} TEMPLATE template STRATEGY file_copy",
            f"DROP DATABASE IF EXISTS test_{number - 1} WITH (FORCE)",
        )
        return self.url_of(f"test_{number}")


def settings_for(database_url, data_dir):
    return Settings(data_dir=str(data_dir), database_url=database_url, master_key=MASTER_KEY, admin_token=ADMIN_TOKEN)


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    # Commits are real, but need not survive a power cut.
    with embedded_postgres(tmp_path_factory.mktemp("postgres"), {"fsync": "off", "shared_buffers": "64MB"}) as url:
        server = Postgres(url)
        asyncio.run(server.execute("CREATE DATABASE template"))
        asyncio.run(prepare_database(settings_for(server.url_of("template"), tmp_path_factory.mktemp("template"))))
        yield server


@pytest.fixture(scope="session")
def litestar_app():
    return create_litestar(Settings())


@pytest.fixture
async def settings(postgres, tmp_path):
    return settings_for(await postgres.next_database(), tmp_path / "data")


def without_first_run(duty):
    """On a new database a slow duty's first run finds nothing, and together they open a whole pool of connections."""
    runs = itertools.count()

    async def run(engine):
        return await duty.run(engine) if next(runs) else None

    return replace(duty, run=run) if duty.vital and duty.every_seconds >= 1 else duty


@pytest.fixture(autouse=True)
def quick_hashes(monkeypatch):
    monkeypatch.setattr(passwords, "_hasher", argon2.PasswordHasher(1, 8, 1))


@pytest.fixture
async def service(litestar_app, settings, monkeypatch):
    """The whole service on a loopback port, in the test's own event loop."""
    monkeypatch.setattr(app, "DUTIES", [without_first_run(duty) for duty in app.DUTIES])
    configure_logging("debug")
    async with running_service(litestar_app, settings) as running:
        yield running


@pytest.fixture
def admin(service):
    return service.admin


@pytest.fixture
def start_server():
    """Starts `relevo serve` as a real process, and ends it after the test."""
    with ExitStack() as stack:
        yield lambda settings, *arguments: stack.enter_context(ServerProcess(settings, *arguments))


@pytest.fixture
def needs():
    """`needs(found, "Chromium")` skips on a user's machine when the program is missing, and fails in CI."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
        return found

    return check
