"""Calls to the service, repeated with one idempotency key until they are answered."""

import itertools
import logging
import os
import random
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import httpx
import msgspec

from relevo_client.errors import BatchRefused, RelevoError, Unreachable
from relevo_client.transports import AsyncTransport, BlockingTransport, Reply, build_request

DEFAULT_URL = "http://127.0.0.1:8420"
FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 1.5
TRY_AGAIN = frozenset({408, 429, 502, 503, 504})
REPEATS_OF_A_500 = 12  # A proxy's passes; a fault in the service would not.

GiveUp = Callable[[], bool]

log = logging.getLogger("relevo_client")
_parsed = lru_cache(64)(httpx.URL)


def never() -> bool:
    return False


def at_once() -> bool:
    return True


def after(seconds: float) -> GiveUp:
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() >= deadline


class Connection:
    def __init__(
        self, transport: type[BlockingTransport | AsyncTransport], url: str | None = None, token: str | None = None
    ) -> None:
        self.url = (url or os.environ.get("RELEVO_URL") or DEFAULT_URL).strip().rstrip("/")
        self._token = (token or os.environ.get("RELEVO_TOKEN") or "").strip()
        if not self.url.startswith(("http://", "https://")):
            raise ValueError(f"The address {self.url!r} must start with http:// or https://; check RELEVO_URL.")
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise ValueError("Set RELEVO_TOKEN to a robot's token. `relevo robots create NAME` makes one.")
        try:
            self.transport = transport(httpx.URL(self.url))
        except httpx.InvalidURL as error:
            raise ValueError(f"{self.url} is not an address ({error}); check RELEVO_URL.") from None

    def for_thread(self) -> "Connection":
        return Connection(BlockingTransport, self.url, self._token)

    async def call(
        self,
        method: str,
        path: str,
        body: bytes | Path | None = None,
        *,
        give_up: GiveUp,
        seconds: float | None = 30,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] = {},
        into: Path | None = None,
    ) -> bytes:
        """`seconds` is how long one attempt waits for a silent service. `give_up` is asked between attempts."""
        url = _parsed(f"{self.url}/api/v1{path}")
        if query:
            url = url.copy_with(params={name: value for name, value in query.items() if value is not None})
        all_headers = {
            "Authorization": f"Bearer {self._token}",
            "User-Agent": "relevo-client",
            "Content-Type": "application/json",
            "Idempotency-Key": os.urandom(16).hex(),
            **headers,
        }
        reply, content = await self._answer(
            build_request(method, url, all_headers, body or b"", seconds), into, give_up
        )
        if not reply.is_success:
            raise _refusal(url, reply, content)
        return content

    async def _answer(self, request: httpx.Request, into: Path | None, give_up: GiveUp) -> Reply:
        pause, bugs = FIRST_PAUSE_SECONDS, 0
        for attempt in itertools.count():
            asked_for = 0
            try:
                reply, content = await self.transport.send(request, into)
            except (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError, httpx.ProxyError) as error:
                why = str(error) or type(error).__name__
            else:
                bugs += reply.status_code == 500
                if reply.status_code not in TRY_AGAIN and not (reply.status_code == 500 and bugs <= REPEATS_OF_A_500):
                    break
                why = f"{reply.status_code} {reply.reason_phrase}"
                if (retry_after := reply.headers.get("Retry-After", "")).isdecimal():
                    asked_for = int(retry_after)
            if attempt % 40 == 1:
                log.warning("Relevo at %s does not answer (%s); still trying", self.url, why)
            resume = after(max(asked_for, pause * random.uniform(0.5, 1)))
            pause = min(pause * 2, LONGEST_PAUSE_SECONDS)
            while not resume():
                if give_up():
                    raise Unreachable(f"Cannot reach Relevo at {self.url}: {why}")
                await self.transport.sleep(FIRST_PAUSE_SECONDS)
        return Reply(reply, content)


def _refusal(url: httpx.URL, reply: httpx.Response, content: bytes) -> RelevoError:
    try:
        answer = msgspec.json.decode(content, type=dict[str, Any])
        if "code" not in answer:
            return BatchRefused(answer)
        return RelevoError(reply.status_code, answer["code"], answer["detail"], answer)
    except (msgspec.DecodeError, KeyError):
        detail = f"{url} answered {reply.status_code} {reply.reason_phrase}. Is RELEVO_URL right?"
        return RelevoError(reply.status_code, "unexpected_reply", detail)
