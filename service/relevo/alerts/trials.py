"""Test messages. Each is sent at once, one time."""

import asyncio
from collections.abc import Sequence
from uuid import uuid4

import asyncpg
from msgspec import field

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.access.changes import changing
from relevo.alerts.channels import check_recipients
from relevo.alerts.definition import Recipients
from relevo.alerts.deliveries import Delivery, read_deliveries
from relevo.alerts.destinations import find_destination
from relevo.alerts.message import Event, Message
from relevo.alerts.outbox import attempt, post, routes_of
from relevo.alerts.rules import find_rule
from relevo.alerts.watches import Watch, to_watch
from relevo.base.database import Connection
from relevo.base.documents import Body
from relevo.base.paging import Page
from relevo.items.engine import Engine


class TrialRequest(Body):
    recipients: Recipients = field(default_factory=list)


async def try_destination(engine: Engine, caller: Caller, name: str, request: TrialRequest) -> Page[Delivery]:
    """Sends a test message now, once, and says how that went."""
    caller.require_admin()
    async with changing(engine) as conn:
        destination = await find_destination(conn, name)
        check_recipients([destination["channel"]], request.recipients)
        ids = await _post_test(engine, conn, caller, [destination], request.recipients, None)
        await audit(conn, caller, "destination.test", destination["name"], recipients=request.recipients)
    return await _attempt_now(engine, ids)


async def try_rule(engine: Engine, caller: Caller, name: str) -> Page[Delivery]:
    """Sends a test message to everyone whom the rule would tell."""
    async with changing(engine) as conn:
        watch = to_watch(await find_rule(conn, caller, name, "monitoring.edit"))
        ids = await _post_test(engine, conn, caller, await routes_of(conn, watch), watch.rule.recipients, watch)
        await audit(conn, caller, "alert_rule.test", watch.name)
    return await _attempt_now(engine, ids)


async def _post_test(
    engine: Engine,
    conn: Connection,
    caller: Caller,
    destinations: Sequence[asyncpg.Record],
    recipients: list[str],
    watch: Watch | None,
) -> list[int]:
    now = await conn.fetchval("SELECT now()")
    message = Message(
        id=uuid4(),
        rule=watch.name if watch else None,
        when="test",
        urgency=watch.rule.urgency if watch else "low",
        title="Test from Relevo",
        link=engine.settings.console_link("/admin/deliveries"),
        count=1,
        first_at=now,
        events=[Event(at=now, text=f"{caller.name} sent this test. Nothing is wrong.")],
    )
    return await post(engine, conn, message, destinations, recipients, watch)


async def _attempt_now(engine: Engine, ids: list[int]) -> Page[Delivery]:
    await asyncio.gather(*(attempt(engine, delivery_id) for delivery_id in ids))
    return Page(await read_deliveries(engine.db, ids))
