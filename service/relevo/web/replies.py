"""Writes replies straight through uvicorn's record of a request. Its own way costs a small reply two packets."""

import asyncio
from collections.abc import Iterable
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import (
    HEADER_VALUE_RE,
    STATUS_LINE,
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
