"""Bounds what one process takes on: past capacity it answers 503 at once, and its memory stops growing.

A body counts as its bytes arrive, so a caller that is refused before it is read, or that only announces a large
body, takes nothing from others. Small bodies are never refused for room, which keeps heartbeats flowing.
"""

import asyncio
import gc
from collections.abc import Callable
from typing import Any

from litestar import Response
from litestar.types import ASGIApp, Receive, Scope, Send

from relevo.base.errors import Problem, Unavailable
from relevo.web.bodies import READ_WHOLE
from relevo.web.fast_lane import send_refusal
from relevo.web.replies import abandon_if_unread, close_gently

MAX_REQUESTS = 10_000
RESERVED_REQUESTS = 1_000  # Beyond those, and not for claims: waiting robots must not keep out adds and heartbeats.
MAX_BODY_BYTES = 192 * 1024 * 1024
SMALL_BODY_BYTES = 16 * 1024
BODY_SILENCE_SECONDS = 60


class RequestTimeout(Problem):
    status = 408


class Admission:
    def __init__(self, app: ASGIApp, refuse: Callable[[Problem, Scope], Response[Any]]) -> None:
        self._app, self._refuse = app, refuse
        self._requests = 0
        self._body_bytes = 0
        self._uncollected_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if "method" not in scope:
            return await self._app(scope, receive, send)
        if self._requests >= MAX_REQUESTS and not self._is_spared(scope["path"]):
            return await self._turn_away(_overloaded("requests"), scope, send)
        self._requests += 1
        try:
            for name, value in scope["headers"]:
                if name == b"transfer-encoding" or (name == b"content-length" and int(value) > SMALL_BODY_BYTES):
                    return await self._metered(scope, receive, send)
            return await self._app(scope, receive, send)
        except asyncio.CancelledError:  # The server is stopping and can wait no longer; uvicorn would answer 500.
            abandon_if_unread(send)
            await self._turn_away(Unavailable("stopping", "The service is stopping; send the call again."), scope, send)
        finally:
            self._requests -= 1

    def _is_spared(self, path: str) -> bool:
        if path == "/health/live":  # A refusal would have a busy process restarted.
            return True
        return self._requests < MAX_REQUESTS + RESERVED_REQUESTS and path.rstrip("/") != "/api/v1/claims"

    async def _metered(self, scope: Scope, receive: Receive, send: Send) -> None:
        held, arriving = 0, True
        close_gently(send)

        async def counted() -> Any:
            nonlocal held, arriving
            if not arriving:
                return await receive()
            message = await _next_part(receive)
            arriving, size = message.get("more_body", False), len(message.get("body", b""))
            # Files are streamed to disk or to the database. The fast lane has no route handler, and reads whole.
            if READ_WHOLE in scope or "route_handler" not in scope:
                if self._body_bytes + size > MAX_BODY_BYTES and held + size > SMALL_BODY_BYTES:
                    self._release(held)  # At once, so that the others need not fail too.
                    held = 0
                    raise _overloaded("large requests")
                self._body_bytes += size
                held += size
            return message

        try:
            await self._app(scope, counted, send)
        finally:
            scope.get("state", {}).clear()  # Litestar keeps the body there, and an idle connection keeps the scope.
            self._release(held)

    def _release(self, size: int) -> None:
        """A body may be left in a reference cycle, and the collector counts objects, not their bytes."""
        self._body_bytes -= size
        self._uncollected_bytes += size
        if self._uncollected_bytes > MAX_BODY_BYTES // 2:
            self._uncollected_bytes = 0
            asyncio.get_running_loop().call_soon(gc.collect)

    async def _turn_away(self, problem: Problem, scope: Scope, send: Send) -> None:
        close_gently(send)
        await send_refusal(send, self._refuse(problem, scope))


async def _next_part(receive: Receive) -> Any:
    try:
        async with asyncio.timeout(BODY_SILENCE_SECONDS):
            return await receive()
    except TimeoutError:
        detail = f"No more of the body came for {BODY_SILENCE_SECONDS} seconds; send it again."
        raise RequestTimeout("body_stalled", detail) from None


def _overloaded(what: str) -> Problem:
    return Unavailable("overloaded", f"The service has more {what} than it can take; try again shortly.")
