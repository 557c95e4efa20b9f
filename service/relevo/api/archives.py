"""Routes for the archives that retention has written."""

from litestar import get
from litestar.params import FromPath
from litestar.response import Stream

from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.retention import archives
from relevo.retention.archives import JSON_LINES, Archive


@get("/queues/{name:str}/archives")
async def list_archives(call: ApiCall, page: Paging, name: FromPath[str]) -> Page[Archive]:
    return await archives.list_archives(call.engine, call.caller, name, page)


@get("/queues/{name:str}/archives/{id:int}", media_type=JSON_LINES)
async def read_archive(call: ApiCall, name: FromPath[str], id: FromPath[int]) -> Stream:
    """The archive's records, decrypted, one JSON object a line."""
    lines = await archives.open_archive(call.engine, call.caller, name, id)
    return Stream(lines, media_type=JSON_LINES, headers={"X-Content-Type-Options": "nosniff"})


ROUTES = [list_archives, read_archive]
