"""Folders: where queues and schedules live and roles are granted."""

from typing import Annotated
from uuid import UUID

import msgspec

from relevo.access.audit import audit
from relevo.access.callers import Caller, Permission
from relevo.base.documents import Body
from relevo.base.errors import Conflict, NotFound, invalid_field
from relevo.base.fields import check_name, name_key
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store

DEFAULT_FOLDER = "Shared"
MAX_DEPTH = 10
FolderPath = Annotated[str, msgspec.Meta(min_length=1, max_length=500)]


class FolderDraft(Body):
    path: FolderPath
    description: Annotated[str, msgspec.Meta(max_length=500)] = ""


class Folder(msgspec.Struct):
    id: int
    key: UUID
    parent_id: int | None
    path: str
    description: str


_COLUMNS = "id, key, parent_id, path, description"


async def find_folder(store: Store, caller: Caller, path: str, permission: Permission | None = None) -> Folder:
    row = await store.db.fetchrow(f"SELECT {_COLUMNS} FROM folders WHERE path_key = $1", name_key(path.strip("/")))
    if row is None or not caller.sees([row["id"]]):
        raise NotFound("folder_not_found", f"There is no folder `{path}`.")
    if permission:
        caller.require(permission, [row["id"]], f"folder `{row['path']}`")
    return Folder(*row)


async def list_folders(store: Store, caller: Caller, page: PageRequest) -> Page[Folder]:
    rows = await store.db.fetch(
        f"SELECT {_COLUMNS} FROM folders WHERE id = ANY($1) AND path_key > $2 ORDER BY path_key LIMIT $3",
        list(caller.permissions),
        page.after(str) or "",
        page.limit + 1,
    )
    return page.page([Folder(*row) for row in rows], lambda folder: name_key(folder.path))


async def create_folder(store: Store, caller: Caller, draft: FolderDraft) -> Folder:
    """Makes the missing folders above it too."""
    caller.require_admin()
    names = draft.path.split("/")
    if len(names) > MAX_DEPTH:
        raise invalid_field("path", f"may be at most {MAX_DEPTH} folders deep.")
    for name in names:
        check_name(name, "path")
    async with store.db.transaction() as conn:
        await conn.execute("SELECT FROM config_version FOR UPDATE")
        folder: Folder | None = None
        for depth, name in enumerate(names, 1):
            path = f"{folder.path}/{name}" if folder else name
            row = await conn.fetchrow(f"SELECT {_COLUMNS} FROM folders WHERE path_key = $1", name_key(path))
            if row and depth == len(names):
                raise Conflict("name_taken", f"The folder `{row['path']}` already exists.")
            row = row or await conn.fetchrow(
                f"INSERT INTO folders (parent_id, path, path_key, description) VALUES ($1, $2, $3, $4) "
                f"RETURNING {_COLUMNS}",
                folder and folder.id,
                path,
                name_key(path),
                draft.description if depth == len(names) else "",
            )
            assert row
            folder = Folder(*row)
        assert folder
        await audit(conn, caller, "folder.create", folder.path)
    return folder
