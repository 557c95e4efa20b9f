"""Signing in and out, and setting a password through a one-time link."""

import re
from datetime import UTC

from litestar import Response, get, post
from litestar.params import FromQuery

from relevo.access import sessions, setup_links
from relevo.access.sessions import SESSION_SECONDS, Credentials
from relevo.access.setup_links import Setup
from relevo.base.documents import convert
from relevo.base.errors import Invalid, Unauthenticated
from relevo.console.door import SESSION_COOKIE, AnyRequest, done
from relevo.console.forms import form_values
from relevo.console.rendering import html

_PATH_ON_THIS_SITE = re.compile(r"/(?![/\\])[!-~]*")


def with_session(response: Response[str], request: AnyRequest, token: str) -> Response[str]:
    """Secure wherever the browser came by HTTPS, even if a proxy took that off."""
    secure = "https" in (request.url.scheme, request.headers.get("origin", "").partition(":")[0])
    response.set_cookie(SESSION_COOKIE, token, max_age=SESSION_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


def address_of(request: AnyRequest) -> str:
    return request.client.host if request.client else ""


@get("/sign-in")
async def sign_in_page(request: AnyRequest) -> Response[str]:
    return html("sign_in.html", request)


@post("/sign-in")
async def sign_in(request: AnyRequest, next: FromQuery[str] = "/") -> Response[str]:
    given = convert(await form_values(request, UTC), Credentials)
    try:
        token = await sessions.sign_in(request.app.state.engine, given.name, given.password, address_of(request))
    except Unauthenticated as refusal:
        raise Invalid(refusal.code, refusal.detail, field="password") from None
    return with_session(done(go_to=next if _PATH_ON_THIS_SITE.fullmatch(next) else "/"), request, token)


@post("/sign-out")
async def sign_out(request: AnyRequest) -> Response[str]:
    await sessions.sign_out(request.app.state.engine, request.cookies.get(SESSION_COOKIE, ""))
    response = done("You are signed out.", go_to="/sign-in")
    response.delete_cookie(SESSION_COOKIE)
    return response


@get("/setup")
async def setup_page(request: AnyRequest, token: FromQuery[str] = "") -> Response[str]:
    return html("setup.html", request, token=token, name=await setup_links.link_owner(request.app.state.engine, token))


@post("/setup")
async def set_password(request: AnyRequest) -> Response[str]:
    setup = convert(await form_values(request, UTC), Setup)
    token = await setup_links.use_setup_link(request.app.state.engine, setup.token, setup.password)
    return with_session(done("Your password is set.", go_to="/"), request, token)


PUBLIC_ROUTES = [sign_in_page, sign_in, sign_out, setup_page, set_password]
