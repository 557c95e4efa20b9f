"""Refusals in Orchestrator's envelope, with its numbers and, where clients match it, its text."""

import secrets
from collections.abc import Callable
from typing import Any

from litestar import Litestar, MediaType, Response
from litestar.types import Scope

from relevo.base.errors import Problem
from relevo.orchestrator.paths import target_finder
from relevo.web.failures import problem_headers

GENERIC, ITEM_NOT_FOUND = 1000, 1002
DUPLICATE = "Error creating Transaction. Duplicate Reference."

_NUMBERS = {
    "name_taken": 1001,
    "duplicate_reference": 1016,
    "no_longer_matches": 1020,
    "invalid_folder": 1100,
    "folder_required": 1101,
    "reference_required": 1850,
    "not_in_progress": 1851,
    "not_started": 1852,
    "reviewer_not_eligible": 1853,
}
_NAMES = {
    "duplicate_reference": "DuplicateReference",
    "reference_required": "TransactionReferenceRequired",
    "schema_violation": "QueueItemSchemaViolationException",
    "too_large": "QueueItemContentSizeExceeded",
}


def status_of(problem: Problem) -> int:
    return 400 if problem.status == 422 else problem.status


def envelope(problem: Problem) -> dict[str, Any]:
    """`code` and `detail` are Relevo's own, and often say more."""
    missing = problem.status == 404 and problem.code != "not_served"
    return {
        "message": DUPLICATE if problem.code == "duplicate_reference" else problem.detail,
        "errorCode": _NUMBERS.get(problem.code, ITEM_NOT_FOUND if missing else GENERIC),
        "traceId": secrets.token_hex(16),
        "code": problem.code,
        "detail": problem.detail,
    }


def refusal_for(
    app: Litestar, otherwise: Callable[[Problem], Response[Any]]
) -> Callable[[Problem, Scope], Response[Any]]:
    """For a request that is turned away before it reaches a door."""
    find_target = target_finder(app)

    def refuse(problem: Problem, scope: Scope) -> Response[Any]:
        if find_target(scope["path"]) is None:
            return otherwise(problem)
        headers = problem_headers(problem)
        return Response(envelope(problem), status_code=status_of(problem), media_type=MediaType.JSON, headers=headers)

    return refuse


def failed_item(ordinal: int, code: str, detail: str) -> dict[str, Any]:
    message = DUPLICATE if code == "duplicate_reference" else detail
    return {"Ordinal": ordinal, "ErrorCode": _NAMES.get(code, "InvalidRequest"), "ErrorMessage": message}


def reworded_if_taken(problem: Problem, name: str | None) -> Problem:
    if problem.code == "name_taken":
        problem.detail = f"The name {name} is already used."
    return problem
