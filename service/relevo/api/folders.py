"""Routes for folders."""

from typing import Any

from litestar import delete, get, patch, post
from litestar.params import FromPath, JSONBody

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


@get("/folders/{path:path}")
async def get_folder(call: ApiCall, path: FromPath[str]) -> Folder:
    return await folders.find_folder(call.engine, call.caller, path)


@patch("/folders/{path:path}")
async def edit_folder(call: ApiCall, path: FromPath[str], data: JSONBody[dict[str, Any]]) -> Folder:
    """Edit `description`, or give a new `path` to rename or move the folder with all that it holds."""
    return await folders.patch_folder(call.engine, call.caller, path, call.body or b"{}")


@delete("/folders/{path:path}")
async def delete_folder(call: ApiCall, path: FromPath[str]) -> None:
    """Delete an empty folder."""
    await folders.delete_folder(call.engine, call.caller, path)


ROUTES = [create_folder, list_folders, get_folder, edit_folder, delete_folder]
