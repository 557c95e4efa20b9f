"""What an alert says of its items. Nothing that an encrypted queue seals is ever read here."""

from msgspec import Raw

from relevo.alerts.definition import Extra
from relevo.alerts.files import attached_files
from relevo.alerts.message import Event
from relevo.base.database import Connection
from relevo.base.documents import encode
from relevo.base.store import Store
from relevo.items.reading import STATE_JOINS, read_items, to_error
from relevo.items.reports import fit_text
from relevo.queues.catalog import OpenQueue, queue_by_id

EVENTS_WITH_EXTRAS = 5
MAX_REASON = 300
MAX_EXTRA = 20_000
LOG_LINES = 50

_ITEMS = f"""
    SELECT i.id, i.queue_id, i.key, i.reference, i.retry_number, r.error_kind, r.error_code, r.error
    FROM items i {STATE_JOINS} WHERE i.id = ANY($1)
"""
_LOG = "SELECT * FROM item_logs WHERE (queue_id, item_id) = ($1, $2) ORDER BY id DESC LIMIT $3"


async def add_details(store: Store, conn: Connection, events: list[Event], include: list[Extra]) -> None:
    """An item that retention has removed keeps only its id and time."""
    by_item = {event.item_id: event for event in events if event.item_id}
    readable: dict[int, OpenQueue] = {}
    async for row in conn.cursor(_ITEMS, [*by_item], prefetch=50):  # Errors can be long.
        event = by_item[row["id"]]
        event.reference, event.attempt = row["reference"], row["retry_number"] + 1
        event.error_kind, event.error_code = row["error_kind"], row["error_code"]
        queue = await queue_by_id(store, row["queue_id"], conn)
        if queue and not queue.settings.encrypted:
            readable[row["id"]] = queue
            if error := to_error(row, row["key"].bytes, queue):
                event.reason = fit_text(error.reason, MAX_REASON)
    if not include:
        return
    latest = [item_id for item_id in by_item if item_id in readable][-EVENTS_WITH_EXTRAS:]
    for item in await read_items(store, conn, latest):
        event = by_item[item.id]
        if "input" in include:
            is_short = len(item.data) <= MAX_EXTRA
            event.input = item.data if is_short else Raw(encode(fit_text(bytes(item.data).decode(), MAX_EXTRA)))
        if "attachment" in include:
            event.attachments = await attached_files(conn, readable[item.id], item)
        if "error_log" in include:
            rows = await conn.fetch(_LOG, readable[item.id].id, item.id, LOG_LINES)
            lines = [f"{row['at']:%H:%M:%S} {row['level']} {row['message'].decode()}" for row in reversed(rows)]
            details = [item.error.details] if item.error and item.error.details else []
            event.error_log = fit_text("\n".join(lines + details), MAX_EXTRA) or None
