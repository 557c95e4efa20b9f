"""The delivery log, and sending again."""

from datetime import datetime
from typing import Literal, get_args

import asyncpg
from msgspec import Struct

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.alerts.outbox import ATTEMPTS
from relevo.base.database import Connection, Database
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
        (retried,) = await read_deliveries(conn, [delivery_id])
    return retried


async def read_deliveries(source: Database | Connection, ids: list[int]) -> list[Delivery]:
    return [_to_delivery(row) for row in await source.fetch(f"{_DELIVERIES} WHERE d.id = ANY($1) ORDER BY d.id", ids)]


def _to_delivery(row: asyncpg.Record) -> Delivery:
    return Delivery(*(row[name] for name in Delivery.__struct_fields__))
