"""Spreadsheets in a request's body, and in a reply's."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote

from litestar import Request, Response
from litestar.datastructures import UploadFile
from litestar.response import Stream

from relevo.base.errors import Invalid
from relevo.uploads.downloads import Download

BLOCK_BYTES = 256 * 1024


@asynccontextmanager
async def sent_file(request: Request[Any, Any, Any]) -> AsyncIterator[tuple[str | None, AsyncIterator[bytes]]]:
    """The name and bytes of a file that is the whole body, or a multipart form's only part."""
    if request.content_type[0] != "multipart/form-data":
        yield None, request.stream()
        return
    form = await request.form()
    try:
        parts = [part for _, part in form.multi_items()]
        if len(parts) != 1 or not isinstance(parts[0], UploadFile):
            raise Invalid("invalid_form", "The form must hold one file and nothing else; options go in the query.")
        yield parts[0].filename[:256] or None, blocks_of(parts[0])
    finally:
        await form.close()


async def blocks_of(file: UploadFile) -> AsyncIterator[bytes]:
    while block := await file.read(BLOCK_BYTES):
        yield block


def as_attachment(file: Download) -> Response[Any]:
    disposition = f"attachment; filename*=UTF-8''{quote(file.filename, safe='')}"
    headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
    return Stream(file.content, media_type=file.media_type, headers=headers, status_code=200)
