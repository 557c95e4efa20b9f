"""Two short cuts through uvicorn's HTTP protocol, whose work on a small request is a third of a claim's cost."""

import asyncio
from collections.abc import Iterable
from typing import Any

from uvicorn.protocols.http.httptools_impl import (
    HEADER_VALUE_RE,
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)


def header_lines(headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    lines = b""
    for name, value in headers:
        if HEADER_VALUE_RE.search(value):
            raise ValueError("a header's value holds a control character")
        lines += b"%b: %b\r\n" % (name, value)
    return lines


async def send_reply(send: Any, status: int, headers: bytes, body: bytes) -> None:
    """A whole reply in one packet. `send` is uvicorn's own, which would write the head and the body apart."""
    cycle: RequestResponseCycle = send.__self__
    if cycle.flow.write_paused and not cycle.disconnected:
        await cycle.flow.drain()
    if cycle.disconnected or cycle.response_started:
        return
    for header in cycle.default_headers:
        headers += b"%b: %b\r\n" % header
    if status != 204:
        headers += b"content-length: %d\r\n" % len(body)
    if not cycle.keep_alive:
        headers += b"connection: close\r\n"
    if cycle.scope["method"] == "HEAD":
        body = b""
    cycle.response_started = cycle.response_complete = True
    cycle.transport.write(b"".join((STATUS_LINE[status], headers, b"\r\n", body)))
    cycle.message_event.set()
    if not cycle.keep_alive:
        cycle.transport.close()
    cycle.on_response()


class OneTimerProtocol(HttpToolsProtocol):
    """Looks now and then whether its connection is idle, where uvicorn sets and cancels a timer for each request."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._was_active = True
        self._close_if_idle()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        self._was_active = True
        if self.pipeline or self.flow.read_paused:
            super().on_response_complete()

    def _close_if_idle(self) -> None:
        if self._was_active or (self.cycle and not self.cycle.response_complete):
            self._was_active = False
            self._next_look = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)
        else:
            self.transport.close()
