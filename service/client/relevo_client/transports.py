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


class Request(NamedTuple):
    method: str
    url: httpx.URL
    headers: dict[str, str]
    body: bytes | Path | None
    timeout: dict[str, float | None]
    into: Path | None  # Where a successful reply's body goes, instead of memory.

    def build(self, content: bytes | Iterator[bytes] | AsyncIterator[bytes] | None) -> httpx.Request:
        return httpx.Request(
            self.method, self.url, headers=self.headers, content=content, extensions={"timeout": self.timeout}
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


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, CHUNK_BYTES), b"")


async def _async_chunks(path: Path) -> AsyncIterator[bytes]:
    for chunk in _chunks(path):
        yield chunk


class BlockingTransport:
    def __init__(self, url: httpx.URL) -> None:
        self._http = httpx.HTTPTransport(**_options(url))

    async def send(self, request: Request) -> httpx.Response:
        content = _chunks(request.body) if isinstance(request.body, Path) else request.body
        reply = self._http.handle_request(request.build(content))
        try:
            if request.into and reply.is_success:
                with request.into.open("wb") as file:
                    file.writelines(reply.iter_bytes())
            else:
                reply.read()
        finally:
            reply.close()
        return reply

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def offload(self, work: Callable[[], R]) -> R:
        return work()

    async def close(self) -> None:
        self._http.close()


class AsyncTransport:
    def __init__(self, url: httpx.URL) -> None:
        self._http = httpx.AsyncHTTPTransport(**_options(url))

    async def send(self, request: Request) -> httpx.Response:
        content = _async_chunks(request.body) if isinstance(request.body, Path) else request.body
        reply = await self._http.handle_async_request(request.build(content))
        try:
            if request.into and reply.is_success:
                with request.into.open("wb") as file:
                    async for chunk in reply.aiter_bytes():
                        file.write(chunk)
            else:
                await reply.aread()
        finally:
            await reply.aclose()
        return reply

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def offload(self, work: Callable[[], R]) -> R:
        return await asyncio.to_thread(work)

    async def close(self) -> None:
        await self._http.aclose()
