"""Uvicorn's HTTP protocol, with cheaper idle timers and bounded replies, and mended for upgrades and pipelining."""

import asyncio
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import (
    HttpToolsProtocol,
    RequestResponseCycle,
)

MAX_UNSENT_BYTES = 256 * 1024 * 1024

_backed_up: set[asyncio.Transport] = set()  # Connections whose callers read more slowly than they are written to.


class HttpProtocol(HttpToolsProtocol):
    _serving: RequestResponseCycle | None = None  # With pipelining, `cycle` is a later request's.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._was_active = True
        self._close_if_idle()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        _backed_up.discard(self.transport)
        if self._serving and not self._serving.response_complete:
            self._serving.disconnected = True
            self._serving.message_event.set()
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        """Bounds the memory of unsent replies by cutting off the largest others. Their callers can ask again."""
        super().pause_writing()
        unsent = {transport: transport.get_write_buffer_size() for transport in _backed_up}
        while unsent and self.transport.get_write_buffer_size() + sum(unsent.values()) > MAX_UNSENT_BYTES:
            largest = max(unsent, key=unsent.__getitem__)
            largest.abort()
            _backed_up.discard(largest)
            del unsent[largest]
        _backed_up.add(self.transport)

    def resume_writing(self) -> None:
        super().resume_writing()
        _backed_up.discard(self.transport)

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
        super()._start_asgi_task(cycle, app)

    def on_response_complete(self) -> None:
        self._was_active = True
        if self.pipeline or self.flow.read_paused:
            super().on_response_complete()
            self._unset_keepalive_if_required()

    def _close_if_idle(self) -> None:
        """Looks now and then, where uvicorn sets and cancels a timer for each request."""
        if self._was_active or (self.cycle and not self.cycle.response_complete):
            self._was_active = False
            self._next_look = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)
        else:
            self.transport.close()
