"""A result that arrives after its lease ran out."""

from uuid import UUID

import msgspec

from relevo.access.callers import Caller
from relevo.base.documents import NULL, encode
from relevo.base.errors import Problem
from relevo.items.engine import Engine
from relevo.items.events import EVENT
from relevo.items.reports import MAX_DETAILS, MAX_REASON, Lease, Report, Result, fit_text
from relevo.queues.catalog import OpenQueue

_LAST_OF_CHAIN = "SELECT * FROM item_states WHERE key = $1 ORDER BY id DESC LIMIT 1"


async def record_late_result(
    engine: Engine,
    caller: Caller,
    queue: OpenQueue,
    item_id: int,
    lease: Lease,
    result: Result,
    checked: Report | Problem,
) -> None:
    """Keeps it on the timeline. After a late success the work is probably done, so nothing may do it again unseen."""
    key = UUID(bytes=lease.chain)
    error = result.error and msgspec.structs.replace(
        result.error,
        reason=fit_text(result.error.reason or "", MAX_REASON),
        details=result.error.details and fit_text(result.error.details, MAX_DETAILS),
    )
    output = result.output if isinstance(checked, Report) and checked.output else NULL
    detail = encode({"outcome": result.outcome, "output": output, "error": error})
    async with engine.db.transaction() as conn:
        is_first = await conn.fetchval(
            "INSERT INTO item_events (queue_id, item_id, account_id, kind, detail, token) "
            "VALUES ($1, $2, $3, 'late_result', $4, $5) ON CONFLICT DO NOTHING RETURNING true",
            queue.id,
            item_id,
            caller.account_id,
            queue.cipher.seal(detail, lease.chain, EVENT),
            lease.token,
        )
        if not is_first or result.outcome != "successful":
            return
        locked = None
        while (last := await conn.fetchrow(_LAST_OF_CHAIN, key)) and last["id"] != locked:
            locked = last["id"]
            await conn.execute("SELECT lock_items(ARRAY[$1::bigint])", locked)
        if last is None or last["status"] in ("in_progress", "successful") or last["resolution"] == "done":
            return
        if last["status"] == "new":
            await conn.execute("SELECT set_final_status(ARRAY[$1::bigint], 'abandoned')", locked)
        await conn.execute(
            "UPDATE results SET outcome_unknown = true, resolution = NULL, review_status = 'none', "
            "error_code = CASE WHEN error_kind IS NULL THEN 'late_success' ELSE error_code END, "
            "error_kind = coalesce(error_kind, 'application') WHERE (queue_id, item_id) = ($1, $2)",
            queue.id,
            locked,
        )
    engine.wakeups.changed()
