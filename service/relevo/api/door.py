"""What every API route shares: the token check, paging, and errors as application/problem+json."""

from functools import cache
from http import HTTPStatus
from typing import Annotated, Any

from litestar import Request, Response
from litestar.connection import ASGIConnection
from litestar.di import NamedDependency
from litestar.handlers import BaseRouteHandler
from litestar.params import FromQuery, QueryParameter, SkipValidation
from litestar.types import Receive, Scope
from msgspec import Struct
from msgspec.structs import asdict

from relevo.access.authentication import authenticate
from relevo.base.errors import Problem, invalid_field
from relevo.base.paging import DEFAULT_LIMIT, MAX_LIMIT, PageRequest
from relevo.items.engine import Engine
from relevo.web.calls import Call, bearer_token
from relevo.web.failures import as_problem, problem_headers
from relevo.web.fast_lane import Door

PREFIX = "/api/v1"

ApiCall = NamedDependency[SkipValidation[Call]]
Paging = NamedDependency[SkipValidation[PageRequest]]


class ProblemDocument(Struct):
    """A refusal. Some add members, such as the `field` at fault or the `item_id` that owns a reference."""

    title: str
    status: int
    code: str
    detail: str


async def begin_call(engine: Engine, scope: Scope, receive: Receive) -> Call:
    return Call(engine, await authenticate(engine, bearer_token(scope)), scope, receive)


async def require_token(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    """A guard, so that it runs before the body is read."""
    engine: Engine = connection.app.state.engine
    await engine.cache.refresh()
    connection.state.call = await begin_call(engine, connection.scope, connection.receive)
    if unknown := connection.query_params.keys() - _query_names(handler):
        raise invalid_field(min(unknown)[:100], "is not a query parameter of this call.")


@cache
def _query_names(handler: BaseRouteHandler) -> set[str]:
    """Its own, and those of the dependencies that it takes."""
    fields = dict(handler.parsed_fn_signature.parameters)
    for name, provider in handler.resolve_dependencies().items():
        if name in handler.parsed_fn_signature.parameters:
            fields |= provider.parsed_fn_signature.parameters
    given = {name: field.kwarg_definition for name, field in fields.items()}
    return {each.name or name for name, each in given.items() if isinstance(each, QueryParameter)}


async def provide_call(request: Request[Any, Any, Any]) -> Call:
    call: Call = request.state.call
    if "data" in request.route_handler.parsed_fn_signature.parameters:
        call.body = await request.body()
    return call


async def provide_page(
    limit: Annotated[int, QueryParameter(ge=1, le=MAX_LIMIT)] = DEFAULT_LIMIT,
    cursor: FromQuery[str | None] = None,
    filter: FromQuery[str | None] = None,
) -> PageRequest:
    return PageRequest(limit, cursor, filter)


def refuse(problem: Problem) -> Response[dict[str, Any]]:
    title = HTTPStatus(problem.status).phrase
    document = asdict(ProblemDocument(title, problem.status, problem.code, problem.detail)) | problem.extra
    return Response(
        document, status_code=problem.status, media_type="application/problem+json", headers=problem_headers(problem)
    )


def render_failure(request: Request[Any, Any, Any], error: Exception) -> Response[dict[str, Any]]:
    return refuse(as_problem(error, request.scope))


DOOR = Door(begin_call, refuse)
