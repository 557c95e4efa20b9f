"""Takes the requests that are Orchestrator's before Litestar sees them: its router cannot match `QueueItems(7)`."""

from typing import Any

from litestar import Litestar
from litestar.types import ASGIApp, Receive, Scope, Send

from relevo.access.authentication import authenticate
from relevo.access.callers import Caller, with_current_config
from relevo.base.documents import encode
from relevo.items.engine import Engine
from relevo.orchestrator import adding, annexes, folders, items, logins, queues, retention, review, statistics, work
from relevo.orchestrator.errors import envelope, status_of
from relevo.orchestrator.folder_headers import folder_of
from relevo.orchestrator.paths import Target, not_served, options_of, target_finder
from relevo.orchestrator.requests import Reply, Request, Route, Visit
from relevo.web.calls import bearer_token
from relevo.web.failures import as_problem, problem_headers
from relevo.web.fast_lane import read_body
from relevo.web.replies import header_lines, send_reply

_AREAS = (adding, annexes, folders, items, logins, queues, retention, review, statistics, work)
ROUTES: dict[str, Route] = {route.call.lower(): route for area in _AREAS for route in area.ROUTES}

_HEADERS = header_lines(
    [
        (b"content-type", b"application/json; odata.metadata=minimal; odata.streaming=true; charset=utf-8"),
        (b"odata-version", b"4.0"),
        (b"api-supported-versions", b"20.0"),
    ]
)


def with_orchestrator(app: Litestar) -> ASGIApp:
    find_target = target_finder(app)

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        target = find_target(scope["path"]) if "path" in scope else None
        if target is None:
            return await app(scope, receive, send)
        try:
            reply = await _answer(app.state, scope, receive, target)
            status, headers = 204 if reply is None else 200, _HEADERS
            if isinstance(reply, Reply):
                status, headers, reply = reply.status, _HEADERS + header_lines(reply.headers), reply.content
            body = b"" if reply is None else encode(reply)
        except Exception as error:
            problem = as_problem(error, scope)
            added = header_lines((name.encode(), value.encode()) for name, value in problem_headers(problem).items())
            status, headers, body = status_of(problem), _HEADERS + added, encode(envelope(problem))
        return await send_reply(send, status, headers, body)

    return dispatch


async def _answer(state: Any, scope: Any, receive: Receive, target: Target) -> object:
    engine: Engine = state["engine"]
    route = ROUTES.get(f"{scope['method']} {target.name}".lower())
    if route is None:
        raise not_served(scope["method"], target)
    if not route.is_hot:
        await engine.cache.refresh()
    # Before the body: a stranger's is never read.
    caller = None if route.is_public else await authenticate(engine, bearer_token(scope))
    options = options_of(target, scope["query_string"], route.known)
    visit = (
        engine,
        scope,
        target.base,
        target.entity,
        target.key,
        options,
        await read_body(scope, receive, route.max_bytes),
    )
    if caller is None:
        return await route.handler(Visit(*visit))

    async def attempt(caller: Caller) -> object:
        folder = await folder_of(engine, caller, dict(scope["headers"]))
        return await route.handler(Request(*visit, caller, folder, state["tokenless"]))

    return await (with_current_config(engine, caller, attempt) if route.is_hot else attempt(caller))
