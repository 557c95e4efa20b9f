"""What every console route shares: the session, the defence against forged requests, and how refusals are shown."""

import hmac
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import quote, unquote, urlsplit
from zoneinfo import ZoneInfo

from litestar import Request, Response
from litestar.connection import ASGIConnection
from litestar.di import NamedDependency
from litestar.handlers import BaseRouteHandler
from litestar.params import SkipValidation

from relevo.access.authentication import authenticate
from relevo.access.callers import Caller
from relevo.base.errors import Forbidden, Unauthenticated
from relevo.base.paging import PageRequest
from relevo.console.forms import form_values
from relevo.console.rendering import html
from relevo.items.engine import Engine
from relevo.web.failures import as_problem

SESSION_COOKIE = "relevo_session"
ROWS_PER_PAGE = 50

AnyRequest = Request[Any, Any, Any]


@dataclass
class Visit:
    """One request by a signed-in person."""

    engine: Engine
    caller: Caller
    request: AnyRequest
    csrf_token: str

    @property
    def timezone(self) -> ZoneInfo:
        """The browser's, which console.js leaves in a cookie."""
        with suppress(LookupError, ValueError, OSError):
            return ZoneInfo(unquote(self.request.cookies["relevo_timezone"]))
        return ZoneInfo("UTC")

    def paging(self, filter: str | None = None, limit: int = ROWS_PER_PAGE) -> PageRequest:
        return PageRequest(limit, self.request.query_params.get("cursor"), filter or None)

    async def form(self) -> dict[str, Any]:
        return await form_values(self.request, self.timezone)

    def page(self, template: str, **context: Any) -> Response[str]:
        """A whole page, or the fragment that htmx asked for."""
        return html(template, self.request, visit=self, caller=self.caller, **context)


SignedIn = NamedDependency[SkipValidation[Visit]]


def done(message: str = "", go_to: str | None = None) -> Response[str]:
    """A form's success: the browser loads `go_to`, or the same page again, and shows the message there."""
    headers = {"HX-Redirect": go_to} if go_to else {"HX-Refresh": "true"}
    return Response("", status_code=200, headers=headers | {"Relevo-Notice": quote(message)})


async def refuse_other_sites(connection: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
    """Another site's page can send neither a header of its own nor this site's origin."""
    if connection.scope.get("method") in ("GET", "HEAD"):
        return
    headers = connection.headers
    origin = urlsplit(headers.get("origin", "")).netloc
    site = headers.get("sec-fetch-site") or ("same-origin" if origin in ("", headers.get("host")) else "cross-site")
    if site != "same-origin" or "relevo-csrf" not in headers:
        raise _forged()


async def require_session(connection: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
    engine: Engine = connection.app.state.engine
    session = connection.cookies.get(SESSION_COOKIE, "")
    await engine.cache.refresh()
    caller = await authenticate(engine, session)
    csrf_token = engine.cipher.digest(b"csrf " + session.encode()).hex()
    sent = connection.headers.get("relevo-csrf", "")
    if connection.scope.get("method") not in ("GET", "HEAD") and not hmac.compare_digest(
        sent.encode(), csrf_token.encode()
    ):
        raise _forged()
    connection.state.visit = Visit(engine, caller, cast(AnyRequest, connection), csrf_token)


def _forged() -> Forbidden:
    return Forbidden("forged_request", "This page is out of date, or the request came from another site. Reload it.")


async def provide_visit(request: AnyRequest) -> Visit:
    visit: Visit = request.state.visit
    return visit


def show_failure(request: AnyRequest, error: Exception) -> Response[Any]:
    """A script is sent the problem, and puts it beside the field; the form and what was typed stay as they are."""
    problem = as_problem(error, request.scope)
    signed_out = isinstance(problem, Unauthenticated) and "needs_session" in request.route_handler.opt
    if "relevo-csrf" in request.headers:
        detail = "You are signed out. Sign in again in another tab, then try again." if signed_out else problem.detail
        document = {"code": problem.code, "detail": detail, **problem.extra}
        # Browsers log every 4xx as an error, and a mistyped field is none.
        status = 200 if problem.status in (400, 409, 422) else problem.status
        return Response(document, status_code=status, headers={"Relevo-Problem": problem.code, "HX-Reswap": "none"})
    if signed_out:
        wanted = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return Response("", status_code=303, headers={"Location": f"/sign-in?next={quote(wanted, safe='')}"})
    visit = request.state.get("visit")
    page = html("failure.html", request, visit=visit, caller=visit and visit.caller, problem=problem)
    page.status_code = problem.status
    return page
