"""Files in a request's body, and in a reply's."""

import re
from collections.abc import AsyncIterator
from typing import Any, NamedTuple
from urllib.parse import quote

from litestar import Request, Response
from litestar.response import Stream
from multipart import MultipartError, MultipartSegment, PushMultipartParser  # type: ignore[import-untyped]

from relevo.base.errors import Invalid
from relevo.uploads.downloads import Download

MULTIPART_WRAPPING_BYTES = 64 * 1024


class SentFile(NamedTuple):
    name: str | None
    content_type: str | None
    content: AsyncIterator[bytes]


async def sent_file(request: Request[Any, Any, Any]) -> SentFile:
    """A file that is the whole body, or a multipart form's only part."""
    if request.content_type[0] != "multipart/form-data":
        return SentFile(None, request.headers.get("content-type"), request.stream())
    events = _form_events(request)
    part = await anext(events, None)
    if not isinstance(part, MultipartSegment) or part.filename is None:
        raise _bad_form()

    async def content() -> AsyncIterator[bytes]:
        async for event in events:
            if isinstance(event, MultipartSegment):
                raise _bad_form()
            if event:
                yield bytes(event)

    return SentFile(part.filename[:256] or None, part.content_type, content())


async def _form_events(request: Request[Any, Any, Any]) -> AsyncIterator[Any]:
    """The framework's own form would put the file on disk unencrypted."""
    try:
        with PushMultipartParser(request.content_type[1].get("boundary", "")) as parser:
            async for block in request.stream():
                for event in parser.parse(block):
                    yield event
    except MultipartError:
        raise _bad_form() from None


def _bad_form() -> Invalid:
    return Invalid("invalid_form", "The form must hold one whole file and nothing else; options go in the query.")


def saved_as(filename: str) -> dict[str, str]:
    """The headers that make a browser save a reply. Some clients read only the plain name."""
    plain_name = re.sub(r"[^A-Za-z0-9 ._-]", "_", filename)
    return {
        "Content-Disposition": f"attachment; filename=\"{plain_name}\"; filename*=UTF-8''{quote(filename, safe='')}",
        "Cache-Control": "private, no-store",
    }


def as_attachment(file: Download) -> Response[Any]:
    return Stream(file.content, media_type=file.media_type, headers=saved_as(file.filename), status_code=200)
