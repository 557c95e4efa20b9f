"""Folders. A path holds slashes, so it travels in the query."""

from litestar import Response, get, post
from litestar.params import FromQuery

from relevo.access import folders
from relevo.access.folders import FolderDraft
from relevo.base.documents import convert, encode
from relevo.console.door import SignedIn, done


@get("/admin/folders")
async def folders_page(visit: SignedIn) -> Response[str]:
    visit.caller.require_admin()
    return visit.page("admin/folders.html", page=await folders.list_folders(visit.engine, visit.caller, visit.paging()))


@post("/admin/folders")
async def create_folder(visit: SignedIn) -> Response[str]:
    folder = await folders.create_folder(visit.engine, visit.caller, convert(await visit.form(), FolderDraft))
    return done(f"{folder.path} is created.")


@post("/admin/folders/edit")
async def edit_folder(visit: SignedIn, path: FromQuery[str]) -> Response[str]:
    await folders.patch_folder(visit.engine, visit.caller, path, encode(convert(await visit.form(), FolderDraft)))
    return done("Saved.")


@post("/admin/folders/delete")
async def delete_folder(visit: SignedIn, path: FromQuery[str]) -> Response[str]:
    await folders.delete_folder(visit.engine, visit.caller, path)
    return done(f"{path} is deleted.")


ROUTES = [folders_page, create_folder, edit_folder, delete_folder]
