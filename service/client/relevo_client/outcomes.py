"""Turns the way a handler ended into a result."""

import traceback
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import EncodeError, Raw

from relevo_client.errors import BusinessError, Failure, Postponed
from relevo_client.wire import NULL, Claimed, Error, Result, encode, sendable

MAX_CODE = 100
MAX_REASON = 4_000
MAX_DETAILS = 100_000
MAX_CAUSES = 10

# By name, so that the errors of httpx, requests, aiohttp, Selenium and Playwright count without importing them.
_TIMEOUT_NAMES = ("Timeout",)
_CONNECTION_NAMES = ("ConnectionError", "ConnectError", "NetworkError", "RemoteProtocolError", "gaierror")


def document(value: object) -> Raw:
    """A value that is not JSON is sent as the text that says why, which the service refuses as it is no object."""
    if value is None:
        return NULL
    try:
        text = encode(value)
    except (EncodeError, TypeError, ValueError, RecursionError) as error:
        return Raw(encode(sendable(f"Not JSON: {error}", MAX_REASON)))
    return Raw(text if text.startswith(b"{") else b'{"value":%b}' % text)


def success(claimed: Claimed, output: object) -> Result:
    return Result(claimed.id, claimed.lease, "successful", document(output))


def given_back(claimed: Claimed) -> Result:
    return Result(claimed.id, claimed.lease, "postponed", defer_until=datetime.now(UTC))


def failure(of: Claimed | Result, code: str | None, reason: str, details: str | None, business: bool = False) -> Result:
    error = Error(
        "business" if business else "application",
        code and sendable(code, MAX_CODE),
        sendable(reason, MAX_REASON),
        details and sendable(details, MAX_DETAILS),
    )
    return Result(of.id, of.lease, "failed", error=error)


def from_exception(claimed: Claimed, error: BaseException) -> Result:
    if isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:  # As from a task group.
        return from_exception(claimed, error.exceptions[0])
    if isinstance(error, Postponed):
        try:
            checkpoint = Raw(encode(error.checkpoint))
        except Exception as unfit:
            return from_exception(claimed, unfit)
        return Result(claimed.id, claimed.lease, "postponed", defer_until=error.until, checkpoint=checkpoint)
    if isinstance(error, Failure):
        reason, details = str(error), error.details
    else:
        reason, details = traceback.format_exception_only(error)[0].strip(), None
    details = trace(error) if details is None else details
    code = None
    with suppress(Exception):  # An exception's own properties may raise.
        code = error_code(error)
    return failure(claimed, code, reason, details, isinstance(error, BusinessError))


def trace(error: BaseException) -> str:
    """From the handler's own frame down."""
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def error_code(error: BaseException) -> str | None:
    """The robot's own code, an HTTP status, `timeout` or `connection`: from the error, or else from what caused it."""
    for cause in _causes(error):
        code = getattr(cause, "code", None)
        if isinstance(cause, Failure) and code is not None:
            return str(code)
        statuses = (
            getattr(holder, name, None)
            for holder in (cause, getattr(cause, "response", None))
            for name in ("status_code", "status")
        )
        if status := next((status for status in statuses if isinstance(status, int) and 100 <= status < 600), None):
            return str(int(status))
        ancestry = " ".join(kind.__name__ for kind in type(cause).__mro__)
        if any(name in ancestry for name in _TIMEOUT_NAMES):
            return "timeout"
        if any(name in ancestry for name in _CONNECTION_NAMES):
            return "connection"
        if isinstance(code, str) and not isinstance(cause, SystemExit):  # Its `code` is a message; codes stay plain.
            return code
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(MAX_CAUSES):
        if error is None:
            return
        yield error
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            error = error.__cause__ if error.__suppress_context__ else error.__context__
