"""Receivers on loopback, and a way to run the alert duties without waiting for their turn."""

import asyncio
import email
import email.policy
import json
from typing import NamedTuple

from relevo.alerts.checks import NEEDS_CHECKS, check_due_rules
from relevo.alerts.outbox import deliver_due
from relevo.alerts.wording import word_due_news
from relevo.app import FEED_READERS
from relevo.items.feed import consume_feed
from tests.support.service import eventually

PUBLIC_URL = "https://relevo.example.com"
SECRET = "a secret that signs requests"


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class HttpReceiver:
    """Answers 200, or what `answers` holds for the path. A path in `held` gets no answer until its event is set."""

    def __init__(self):
        self.requests, self.answers, self.held = [], {}, {}
        self.url = None

    async def handle(self, reader, writer):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        path = first.split()[1]
        self.requests.append(Received(path, headers, await reader.readexactly(int(headers.get("content-length", 0)))))
        if path in self.held:
            await self.held[path].wait()
        status = self.answers.get(path, 200)
        head = f"HTTP/1.1 {status} X\r\nLocation: {self.url}/moved\r\nContent-Length: 2\r\nConnection: close\r\n\r\n"
        writer.write(head.encode() + b"ok")
        writer.close()

    def take(self):
        taken, self.requests = self.requests, []
        return taken


class Mailbox:
    def __init__(self):
        self.messages, self.port = [], None

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"

    @property
    def destination(self):
        server = {"host": "127.0.0.1", "port": self.port, "security": "none", "sender": "relevo@example.com"}
        return {"name": "mail", "channel": "email", **server}


class Alerts:
    def __init__(self, service, receiver):
        self.service, self.admin, self.db, self.receiver = service, service.admin, service.db, receiver

    async def hook(self, name="hook"):
        hook = {"name": name, "channel": "webhook", "url": f"{self.receiver.url}/{name}", "secret": SECRET}
        return await self.admin.ok("POST", "/destinations", hook)

    async def rule(self, when, **options):
        subject = {} if "schedule" in options else {"queue": "q"}
        rule = {"name": when, "when": when, "destinations": ["hook"], **subject, **options}
        return await self.admin.ok("POST", "/alert-rules", rule)

    async def work(self, outcome="failed", queue="q", **error):
        item = await self.admin.claim(queue)
        await (self.admin.fail(item, **error) if outcome == "failed" else self.admin.report(item))
        return item

    async def word(self):
        """Until all that has happened so far is in the outbox, or is being kept for later."""
        engine = self.service.engine

        async def step(duty, done, *arguments):
            await duty()
            return await self.db.fetchval(f"SELECT NOT EXISTS (SELECT FROM {done})", *arguments)

        async def check():
            await self.db.execute("UPDATE alert_rules SET check_at = now() WHERE check_at IS NOT NULL")
            await check_due_rules(engine)

        await eventually(lambda: step(lambda: consume_feed(FEED_READERS, engine), "feed"))
        unchecked = f"alert_rules WHERE {NEEDS_CHECKS} AND coalesce(checked_at < $1, true)"
        began = await self.db.fetchval("SELECT now()")
        await eventually(lambda: step(check, unchecked, began))
        await eventually(lambda: step(lambda: word_due_news(engine), "alert_news WHERE due_at <= now()"))

    async def settle(self):
        await self.word()

        async def delivered():
            await asyncio.gather(*(await deliver_due(self.service.engine, [])).values())
            return await self.db.fetchval(
                "SELECT NOT EXISTS (SELECT FROM deliveries d WHERE status = 'pending' AND attempts = 0 AND NOT EXISTS "
                "(SELECT FROM deliveries WHERE thread = d.thread AND status = 'pending' AND attempts > 0))"
            )

        await eventually(delivered)

    async def heard(self):
        """The webhooks' messages since the last call."""
        await self.settle()
        return [request.json for request in self.receiver.take()]

    async def states(self):
        return sorted((message["when"], message["state"]) for message in await self.heard())

    async def log(self, **query):
        return (await self.admin.ok("GET", "/deliveries", params=query))["items"]
