"""Spreadsheets in a request's body, and in a reply's."""

from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import quote

from litestar import Request, Response
from litestar.datastructures import UploadFile
from litestar.response import Stream
from multipart import MultipartError, MultipartSegment, PushMultipartParser  # type: ignore[import-untyped]

from relevo.base.errors import Invalid
from relevo.uploads.downloads import Download

BLOCK_BYTES = 256 * 1024


async def sent_file(request: Request[Any, Any, Any]) -> tuple[str | None, AsyncIterator[bytes]]:
    """The name and bytes of a file that is the whole body, or a multipart form's only part."""
    if request.content_type[0] != "multipart/form-data":
        return None, request.stream()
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

    return part.filename[:256] or None, content()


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


async def blocks_of(file: UploadFile) -> AsyncIterator[bytes]:
    while block := await file.read(BLOCK_BYTES):
        yield block


def as_attachment(file: Download) -> Response[Any]:
    disposition = f"attachment; filename*=UTF-8''{quote(file.filename, safe='')}"
    headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
    return Stream(file.content, media_type=file.media_type, headers=headers, status_code=200)
