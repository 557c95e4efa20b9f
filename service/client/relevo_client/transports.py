"""All that differs between a blocking call and an awaited one."""

import asyncio
import ssl
import time
import urllib.request
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import httpx

R = TypeVar("R")
CHUNK_BYTES = 256 * 1024
BUFFERED_BYTES = 2048
CONNECT_SECONDS = 5


class Reply(NamedTuple):
    head: httpx.Response
    body: bytes  # Read straight from the stream: no compression is asked for, so httpx's decoders would only cost time.


class _FileStream(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, path: Path) -> None:
        self._path = path

    def __iter__(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            yield from iter(partial(file.read, CHUNK_BYTES), b"")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


def build_request(
    method: str, url: httpx.URL, headers: dict[str, str], body: bytes | Path, seconds: float | None
) -> httpx.Request:
    """It can be sent again. Given a stream and every header, httpx skips its own costly preparation."""
    size = body.stat().st_size if isinstance(body, Path) else len(body)
    # Writing what fits in a socket's buffer never waits, so it needs no timer.
    timeout = {"connect": CONNECT_SECONDS, "read": seconds, "write": seconds if size > BUFFERED_BYTES else None}
    return httpx.Request(
        method,
        url,
        headers=[("Host", url.netloc.decode()), ("Content-Length", str(size)), *headers.items()],
        stream=_FileStream(body) if isinstance(body, Path) else httpx.ByteStream(body),
        extensions={"timeout": timeout},
    )


def _options(url: httpx.URL) -> dict[str, Any]:
    """For httpx's transports, used bare: its clients' cookies and redirects slow every call."""
    proxies = urllib.request.getproxies()
    is_direct = url.host in ("127.0.0.1", "::1", "localhost") or urllib.request.proxy_bypass(url.netloc.decode())
    proxy = None if is_direct else proxies.get(url.scheme) or proxies.get("all")
    return {
        "proxy": proxy and (proxy if "://" in proxy else f"http://{proxy}"),
        # Loading certificates is slow, and plain HTTP needs none.
        "verify": url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        "limits": httpx.Limits(max_connections=None, max_keepalive_connections=100),
    }


class BlockingTransport:
    def __init__(self, url: httpx.URL) -> None:
        self._http = httpx.HTTPTransport(**_options(url))

    async def send(self, request: httpx.Request, into: Path | None) -> Reply:
        """A successful reply's body goes `into` a file, if one is given, instead of memory."""
        reply = self._http.handle_request(request)
        try:
            if into and reply.is_success:
                with into.open("wb") as file:
                    file.writelines(reply.iter_bytes())
                return Reply(reply, b"")
            return Reply(reply, b"".join(reply.stream))  # type: ignore[arg-type]
        finally:
            reply.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def offload(self, work: Callable[[], R]) -> R:
        return work()

    async def close(self) -> None:
        self._http.close()


class AsyncTransport:
    def __init__(self, url: httpx.URL) -> None:
        self._http = httpx.AsyncHTTPTransport(**_options(url))

    async def send(self, request: httpx.Request, into: Path | None) -> Reply:
        reply = await self._http.handle_async_request(request)
        try:
            if into and reply.is_success:
                with into.open("wb") as file:
                    async for chunk in reply.aiter_bytes():
                        file.write(chunk)
                return Reply(reply, b"")
            return Reply(reply, b"".join([chunk async for chunk in reply.stream]))  # type: ignore[union-attr]
        finally:
            await reply.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def offload(self, work: Callable[[], R]) -> R:
        return await asyncio.to_thread(work)

    async def close(self) -> None:
        await self._http.aclose()
