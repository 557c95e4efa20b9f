"""The two logins, and the health check. An account's name and token serve as a client's id and secret."""

import base64
from datetime import UTC, datetime
from urllib.parse import parse_qsl, unquote

from relevo.access.authentication import authenticate
from relevo.access.callers import Caller
from relevo.access.sessions import Credentials, sign_in
from relevo.base.documents import convert
from relevo.base.errors import Problem, Unauthenticated
from relevo.base.fields import name_key
from relevo.orchestrator.bodies import Dto, read
from relevo.orchestrator.requests import Json, Reply, Route, Visit
from relevo.web.calls import header

MAX_LOGIN_BYTES = 16 * 1024
ASK_AGAIN_SECONDS = 3_600
# Roles decide what an account may do. OAuth lets a server grant another scope than was asked for, if it says so.
SCOPE = "OR.Queues OR.Folders"

_NO_STORE = [(b"cache-control", b"no-store")]


class Login(Dto, rename="camel"):
    username_or_email_address: str
    password: str
    tenancy_name: str | None = None  # There is one tenant, whatever it is called.


async def _owner(visit: Visit, name: str, token: str) -> Caller | None:
    try:
        caller = await authenticate(visit.engine, token)
    except Unauthenticated:
        return None
    return caller if name_key(caller.name) == name_key(name) else None


def _oauth_error(status: int, error: str, description: str) -> Reply:
    return Reply(status, {"error": error, "error_description": description}, _NO_STORE)


async def token(visit: Visit) -> Reply:
    """Gives the token itself back, so that revoking it takes effect at once."""
    form = dict(parse_qsl(visit.body.decode(errors="replace")))
    if form.get("grant_type") != "client_credentials":
        return _oauth_error(400, "unsupported_grant_type", "Send a form with grant_type=client_credentials.")
    name, secret = form.get("client_id", ""), form.get("client_secret", "")
    scheme, _, encoded = (header(visit.scope, b"authorization") or b"").partition(b" ")
    if scheme.lower() == b"basic":
        try:
            name, _, secret = map(unquote, base64.b64decode(encoded).decode().partition(":"))
        except ValueError:
            return _oauth_error(400, "invalid_request", "The Basic credentials are not UTF-8 in Base64.")
    caller = await _owner(visit, name, secret)
    if caller is None:
        return _oauth_error(
            400, "invalid_client", "Send an account's name as client_id and its token as client_secret."
        )
    left = (caller.expires_at - datetime.now(UTC)).total_seconds() if caller.expires_at else ASK_AGAIN_SECONDS
    reply = {"access_token": secret, "expires_in": int(min(left, ASK_AGAIN_SECONDS)), "token_type": "Bearer"}
    return Reply(200, reply | {"scope": SCOPE}, _NO_STORE)


async def log_in(visit: Visit) -> Reply:
    """The password is a person's own, or a token of the account."""
    login = read(visit.body, Login)
    name, result = login.username_or_email_address, login.password
    if await _owner(visit, name, result) is None:
        given = convert({"name": name, "password": login.password}, Credentials)
        try:
            result = await sign_in(visit.engine, given.name, given.password, (visit.scope["client"] or [""])[0])
        except Unauthenticated as refusal:
            raise Problem(refusal.code, refusal.detail) from None
    reply = {"result": result, "targetUrl": None, "success": True, "error": None, "unAuthorizedRequest": False}
    return Reply(200, reply | {"__abp": True}, _NO_STORE)


async def status(visit: Visit) -> Json:
    """The door has asked the database before it calls any handler."""
    return {}


ROUTES = [
    Route("POST identity/connect/token", token, max_bytes=MAX_LOGIN_BYTES, is_public=True),
    Route("POST api/Account/Authenticate", log_in, max_bytes=MAX_LOGIN_BYTES, is_public=True),
    Route("GET api/Status/Get", status, is_public=True),
]
