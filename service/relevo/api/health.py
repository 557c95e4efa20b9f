"""Health checks. They need no token, and tell nothing but whether the service is well."""

import asyncio
from typing import Any

from litestar import Request, get

from relevo.base.errors import Unavailable

READY_SECONDS = 2


@get("/health/live", tags=["Health"])
async def live() -> dict[str, str]:
    return {"status": "ok"}


@get("/health/ready", tags=["Health"])
async def ready(request: Request[Any, Any, Any]) -> dict[str, str]:
    """200 while the database answers and the background duties are getting their work done."""
    state = request.app.state
    async with asyncio.timeout(READY_SECONDS):
        await state.engine.cache.refresh()
    if state.engine.wakeups.closed:
        raise Unavailable("stopping", "The service is stopping.")
    if stalled := state.duties.stalled():
        raise Unavailable("duties_stalled", f"These duties have stalled: {', '.join(stalled)}.")
    return {"status": "ok"}


ROOT_ROUTES = [live, ready]
