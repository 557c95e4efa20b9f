"""Gathers the console's routes."""

from litestar import Router
from litestar.datastructures import MutableScopeHeaders
from litestar.di import Provide
from litestar.types import ASGIApp, Message, Receive, Scope, Send

import relevo.console
from relevo.console.door import provide_visit, refuse_other_sites, require_session, show_failure
from relevo.web.discovery import routes_of

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def with_headers(app: ASGIApp) -> ASGIApp:
    """A route's own header stands: an attachment has a stricter policy."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableScopeHeaders.from_message(message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, send_with_headers)

    return serve


def console_router() -> Router:
    signed_in = Router(
        "/",
        route_handlers=routes_of(relevo.console, "ROUTES"),
        guards=[require_session],
        dependencies={"visit": Provide(provide_visit)},
        opt={"needs_session": True},
    )
    return Router(
        "/",
        route_handlers=[signed_in, *routes_of(relevo.console, "PUBLIC_ROUTES")],
        guards=[refuse_other_sites],
        exception_handlers={Exception: show_failure},
        middleware=[with_headers],
    )
