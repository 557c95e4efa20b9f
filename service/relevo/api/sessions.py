"""Routes for signing in and out, and for the caller's own account."""

from typing import Any

import msgspec
from litestar import Request, delete, get, post, put
from litestar.params import JSONBody
from litestar.types import Scope

from relevo.access import accounts, sessions, setup_links
from relevo.access.accounts import Me
from relevo.access.sessions import SESSION_SECONDS, Credentials, PasswordChange
from relevo.access.setup_links import Setup
from relevo.api.door import PREFIX, ApiCall
from relevo.web.calls import bearer_token

_OPEN: dict[str, Any] = {"tags": ["Sessions"], "request_max_body_size": 16 * 1024}


class Session(msgspec.Struct):
    token: str
    expires_in_seconds: int = SESSION_SECONDS


@post(f"{PREFIX}/sessions", **_OPEN)
async def sign_in(request: Request[Any, Any, Any], data: JSONBody[Credentials]) -> Session:
    """Trade a name and a password for a token. Too many wrong passwords get 429."""
    return Session(await sessions.sign_in(request.app.state.engine, data.name, data.password, _address(request.scope)))


@post(f"{PREFIX}/setup", **_OPEN)
async def use_setup_link(request: Request[Any, Any, Any], data: JSONBody[Setup]) -> Session:
    """Set a password with the token of a one-time link, and sign in."""
    return Session(await setup_links.use_setup_link(request.app.state.engine, data.token, data.password))


@delete("/sessions/current")
async def sign_out(call: ApiCall) -> None:
    """End the session whose token this call carries. A named token is left alone."""
    await sessions.sign_out(call.engine, bearer_token(call.scope) or "")


@get("/me")
async def get_me(call: ApiCall) -> Me:
    """Who the caller is, and what they may do in each folder."""
    return await accounts.get_me(call.engine, call.caller)


@put("/me/password")
async def change_password(call: ApiCall, data: JSONBody[PasswordChange]) -> Session:
    """Ends all the caller's sessions, and starts a new one."""
    return Session(await sessions.change_password(call.engine, call.caller, data, _address(call.scope)))


def _address(scope: Scope) -> str:
    return client[0] if (client := scope.get("client")) else ""


ROUTES = [sign_out, get_me, change_password]
ROOT_ROUTES = [sign_in, use_setup_link]
