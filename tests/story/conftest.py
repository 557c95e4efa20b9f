import asyncio

import asyncpg
import pytest

from relevo.base.settings import Settings
from tests.alerts.receivers import HttpReceiver
from tests.story.day import Day
from tests.story.erp import running_erp
from tests.support.browser import CHROMIUM, open_browser
from tests.support.service import ADMIN_TOKEN


@pytest.fixture
async def day(start_server, needs, tmp_path):
    """A first start: `relevo serve` makes its own PostgreSQL and master key."""
    needs(CHROMIUM, "Chromium")
    server = start_server(Settings(data_dir=str(tmp_path / "data"), admin_token=ADMIN_TOKEN))
    url, receiver = await asyncio.to_thread(server.ready), HttpReceiver()
    async with (
        asyncpg.create_pool((tmp_path / "data/postgres/url").read_text(), min_size=0, max_size=1) as db,
        await asyncio.start_server(receiver.handle, "127.0.0.1", 0) as listener,
        open_browser(url) as browser,
    ):
        receiver.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        with running_erp() as erp:
            day = Day(url, db, server=server, folder=tmp_path, browser=browser, erp=erp, receiver=receiver)
            yield day
            await day.close()
