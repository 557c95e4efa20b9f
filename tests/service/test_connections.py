import asyncio
from urllib.parse import urlsplit

import pytest

from relevo.web import protocol
from tests.faults.support import post, waiters
from tests.support.service import eventually


async def connect(service):
    return await asyncio.open_connection("127.0.0.1", urlsplit(service.url).port)


async def test_requests_sent_without_waiting_are_answered_in_order(service, admin):
    await admin.queue()
    reader, writer = await connect(service)
    writer.write(post("/queues/q/items", '{"data":{}}') + post("/queues/q/items", "{}"))
    writer.write(post("/claims", '{"queues":["q"]}', "Connection: close\r\n"))
    replies = (await reader.read()).split(b"HTTP/1.1 ")[1:]
    writer.close()
    assert [reply[:3] for reply in replies] == [b"201", b"422", b"200"]
    assert b'"lease"' in replies[2]


async def test_an_idle_connection_is_closed_and_a_waiting_claim_is_not(service, admin):
    await admin.queue()
    service.http.timeout_keep_alive = 0.05
    silent, waiting = await connect(service), await connect(service)
    waiting[1].write(post("/claims", '{"queues":["q"],"wait_seconds":0.5}'))
    assert await silent[0].read() == b""
    assert (await waiting[0].read()).endswith(b'"idle":{"reason":"empty","next_at":null}}')
    silent[1].close()
    waiting[1].close()


@pytest.mark.parametrize("cut", [0, 5, 20])
async def test_an_offer_of_http_2_is_declined_and_its_body_is_read(service, admin, cut):
    await admin.queue()
    offer = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    request = post("/queues/q/items", '{"data":{"n":12345}}', offer)
    reader, writer = await connect(service)
    writer.write(request[: len(request) - cut])
    await admin.items()
    writer.write(request[len(request) - cut :] + request + post("/claims", '{"limit":0}', "Connection: close\r\n"))
    replies = (await reader.read()).split(b"HTTP/1.1 ")[1:]
    writer.close()
    assert [reply[:3] for reply in replies] == [b"201", b"201", b"200"]
    assert [item["data"] for item in await admin.items()] == [{"n": 12345}] * 2


@pytest.mark.parametrize(("path", "status"), [("/queues/q/items", b"413"), ("/queues/none/uploads", b"404")])
async def test_a_refusal_reaches_a_caller_who_sends_all_first_and_asked_to_close(service, admin, path, status):
    await admin.queue()
    reader, writer = await connect(service)
    writer.write(post(path, "x" * 20_000_000, "Connection: close\r\n"))
    await writer.drain()
    assert (await reader.read()).startswith(b"HTTP/1.1 " + status)
    writer.close()


async def test_a_waiting_claim_with_a_request_behind_it_notices_that_its_caller_has_gone(service, admin):
    async def are_waiting(count):
        return waiters(service) == count

    await admin.queue()
    _, writer = await connect(service)
    writer.write(post("/claims", '{"queues":["q"],"wait_seconds":60}') + post("/claims", '{"limit":0}'))
    await eventually(lambda: are_waiting(1))
    writer.close()
    await eventually(lambda: are_waiting(0))
    assert (await admin.add())["id"] == (await admin.claim())["id"]


async def test_callers_who_do_not_read_are_cut_off_once_their_replies_pile_up(service, admin, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_UNSENT_BYTES", 20_000_000)
    await admin.queue()
    await admin.bulk([{"data": {"text": "x" * 1_000_000}}] * 20)
    claim = post("/claims", '{"queues":["q"],"limit":20}', "Idempotency-Key: k\r\nConnection: close\r\n")
    callers = [await connect(service) for _ in range(2)]
    for reader, writer in callers:
        writer.write(claim)
        assert await reader.readline() == b"HTTP/1.1 200 OK\r\n"
    cut_off, whole = [await reader.read() for reader, _ in callers]
    assert (len(cut_off) < 20_000_000, whole.count(b'"lease"')) == (True, 20)
    for _, writer in callers:
        writer.close()
