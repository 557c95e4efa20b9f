"""A running service, and a thin HTTP client for tests."""

import asyncio
import socket
import ssl
import time
from contextlib import asynccontextmanager, nullcontext

import httpx
import uvicorn

from relevo.app import run_engine, with_fast_routes
from relevo.web.protocol import HttpProtocol

ADMIN_TOKEN = "the-admin-token-of-the-tests-0123456789"
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Never used; saves loading certificates for each client.


class Api(httpx.AsyncClient):
    def __init__(self, url, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=f"{url}/api/v1", headers=headers, timeout=70, verify=_TLS, trust_env=False)
        self.token = token

    async def ok(self, method, path, body=None, **options):
        reply = await self.request(method, path, json=body, **options)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    async def refused(self, status, method, path, body=None, **options):
        reply = await self.request(method, path, json=body, **options)
        assert reply.status_code == status, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json()

    async def queue(self, name="q", **options):
        return await self.ok("POST", "/queues", {"name": name, **options})

    async def add(self, queue="q", data=None, **fields):
        return await self.ok("POST", f"/queues/{queue}/items", {"data": data or {}, **fields})

    async def bulk(self, items, queue="q", **options):
        return await self.ok("POST", f"/queues/{queue}/items/bulk", {"items": items, **options})

    async def ask(self, *queues, **options):
        """A claim's whole reply."""
        return await self.ok("POST", "/claims", {"queues": list(queues) or ["q"], **options})

    async def claim(self, *queues, **options):
        (item,) = (await self.ask(*queues, **options))["items"]
        return item

    async def report(self, item, outcome="successful", **fields):
        body = {"lease": item["lease"], "outcome": outcome, **fields}
        return await self.ok("POST", f"/items/{item['id']}/result", body)

    async def fail(self, item, kind="application", **error):
        return await self.report(item, "failed", error={"kind": kind, "reason": "it broke", **error})

    async def beat(self, item, **fields):
        return await self.ok("POST", f"/items/{item['id']}/heartbeat", {"lease": item["lease"], **fields})

    async def item(self, item):
        return await self.ok("GET", f"/items/{item['id']}")

    async def chain(self, item):
        return (await self.ok("GET", f"/items/{item['id']}/chain"))["items"]

    async def items(self, queue="q", **query):
        return (await self.ok("GET", f"/queues/{queue}/items", params={"limit": 1000, **query}))["items"]


class Service:
    def __init__(self, url, engine):
        self.url, self.engine, self.db = url, engine, engine.db
        self._clients = []
        self.admin = self.client(ADMIN_TOKEN)

    def client(self, token):
        self._clients.append(Api(self.url, token))
        return self._clients[-1]

    async def robot(self, name="robot", **options):
        return self.client((await self.admin.ok("POST", "/robots", {"name": name, **options}))["token"])

    async def expire(self, item):
        """Makes an item's lease run out, and waits until that is noticed."""
        await self.db.execute("UPDATE leases SET until = now() - interval '1 hour' WHERE item_id = $1", item["id"])
        await eventually(lambda: self.db.fetchval("SELECT count(*) = 0 FROM leases WHERE item_id = $1", item["id"]))

    async def feed_is_read(self):
        return await eventually(lambda: self.db.fetchval("SELECT count(*) = 0 FROM feed"))

    async def close(self):
        for client in self._clients:
            await client.aclose()


async def eventually(check, seconds=20):
    """The first true value of an async `check`."""
    deadline = time.monotonic() + seconds
    while not (value := await check()):
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.02)
    return value


class _Server(uvicorn.Server):
    def capture_signals(self):
        return nullcontext()

    async def stop(self):
        """As `shutdown`, which always sleeps for 100 ms."""
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.shutdown()
        if requests := self.server_state.tasks:
            for late in (await asyncio.wait(requests, timeout=2))[1]:
                late.cancel()


@asynccontextmanager
async def running_service(app, settings):
    app.state.settings = settings
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # uvloop does this itself; asyncio's loop does not.
    config = uvicorn.Config(
        with_fast_routes(app), http=HttpProtocol, log_config=None, lifespan="off", ws="none", timeout_keep_alive=300
    )
    config.load()
    server = _Server(config)
    server.lifespan = config.lifespan_class(config)
    async with run_engine(app):
        await server.startup([listener])
        service = Service(f"http://127.0.0.1:{listener.getsockname()[1]}", app.state.engine)
        service.http = config
        try:
            yield service
        finally:
            await service.close()
            service.engine.wakeups.close()
            await server.stop()
