"""The delivery log, test messages, and sending again."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, get_args
from uuid import uuid4

import asyncpg
from msgspec import Struct, field

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.access.changes import changing
from relevo.alerts.channels import check_recipients
from relevo.alerts.definition import Recipients
from relevo.alerts.destinations import find_destination
from relevo.alerts.message import Event, Message
from relevo.alerts.outbox import ATTEMPTS, attempt, post, routes_of
from relevo.alerts.rules import find_rule
from relevo.alerts.watches import Watch, to_watch
from relevo.base.database import Connection
from relevo.base.documents import Body
from relevo.base.errors import Conflict, NotFound
from relevo.base.fields import MAX_ID
from relevo.base.filters import Field, enum_field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.items.engine import Engine

DeliveryStatus = Literal["pending", "sent", "failed"]

_DELIVERIES = "SELECT d.*, a.created_at, a.rule, a.title FROM deliveries d JOIN alerts a ON a.id = d.alert_id"
_IN_FOLDERS = """($1 OR a.folder_id = ANY($2) OR (
    a.folder_id IS NULL AND EXISTS (SELECT FROM queue_links WHERE queue_id = a.queue_id AND folder_id = ANY($2))
))"""
_FIELDS = {
    "status": enum_field("status", get_args(DeliveryStatus)),
    **{name: Field(name, "number") for name in ("id", "attempts")},
    **{name: Field(name, "instant") for name in ("created_at", "sent_at")},
    **{name: Field(name, "text") for name in ("rule", "title", "destination", "recipient", "error")},
}


class Delivery(Struct):
    id: int
    created_at: datetime
    rule: str | None
    title: str
    destination: str
    recipient: str | None
    status: DeliveryStatus
    attempts: int
    next_attempt_at: datetime | None
    sent_at: datetime | None
    error: str | None  # Of the last attempt.


class TrialRequest(Body):
    recipients: Recipients = field(default_factory=list)


async def list_deliveries(engine: Engine, caller: Caller, page: PageRequest) -> Page[Delivery]:
    return await fetch_page(
        engine.db,
        page,
        _FIELDS,
        f"{_DELIVERIES} WHERE {_IN_FOLDERS}",
        *(caller.is_admin, caller.folders_with("monitoring.view")),
        order={"id": int},
        descending=True,
        to_entry=_to_delivery,
    )


async def retriable(engine: Engine, caller: Caller, ids: list[int]) -> set[int]:
    """Those of the deliveries that the caller may send again, and that need it."""
    rows = await engine.db.fetch(
        f"{_DELIVERIES} WHERE {_IN_FOLDERS} AND d.id = ANY($3) "
        "AND d.status <> 'sent' AND d.error IS NOT NULL AND d.destination_id IS NOT NULL",
        *(caller.is_admin, caller.folders_with("monitoring.edit"), ids),
    )
    return {row["id"] for row in rows}


async def retry_delivery(engine: Engine, caller: Caller, delivery_id: int) -> Delivery:
    async with engine.db.transaction() as conn:
        row = 0 < delivery_id <= MAX_ID and await conn.fetchrow(
            "SELECT d.status, d.destination_id, d.destination, CASE WHEN a.folder_id IS NOT NULL "
            "THEN ARRAY[a.folder_id] ELSE ARRAY(SELECT folder_id FROM queue_links WHERE queue_id = a.queue_id) END "
            f"FROM deliveries d JOIN alerts a ON a.id = d.alert_id WHERE {_IN_FOLDERS} AND d.id = $3 FOR UPDATE OF d",
            *(caller.is_admin, caller.folders_with("monitoring.view"), delivery_id),
        )
        if not row:
            raise NotFound("delivery_not_found", f"There is no delivery {delivery_id} in your folders.")
        if not caller.is_admin:
            caller.require("monitoring.edit", row[-1], f"delivery {delivery_id}")
        if row["status"] == "sent":
            raise Conflict("already_sent", f"Delivery {delivery_id} has been sent.")
        if row["destination_id"] is None:
            raise Conflict("destination_deleted", f"The destination `{row['destination']}` has been deleted.")
        await conn.execute(
            "UPDATE deliveries SET status = 'pending', attempts_left = $2, next_attempt_at = now() "
            "WHERE id = $1 AND error IS NOT NULL",  # With no error it has yet to be tried, or is being tried now.
            delivery_id,
            ATTEMPTS,
        )
        await audit(conn, caller, "delivery.retry", str(delivery_id))
        (retried,) = await conn.fetch(f"{_DELIVERIES} WHERE d.id = $1", delivery_id)
    return _to_delivery(retried)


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
    rows = await engine.db.fetch(f"{_DELIVERIES} WHERE d.id = ANY($1) ORDER BY d.id", ids)
    return Page([_to_delivery(row) for row in rows])


def _to_delivery(row: asyncpg.Record) -> Delivery:
    return Delivery(*(row[name] for name in Delivery.__struct_fields__))
