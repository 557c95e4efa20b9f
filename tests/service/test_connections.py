import asyncio
from urllib.parse import urlsplit

from tests.support.service import ADMIN_TOKEN


async def connect(service):
    return await asyncio.open_connection("127.0.0.1", urlsplit(service.url).port)


def post(path, body, more=""):
    head = f"POST /api/v1{path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n{more}"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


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
