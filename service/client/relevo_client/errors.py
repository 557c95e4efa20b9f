"""What a handler raises, and what the library raises."""

from datetime import datetime
from typing import Any


class Failure(Exception):
    def __init__(self, reason: str, *, code: str | int | None = None, details: str | None = None) -> None:
        super().__init__(reason)
        self.code = code
        self.details = details


class BusinessError(Failure):
    """The item itself is wrong. It is never retried automatically."""


class ApplicationError(Failure):
    """Fails the item as any other exception does, with a code of the robot's own for the retry policy."""


class Interrupted(BaseException):
    """Raised inside a handler that must stop. `except Exception` lets it through."""


class Postponed(BaseException):
    def __init__(self, until: datetime, checkpoint: object) -> None:
        self.until = until
        self.checkpoint = checkpoint


class RelevoError(Exception):
    """The service refused a call. `code` is stable, and `problem` is its whole answer."""

    def __init__(self, status: int, code: str, detail: str, problem: dict[str, Any] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code
        self.detail = detail
        self.problem = problem or {}


class BatchRefused(RelevoError):
    """Bad rows meant that nothing was stored. `report["problems"]` lists them."""

    def __init__(self, report: dict[str, Any]) -> None:
        first = "".join(f" Row {problem['row']}: {problem['detail']}" for problem in report["problems"][:1])
        super().__init__(422, "batch_refused", f"Nothing was stored. Bad rows: {report['rejected']}.{first}")
        self.report = report


class Unreachable(ConnectionError):
    """The service gave no answer in time. The call may or may not have taken effect."""
