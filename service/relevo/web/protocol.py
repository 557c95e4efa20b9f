"""Short cuts through uvicorn's HTTP protocol, whose work on a small request is a third of a claim's cost, and mends."""

import asyncio
from collections.abc import Iterable
from typing import Any, cast

import httptools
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


def abandon_if_unread(send: Any) -> None:
    """Keeps a last reply from waiting for a caller who has stopped reading."""
    cycle: RequestResponseCycle = send.__self__
    if cycle.flow.write_paused:
        cycle.disconnected = True


def close_gently(send: Any) -> None:
    """Closing on a body that is still coming resets the connection, and loses the refusal."""
    cycle: RequestResponseCycle = send.__self__
    if not cycle.keep_alive:
        cycle.transport = cast(asyncio.Transport, _LingeringTransport(cycle))


class _LingeringTransport:
    def __init__(self, cycle: RequestResponseCycle) -> None:
        self._cycle, self._transport = cycle, cycle.transport
        self.write, self.is_closing = cycle.transport.write, cycle.transport.is_closing

    def close(self) -> None:
        if self._cycle.response_complete and self._cycle.more_body and not self.is_closing():
            self._transport.write_eof()  # The rest is read and dropped, until the caller or the idle timer closes.
        else:
            self._transport.close()


class OneTimerProtocol(HttpToolsProtocol):
    """Looks now and then whether its connection is idle, where uvicorn sets and cancels a timer for each request."""

    _serving: RequestResponseCycle | None = None  # With pipelining, `cycle` is a later request's.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._was_active = True
        self._close_if_idle()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        if self._serving and not self._serving.response_complete:
            self._serving.disconnected = True
            self._serving.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
                return
            except httptools.HttpParserUpgrade as offer:
                if not self._should_upgrade():
                    return
                data = self._head_without_upgrade() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)

    def _should_upgrade(self) -> bool:
        """Keeps uvicorn from serving a request that offers an upgrade, since the parser skips its body.

        Java's HttpClient and `curl --http2` offer one unasked. The request is parsed again without the offer.
        """
        return any(name == b"upgrade" for name, _ in self.headers)

    def _head_without_upgrade(self) -> bytes:
        first = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        return b"\r\n".join(
            [first, *(b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"), b"\r\n"]
        )

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._serving = cycle
        task = self.loop.create_task(cycle.run_asgi(app))
        task.add_done_callback(self.tasks.discard)
        self.tasks.add(task)

    def on_response_complete(self) -> None:
        self._was_active = True
        if self.pipeline or self.flow.read_paused:
            super().on_response_complete()
            self._unset_keepalive_if_required()

    def _close_if_idle(self) -> None:
        if self._was_active or (self.cycle and not self.cycle.response_complete):
            self._was_active = False
            self._next_look = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)
        else:
            self.transport.close()
