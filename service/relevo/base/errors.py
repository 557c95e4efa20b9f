"""Refusals that a caller can act on. Each door renders them in its own envelope."""

from typing import Any


class Problem(Exception):
    """A refusal with a stable `code` and a `detail` that names the field and the mend."""

    status = 400

    def __init__(self, code: str, detail: str, **extra: Any) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.extra = extra


class Unauthenticated(Problem):
    status = 401


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class TooLarge(Problem):
    status = 413


class Invalid(Problem):
    status = 422


class Unavailable(Problem):
    status = 503


class StartupError(Exception):
    """The service cannot start; the message tells the operator what to do."""


def invalid_field(field: str, mend: str) -> Invalid:
    return Invalid("invalid_field", f"`{field}` {mend}", field=field)


def name_taken(name: str, by: str) -> Conflict:
    return Conflict("name_taken", f"The name `{name}` is already used by {by}; letter case does not count.")
