"""Files in a request's body."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from litestar import Request
from litestar.datastructures import UploadFile

from relevo.base.errors import Invalid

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
