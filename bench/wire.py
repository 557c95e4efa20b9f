"""A keep-alive HTTP client light enough that the load generator is not what gets measured."""

import asyncio
import itertools
import secrets

import httptools

_LIBRARYS_HEADERS = b"Host: bench\r\nUser-Agent: relevo-client\r\nContent-Type: application/json\r\n"


class Wire(asyncio.Protocol):
    """One connection, with one request in flight. Each request carries an idempotency key, as the library's do."""

    def __init__(self, token: str, headers: bytes) -> None:
        self._head = b"%bAuthorization: Bearer %b\r\n%b" % (_LIBRARYS_HEADERS, token.encode(), headers)
        self._parser = httptools.HttpResponseParser(self)
        self._keys = itertools.count(secrets.randbits(120))
        self._parts: list[bytes] = []

    @classmethod
    async def open(cls, port: int, token: str, headers: bytes = b"") -> "Wire":
        return (await asyncio.get_running_loop().create_connection(lambda: cls(token, headers), "127.0.0.1", port))[1]

    def post(self, path: bytes, body: bytes) -> asyncio.Future[bytes]:
        self._reply = asyncio.get_running_loop().create_future()
        self._transport.write(
            b"POST %b HTTP/1.1\r\n%bIdempotency-Key: %x\r\nContent-Length: %d\r\n\r\n%b"
            % (path, self._head, next(self._keys), len(body), body)
        )
        return self._reply

    def close(self) -> None:
        self._transport.close()

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self._parts.append(body)

    def on_message_complete(self) -> None:
        body, self._parts = b"".join(self._parts), []
        if self._reply.cancelled():
            return
        if (status := self._parser.get_status_code()) < 300:
            self._reply.set_result(body)
        else:
            self._reply.set_exception(RuntimeError(f"{status}: {body[:300]!r}"))
