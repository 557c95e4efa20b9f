"""Reads the log lines and steps that a robot sent with its heartbeats."""

from datetime import datetime

from msgspec import Struct

from relevo.access.callers import Caller
from relevo.base.documents import decode
from relevo.base.filters import Field, enum_field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.reading import queue_of_item
from relevo.items.working.heartbeats import Step
from relevo.review.annexes import sealed_field

_LOG_FIELDS = {"at": Field("at", "instant"), "level": enum_field("level", ["debug", "info", "warning", "error"])}
_STEP_FIELDS = {name: Field(name, "instant") for name in ("started_at", "finished_at")}


class LogEntry(Struct):
    at: datetime
    level: str
    message: str


async def list_logs(store: Store, caller: Caller, item_id: int, page: PageRequest) -> Page[LogEntry]:
    """In the order that they arrived."""
    queue, key = await queue_of_item(store, caller, item_id, "items.view")
    return await fetch_page(
        store.db,
        page,
        _LOG_FIELDS | {"message": sealed_field(queue, "plain_text(message)")},
        "SELECT * FROM item_logs WHERE (queue_id, item_id) = ($1, $2)",
        queue.id,
        item_id,
        order={"id": int},
        to_entry=lambda row: LogEntry(
            row["at"], row["level"], queue.cipher.open(row["message"], key.bytes, b"log").decode()
        ),
    )


async def list_steps(store: Store, caller: Caller, item_id: int, page: PageRequest) -> Page[Step]:
    queue, key = await queue_of_item(store, caller, item_id, "items.view")
    sealed = {name: sealed_field(queue, f"json_text(step, '{{{name}}}')") for name in ("name", "service", "account")}
    return await fetch_page(
        store.db,
        page,
        _STEP_FIELDS | sealed,
        "SELECT * FROM item_steps WHERE (queue_id, item_id) = ($1, $2)",
        queue.id,
        item_id,
        order={"started_at": datetime, "digest": bytes},
        to_entry=lambda row: decode(queue.cipher.open(row["step"], key.bytes, b"step"), Step),
    )
