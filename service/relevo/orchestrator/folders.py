"""Folders."""

from typing import Annotated
from uuid import UUID

from msgspec import UNSET, Meta, UnsetType

from relevo.access.folder_index import folder_by, parent_key, visible_folders
from relevo.access.folders import Folder, FolderDraft, create_folder, delete_folder, patch_folder
from relevo.base.documents import convert, encode
from relevo.base.errors import Problem
from relevo.base.fields import check_name
from relevo.base.paging import MAX_LIMIT
from relevo.orchestrator import odata
from relevo.orchestrator.bodies import Dto, read, require_only
from relevo.orchestrator.errors import reworded_if_taken
from relevo.orchestrator.requests import MANY, ONE, Json, Reply, Request, Route

# The only kind of folder that there is.
_KIND = {
    "FolderType": "Standard",
    "ProvisionType": "Automatic",
    "PermissionModel": "FineGrained",
    "FeedType": "Processes",
}
_KINDS = odata.kinds(
    number="Id ParentId",
    text=f"DisplayName FullyQualifiedName Description {' '.join(_KIND)}",
    uuid="Key ParentKey",
    boolean="IsActive",
)


class FolderDto(Dto):
    COMPUTED = ("Id", "Key", "FullyQualifiedName", "FullyQualifiedNameOrderable", "IsActive")

    display_name: str
    description: Annotated[str, Meta(max_length=500)] | UnsetType | None = UNSET
    parent_id: int | None = None
    parent_key: UUID | None = None
    folder_type: str | None = None
    provision_type: str | None = None
    permission_model: str | None = None
    feed_type: str | None = None


async def show_folder(request: Request, folder: Folder) -> Json:
    return {
        "Id": folder.id,
        "Key": folder.key,
        "DisplayName": folder.path.rpartition("/")[2],
        "FullyQualifiedName": folder.path,
        "Description": folder.description,
        "ParentId": folder.parent_id,
        "ParentKey": await parent_key(request.engine, folder),
        "IsActive": True,
        **_KIND,
    }


async def _all(request: Request) -> list[Json]:
    return [await show_folder(request, folder) for folder in await visible_folders(request.engine, request.caller)]


async def list_folders(request: Request) -> Json:
    return await odata.short_list(request, _KINDS, await _all(request))


async def list_mine(request: Request) -> Json:
    folders, skip = await _all(request), request.number("skip", 0)
    return {"PageItems": folders[skip : skip + request.number("take", MAX_LIMIT)], "Count": len(folders)}


async def get(request: Request) -> Json:
    handle = request.uuid("identifier") if request.options.get("identifier") else request.key
    return odata.entity(request, await show_folder(request, await folder_by(request.engine, request.caller, handle)))


async def _path(request: Request, dto: FolderDto, current_parent: str = "") -> str:
    check_name(dto.display_name, "DisplayName")
    given = dto.folder_type, dto.provision_type, dto.permission_model, dto.feed_type
    for (field, served), value in zip(_KIND.items(), given, strict=True):
        require_only(served, "has one kind of folder", **{field: value})
    handle = dto.parent_id or dto.parent_key
    parent = (await folder_by(request.engine, request.caller, handle)).path if handle else current_parent
    return f"{parent}/{dto.display_name}" if parent else dto.display_name


async def create(request: Request) -> Reply:
    dto = read(request.body, FolderDto)
    draft = convert({"path": await _path(request, dto), "description": dto.description or ""}, FolderDraft)
    try:
        folder = await create_folder(request.engine, request.caller, draft)
    except Problem as problem:
        raise reworded_if_taken(problem, dto.display_name) from None
    return odata.created(request, await show_folder(request, folder))


async def put(request: Request) -> Json:
    dto, folder = read(request.body, FolderDto), await folder_by(request.engine, request.caller, request.key)
    patch: Json = {"path": await _path(request, dto, folder.path.rpartition("/")[0])}
    if dto.description is not UNSET:
        patch["description"] = dto.description
    try:
        folder = await patch_folder(request.engine, request.caller, folder.path, encode(patch))
    except Problem as problem:
        raise reworded_if_taken(problem, dto.display_name) from None
    return odata.entity(request, await show_folder(request, folder))


async def delete(request: Request) -> None:
    folder = await folder_by(request.engine, request.caller, request.key)
    await delete_folder(request.engine, request.caller, folder.path)


ROUTES = [
    Route("GET Folders", list_folders, MANY),
    Route("POST Folders", create),
    Route("GET Folders()", get, ONE),
    Route("PUT Folders()", put),
    Route("DELETE Folders()", delete),
    Route("GET Folders/GetByKey", get, (*ONE, "identifier")),
    Route("GET api/Folders/GetAllForCurrentUser", list_mine, ("take", "skip")),
]
