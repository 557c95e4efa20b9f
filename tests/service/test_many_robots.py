import asyncio
import json
from collections import Counter

from bench.wire import Wire
from relevo.base.database import open_database
from tests.support.service import ADMIN_TOKEN, Api

ITEMS = 20_000


async def test_fifty_robots_on_two_servers_finish_each_item_once(settings, start_server):
    urls = [server.ready() for server in (start_server(settings), start_server(settings))]
    async with Api(urls[0], ADMIN_TOKEN) as admin:
        await admin.queue(encrypted=True)
        await admin.bulk([{"data": {"n": n}} for n in range(ITEMS)])
        token = (await admin.ok("POST", "/robots", {"name": "robot"}))["token"]
    handled = Counter()

    async def work(number):
        wire = await Wire.open(int(urls[number % 2].rpartition(":")[2]), token)
        claim = {"queues": ["q"], "limit": 1 + number % 5, "results": []}
        while True:
            reply = json.loads(await wire.post(b"/api/v1/claims", json.dumps(claim).encode()))
            assert all(verdict["ok"] for verdict in reply["results"])
            if not reply["items"]:
                return wire.close()
            handled.update(item["data"]["n"] for item in reply["items"])
            claim["results"] = [{"id": i["id"], "lease": i["lease"], "outcome": "successful"} for i in reply["items"]]

    await asyncio.gather(*map(work, range(50)))
    assert handled == Counter(range(ITEMS))
    async with open_database(settings.database_url) as db:
        assert await db.fetchval("SELECT count(*) FROM results WHERE status = 'successful'") == ITEMS
        counts = await db.fetch("SELECT status::text, n FROM item_counts WHERE batch_id = 0 AND n <> 0")
        assert list(map(tuple, counts)) == [("successful", ITEMS)]
