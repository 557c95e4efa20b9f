from functools import partial
from urllib.parse import urlsplit

import pytest
from msgspec.structs import replace

from bench.chaos.proxy import proxy_to
from relevo.base import link, watchdog
from relevo.base.logs import configure_logging
from tests.support.service import running_service


@pytest.fixture
def serve(litestar_app, capfd):
    """`async with serve(settings) as service`, for a test that must prepare something first."""
    configure_logging("info")
    return partial(running_service, litestar_app)


@pytest.fixture
async def network(settings):
    """A proxy in front of the database. Its `settings` go through it."""
    port = urlsplit(settings.database_url).port
    async with proxy_to(port) as proxy:
        url = settings.database_url.replace(f":{port}/", f":{proxy.port}/")
        proxy.settings = replace(settings, database_url=url)
        yield proxy


@pytest.fixture
def impatient(monkeypatch):
    """Silence is noticed after a second, not ten."""
    monkeypatch.setattr(watchdog, "TICK_SECONDS", 0.1)
    monkeypatch.setattr(link, "CONNECT_SECONDS", 2)
