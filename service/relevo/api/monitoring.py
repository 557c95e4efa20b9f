"""Routes for watching queues and robots, and Prometheus's."""

from typing import Any

from litestar import Request, Response, get, post
from litestar.params import FromPath, FromQuery, JSONBody

from relevo.api.door import ApiCall, Paging, require_token
from relevo.base.paging import Page
from relevo.monitoring import attention, error_feed, history, metrics, overview, robots, waiting
from relevo.monitoring.attention import Attention
from relevo.monitoring.error_feed import Dismissal, Dismissed, ErrorEntry
from relevo.monitoring.history import Period, QueueHistory
from relevo.monitoring.overview import Overview, QueueStatus
from relevo.monitoring.robots import RobotStatus
from relevo.monitoring.waiting import WhyWaiting


@get("/monitoring/attention")
async def needs_attention(call: ApiCall) -> Attention:
    """What needs action now, the most pressing first."""
    return await attention.needs_attention(call.engine, call.caller)


@get("/monitoring/queues")
async def queue_overview(call: ApiCall) -> Overview:
    """How every queue that the caller may watch stands now."""
    return await overview.overview(call.engine, call.caller)


@get("/monitoring/robots")
async def watch_robots(call: ApiCall, page: Paging) -> Page[RobotStatus]:
    """When each robot was last seen, and what it holds."""
    return await robots.list_robots(call.engine, call.caller, page)


@get("/queues/{name:str}/status")
async def queue_status(call: ApiCall, name: FromPath[str]) -> QueueStatus:
    return await overview.queue_status(call.engine, call.caller, name)


@get("/queues/{name:str}/history")
async def queue_history(call: ApiCall, name: FromPath[str], period: FromQuery[Period] = "day") -> QueueHistory:
    """A series per status, with the period's handling times and most retries. A month is 30 days."""
    return await history.queue_history(call.engine, call.caller, name, period)


@get("/queues/{name:str}/errors")
async def list_errors(call: ApiCall, page: Paging, name: FromPath[str]) -> Page[ErrorEntry]:
    """The latest 1,000 failed attempts that nobody has dismissed, newest first."""
    return await error_feed.list_errors(call.engine, call.caller, name, page)


@post("/queues/{name:str}/errors/dismiss", status_code=200)
async def dismiss_errors(call: ApiCall, name: FromPath[str], data: JSONBody[Dismissal]) -> Dismissed:
    return await error_feed.dismiss_errors(call.engine, call.caller, name, data)


@get("/items/{id:int}/why-waiting")
async def why_waiting(call: ApiCall, id: FromPath[int]) -> WhyWaiting:
    return await waiting.why_waiting(call.engine, call.caller, id)


@get("/metrics", guards=[require_token], security=[{"token": []}], tags=["Health"], media_type="text/plain")
async def prometheus_metrics(request: Request[Any, Any, Any]) -> Response[bytes]:
    """Prometheus metrics, for a token with view on monitoring."""
    call = request.state.call
    return Response(await metrics.metrics_text(call.engine, call.caller), media_type=metrics.CONTENT_TYPE)


ROUTES = [
    needs_attention, queue_overview, watch_robots, queue_status, queue_history, list_errors, dismiss_errors,
    why_waiting,
]  # fmt: skip
ROOT_ROUTES = [prometheus_metrics]
