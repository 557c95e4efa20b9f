"""Lost replies and a service that is away."""

import asyncio

import pytest

from relevo_client import AsyncClient, Client, Unreachable
from tests.client.support import Proxy, item_with
from tests.support.service import eventually


async def test_losing_every_first_reply_gives_one_item_one_lease_and_one_result(service, admin):
    await admin.queue(retry={})
    seen, handled = set(), []

    def lose_first(request):
        is_first = request not in seen
        seen.add(request)
        return "lose" if is_first else "pass"

    def handle(item):
        handled.append((item.reference, item.retry_number))
        item.log("once")
        if item.reference == "bad":
            raise TimeoutError
        item.no_return()

    def run(url):
        with Client(url, admin.token) as client:
            client.add("q", {}, reference="good")
            assert client.add_bulk("q", [{"data": {}, "reference": "bad"}])["added"] == 1
            client.work("q", handle, until_idle=True)

    async with Proxy(service, lose_first) as proxy:
        await asyncio.to_thread(run, proxy.url)
    assert proxy.fates.count("lose") >= 6
    assert handled == [("good", 0), ("bad", 0), ("bad", 1)]
    assert [item["status"] for item in await admin.items(order="oldest")] == ["successful", "retried", "failed"]
    assert await service.db.fetchval("SELECT count(*) FROM item_logs") == 3


async def test_through_an_outage_the_point_of_no_return_waits_and_a_stopped_robot_keeps_its_result(service, admin):
    await admin.queue()
    item, paid = await admin.add(), []

    async def refused(times):
        proxy.fates.clear()
        await eventually(lambda: asyncio.sleep(0, proxy.fates.count("503") >= times))

    async def handle(item):
        proxy.fate = lambda _: "503"
        await item.no_return()
        paid.append(item.id)
        proxy.fate = lambda _: "503"
        client.stop()

    async with Proxy(service) as proxy, AsyncClient(proxy.url, admin.token) as client:
        work = asyncio.create_task(client.work("q", handle))
        await refused(3)
        assert not paid
        proxy.fate = lambda _: "pass"
        await item_with(admin, item, no_return=True)
        await refused(3)
        assert paid and not work.done()
        proxy.fate = lambda _: "pass"
        assert await work == 1
    assert (await admin.item(item))["status"] == "successful"


async def test_a_producer_gives_up_when_its_patience_ends(service, admin):
    async with Proxy(service, lambda _: "503") as proxy, AsyncClient(proxy.url, admin.token, patience=0.2) as client:
        with pytest.raises(Unreachable, match="503"):
            await client.add("q", {})
