"""Routes that producers and robots call: add, claim, report."""

from litestar import post
from litestar.params import FromPath, JSONBody

from relevo.api.door import ApiCall
from relevo.items.adding import single
from relevo.items.drafts import ItemDraft
from relevo.items.model import Item
from relevo.items.reports import Result
from relevo.items.working import claims, heartbeats, results
from relevo.items.working.claims import ClaimReply, ClaimRequest
from relevo.items.working.heartbeats import Heartbeat, HeartbeatReply
from relevo.items.working.results import Verdict

MAX_REPORT_BYTES = 64 * 1024 * 1024


@post("/queues/{name:str}/items", fast_lane=True)
async def add_item(call: ApiCall, name: FromPath[str], data: JSONBody[ItemDraft]) -> Item:
    """Add one item. With an `Idempotency-Key` header, a repeat gets the same item."""
    return await single.add_item(call.engine, call.caller, name, data, call.request_key())


@post("/claims", status_code=200, request_max_body_size=MAX_REPORT_BYTES, fast_lane=True, carries_errors=True)
async def claim(call: ApiCall, data: JSONBody[ClaimRequest]) -> ClaimReply:
    """Record `results`, then take up to `limit` items, waiting up to `wait_seconds` for the first.

    With an `Idempotency-Key` header, a repeat gets the first claim's live leases.
    """
    return await claims.claim_items(call.engine, call.caller, data, call.request_key(), call.until_gone)


@post(
    "/items/{id:int}/result",
    status_code=200,
    request_max_body_size=MAX_REPORT_BYTES,
    fast_lane=True,
    carries_errors=True,
)
async def report_result(call: ApiCall, id: FromPath[int], data: JSONBody[Result]) -> Verdict:
    """Say how an item ended. The same result sent again gets the same answer."""
    return await results.report_result(call.engine, call.caller, id, data)


@post("/items/{id:int}/heartbeat", status_code=200, request_max_body_size=MAX_REPORT_BYTES, carries_errors=True)
async def heartbeat(call: ApiCall, id: FromPath[int], data: JSONBody[Heartbeat]) -> HeartbeatReply:
    """Renew a lease; store progress, a checkpoint, logs or steps; or pass the point of no return."""
    return await heartbeats.heartbeat(call.engine, call.caller, id, data)


ROUTES = [add_item, claim, report_result, heartbeat]
