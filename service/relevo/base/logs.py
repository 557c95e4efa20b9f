"""The service's log. It never holds item data or secrets."""

import logging
import sys
import traceback
from contextlib import suppress

import structlog

log = structlog.get_logger()


class _Printer(structlog.PrintLogger):
    def msg(self, message: str) -> None:
        with suppress(OSError):  # A log on a full disk must not end the duty that reports the full disk.
            super().msg(message)

    debug = info = warning = error = msg


def configure_logging(level: str) -> None:
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper(fmt="iso"), renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Printer(sys.stderr),
    )


def log_failure(event: str, error: BaseException, **context: object) -> None:
    """An exception's message may quote users' data, so it is logged only at the debug level."""
    if log.is_enabled_for(logging.DEBUG):
        context["message"] = str(error)
    stack = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(error.__traceback__)]
    log.error(event, error=type(error).__name__, stack=stack[-8:], **context)
