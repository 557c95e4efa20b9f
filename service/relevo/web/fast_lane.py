"""A short cut past Litestar for the few POST routes that robots call all day.

It calls the same handler functions, and the service behaves the same without it, only slower. A handler
in the lane takes `call`, `data` and its path parameters, and returns a value to send as JSON, or None for 204.
"""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from litestar import Litestar, Response
from litestar.handlers import HTTPRouteHandler
from litestar.routes import HTTPRoute
from litestar.types import ASGIApp, Receive, Scope, Send

from relevo.base.documents import encode
from relevo.base.errors import Problem
from relevo.items.engine import Engine
from relevo.web.bodies import DEFAULT_BODY_BYTES, body_too_large, decode_body
from relevo.web.calls import Call, header
from relevo.web.failures import as_problem
from relevo.web.replies import header_lines, send_reply

_PARAMETER = re.compile(r"\{(\w+):(str|int)\}")
_PATTERNS = {"str": "[^/]+", "int": "[0-9]{1,18}"}
_JSON = header_lines([(b"content-type", b"application/json")])


@dataclass
class Door:
    """How a door's calls begin, and how its refusals look."""

    begin: Callable[[Engine, Scope, Receive], Awaitable[Call]]
    refuse: Callable[[Problem], Response[Any]]


class FastRoute:
    def __init__(self, door: Door, path: str, handler: HTTPRouteHandler) -> None:
        self.door, self.handler, self.function = door, handler, handler.fn
        self.match = re.compile(
            _PARAMETER.sub(lambda found: f"(?P<{found[1]}>{_PATTERNS[found[2]]})", path.replace(".", r"\."))
        ).fullmatch
        self.numbers = [name for name, kind in _PARAMETER.findall(path) if kind == "int"]
        self.max_bytes = handler.resolve_request_max_body_size() or DEFAULT_BODY_BYTES

    async def serve(self, engine: Engine, scope: Scope, receive: Receive, send: Any, arguments: dict[str, Any]) -> None:
        try:
            call = await self.door.begin(engine, scope, receive)  # Before the body: a stranger's is never read.
            call.body = await read_body(scope, receive, self.max_bytes)
            for name in self.numbers:
                arguments[name] = int(arguments[name])
            reply = await self.function(call=call, data=decode_body(self.handler, call.body), **arguments)
            status, body = (204, b"") if reply is None else (self.handler.status_code, encode(reply))
        except Exception as error:
            await send_refusal(send, self.door.refuse(as_problem(error, scope)))
        else:
            await send_reply(send, status, _JSON, body)


async def send_refusal(send: Any, refusal: Response[Any]) -> None:
    named = {"content-type": str(refusal.media_type), **refusal.headers}
    headers = header_lines((name.encode(), value.encode()) for name, value in named.items())
    await send_reply(send, refusal.status_code or 500, headers, encode(refusal.content))


async def read_body(scope: Scope, receive: Any, max_bytes: int) -> bytes:
    parts, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Problem("disconnected", "The request was cut off before its end.")
        parts.append(message["body"])
        size += len(parts[-1])
        more = message["more_body"]
        if size > max_bytes or (more and int(header(scope, b"content-length") or 0) > max_bytes):
            raise body_too_large(max_bytes)
        if not more:
            return b"".join(parts)


def fast_routes(app: Litestar, door: Door, prefix: str) -> list[FastRoute]:
    """The routes under `prefix` whose handlers are marked `fast_lane=True`."""
    return [
        FastRoute(door, route.path, handler)
        for route in app.routes
        if isinstance(route, HTTPRoute) and route.path.startswith(prefix)
        for handler in route.route_handlers
        if "fast_lane" in handler.opt
    ]


def with_fast_lane(app: ASGIApp, engine: Callable[[], Engine], routes: Sequence[FastRoute]) -> ASGIApp:
    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST":
            for route in routes:
                if found := route.match(scope["path"]):
                    return await route.serve(engine(), scope, receive, send, found.groupdict())
        return await app(scope, receive, send)

    return dispatch
