"""Sends an attachment, whole or in part, so that a browser never runs it."""

import re

from litestar.response import Stream

from relevo.review.attachments import OpenAttachment
from relevo.web.files import saved_as

# Types that a page may show in <img> or <video>, and that cannot hold a script.
_INERT = re.compile(r"image/(png|jpeg|gif|webp|bmp)|video/(mp4|webm)|text/(plain|csv)|application/(json|pdf|zip)")
_RANGE = re.compile(rb"bytes=([0-9]{0,18})-([0-9]{0,18})")


def attachment_response(opened: OpenAttachment, range_header: bytes | None) -> Stream:
    attachment = opened.attachment
    media_type = attachment.content_type.partition(";")[0].strip().lower()
    headers = {
        "Content-Type": media_type if _INERT.fullmatch(media_type) else "application/octet-stream",
        **saved_as(attachment.name),
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "X-Content-Type-Options": "nosniff",
        "Accept-Ranges": "bytes",
    }
    status, start, end = 200, 0, attachment.size
    if asked := _asked_range(range_header, attachment.size):
        status, start, end = (206, *asked) if asked[0] < asked[1] else (416, 0, 0)
        headers["Content-Range"] = f"bytes {f'{start}-{end - 1}' if end else '*'}/{attachment.size}"
    headers["Content-Length"] = str(end - start)
    return Stream(opened.read(start, end), status_code=status, headers=headers, media_type=headers["Content-Type"])


def _asked_range(header: bytes | None, size: int) -> tuple[int, int] | None:
    """HTTP lets a server ignore a header that it does not serve, such as one with several ranges."""
    found = _RANGE.fullmatch(header or b"")
    if not found or not any(found.groups()):
        return None
    first, last = found.groups()
    if not first:
        return max(size - int(last), 0), size
    return int(first), min(int(last) + 1, size) if last else size
