"""Every test gets a database of its own, cloned from a migrated template, on a real PostgreSQL."""

import asyncio
import base64
import itertools
import os
from contextlib import ExitStack

import asyncpg
import pytest
from hypothesis import settings as hypothesis_settings

from relevo.app import create_litestar, prepare_database
from relevo.base.embedded_postgres import embedded_postgres
from relevo.base.logs import configure_logging
from relevo.base.settings import Settings
from tests.support.processes import ServerProcess
from tests.support.service import ADMIN_TOKEN, running_service

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

MASTER_KEY = base64.b64encode(bytes(range(32))).decode()
_database_numbers = itertools.count(1)


class Postgres:
    def __init__(self, url):
        self.url = url

    def url_of(self, name):
        return self.url.replace("/postgres?", f"/{name}?")

    async def execute(self, statement):
        conn = await asyncpg.connect(self.url)
        try:
            await conn.execute(statement)
        finally:
            await conn.close()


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
    name = f"test_{next(_database_numbers)}"
    await postgres.execute(f"CREATE DATABASE {name} TEMPLATE template")
    yield settings_for(postgres.url_of(name), tmp_path / "data")
    await postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
async def service(litestar_app, settings):
    """The whole service on a loopback port, in the test's own event loop."""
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
