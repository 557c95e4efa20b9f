"""Whatever a handler raises becomes a Problem here; each door then renders it in its own way."""

import shutil
from contextlib import suppress
from http import HTTPStatus

from litestar.exceptions import HTTPException, InternalServerException
from litestar.types import Scope

from relevo.base.database import database_problem
from relevo.base.errors import Invalid, Problem, Unavailable
from relevo.base.logs import log_failure
from relevo.base.mismatches import as_rule
from relevo.base.settings import read_settings
from relevo.web.bodies import body_too_large

WAL_FILE_BYTES = 16 * 1024 * 1024
_MENDS = {
    404: "Nothing is served at this path; /docs lists the API's calls.",
    405: "This path does not take that method; /docs lists the API's calls.",
}


class Bug(Problem):
    status = 500


def as_problem(error: Exception, scope: Scope) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, HTTPException) and error.status_code < 500:
        return _http_problem(error, scope)
    if isinstance(error, InternalServerException) and "disconnected" in error.detail:
        return Problem("disconnected", "The request was cut off before its end.")
    if problem := database_problem(error):
        if problem.code == "database_unavailable" and _data_disk_is_full():
            return Unavailable("disk_full", "The data folder's disk is full; free some space, then try again.")
        return problem
    log_failure("request failed", error, route=scope.get("path_template"))
    return Bug("internal_error", "Something went wrong in the service; its log says where.")


def problem_headers(problem: Problem) -> dict[str, str]:
    if problem.status == 429:
        return {"Retry-After": str(problem.extra["retry_after"])}
    return {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(problem.status, {})


def _data_disk_is_full() -> bool:
    """With no room for its log the embedded PostgreSQL stops, and so cannot say why."""
    with suppress(OSError):
        return shutil.disk_usage(read_settings().postgres_path).free < WAL_FILE_BYTES
    return False


def _http_problem(error: HTTPException, scope: Scope) -> Problem:
    if error.status_code == 413:
        return body_too_large(scope["route_handler"].resolve_request_max_body_size())  # type: ignore[union-attr]
    if isinstance(error.extra, list) and error.extra:
        field, reason = error.extra[0].get("key", "body"), error.extra[0]["message"]
        rule = as_rule(reason)
        return Invalid("invalid_field", f"`{field}` {rule}." if rule else f"`{field}`: {reason}", field=field)
    detail = _MENDS.get(error.status_code, error.detail)
    problem = Problem(HTTPStatus(error.status_code).phrase.lower().replace(" ", "_"), detail)
    problem.status = error.status_code
    return problem
