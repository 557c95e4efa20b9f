"""One authenticated request, as a handler of any door sees it."""

from dataclasses import dataclass

from litestar.types import Receive, Scope

from relevo.access.callers import Caller
from relevo.items.engine import Engine
from relevo.items.idempotency import RequestKey, request_key


def header(scope: Scope, name: bytes) -> bytes | None:
    for key, value in scope["headers"]:
        if key == name:
            return value
    return None


def bearer_token(scope: Scope) -> str | None:
    scheme, _, token = (header(scope, b"authorization") or b"").partition(b" ")
    return token.strip().decode("latin-1") if scheme.lower() == b"bearer" else None


@dataclass(slots=True)
class Call:
    engine: Engine
    caller: Caller
    scope: Scope
    receive: Receive
    body: bytes = b""  # Filled in for handlers that take `data`.

    def request_key(self, body: bytes | None = None) -> RequestKey | None:
        """The request's Idempotency-Key. A handler that streams its body passes a digest of it."""
        key = header(self.scope, b"idempotency-key")
        return request_key(self.caller.account_id, self.scope["path"], key, self.body if body is None else body)

    async def until_gone(self) -> None:
        """A disconnect does not cancel a handler, so a long poll has to watch for it."""
        while (await self.receive())["type"] != "http.disconnect":
            pass
