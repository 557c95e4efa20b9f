"""Routes for folders."""

from litestar import get, post
from litestar.params import JSONBody

from relevo.access import folders
from relevo.access.folders import Folder, FolderDraft
from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page


@post("/folders")
async def create_folder(call: ApiCall, data: JSONBody[FolderDraft]) -> Folder:
    """Create a folder, and any that are missing above it."""
    return await folders.create_folder(call.engine, call.caller, data)


@get("/folders")
async def list_folders(call: ApiCall, page: Paging) -> Page[Folder]:
    return await folders.list_folders(call.engine, call.caller, page)


ROUTES = [create_folder, list_folders]
