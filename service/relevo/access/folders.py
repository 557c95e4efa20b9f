"""Folders: where queues and schedules live and roles are granted."""

from collections.abc import Container
from typing import Annotated
from uuid import UUID

import asyncpg
import msgspec

from relevo.access.audit import audit, differences
from relevo.access.callers import Caller, Permission
from relevo.access.changes import changing
from relevo.base.database import Connection
from relevo.base.documents import Body, patched
from relevo.base.errors import Conflict, NotFound, invalid_field, name_taken
from relevo.base.fields import check_name, name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store

DEFAULT_FOLDER = "Shared"
MAX_DEPTH = 10
MAX_PATH = 500
FolderPath = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_PATH)]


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
_FIELDS = {
    "id": Field("id", "number"),
    "parent_id": Field("parent_id", "number"),
    "path": Field("path_key", "text", fold=name_key),
    "description": Field("description", "text"),
}


async def find_folder(store: Store, caller: Caller, path: str, permission: Permission | None = None) -> Folder:
    async with store.db.connection() as conn:
        return await read_folder(conn, caller, path, permission)


async def read_folder(conn: Connection, caller: Caller, path: str, permission: Permission | None = None) -> Folder:
    folder = await _at(conn, path.strip("/"))
    if folder is None or not (caller.is_admin or caller.sees([folder.id])):
        raise NotFound("folder_not_found", f"There is no folder `{path[:500]}`.")
    if permission:
        caller.require(permission, [folder.id], f"folder `{folder.path}`")
    return folder


async def list_folders(
    store: Store, caller: Caller, page: PageRequest, among: Container[int] | None = None
) -> Page[Folder]:
    return await fetch_page(
        store.db,
        page,
        _FIELDS,
        "SELECT * FROM folders WHERE id = ANY($1)",
        [folder_id for folder_id in caller.permissions if among is None or folder_id in among],
        order={"path_key": str},
        to_entry=lambda row: Folder(*(row[name] for name in Folder.__struct_fields__)),
    )


async def create_folder(store: Store, caller: Caller, draft: FolderDraft) -> Folder:
    """Makes the missing folders above it too."""
    caller.require_admin()
    names = _names(draft.path)
    async with changing(store) as conn:
        await _require_free(conn, draft.path)
        folder = await _make(conn, names, draft.description)
        assert folder
        await audit(conn, caller, "folder.create", folder.path)
    return folder


async def patch_folder(store: Store, caller: Caller, path: str, patch: bytes) -> Folder:
    """A new `path` renames or moves it, with all that it holds."""
    caller.require_admin()
    async with changing(store) as conn:
        folder = await read_folder(conn, caller, path)
        current = FolderDraft(path=folder.path, description=folder.description)
        draft = patched(current, patch)
        if draft.path != folder.path:
            await _move(conn, folder, draft.path)
        if changes := differences(current, draft):
            await conn.execute("UPDATE folders SET description = $2 WHERE id = $1", folder.id, draft.description)
            await audit(conn, caller, "folder.edit", folder.path, **changes)
        return await read_folder(conn, caller, draft.path)


async def delete_folder(store: Store, caller: Caller, path: str) -> None:
    """Only an empty one. The roles granted on it go with it."""
    caller.require_admin()
    async with changing(store) as conn:
        folder = await read_folder(conn, caller, path)
        _require_not_default(folder)
        try:
            await conn.execute("DELETE FROM folders WHERE id = $1", folder.id)
        except asyncpg.ForeignKeyViolationError as error:
            held = str(error.as_dict()["table_name"]).replace("queue_links", "queues").replace("_", " ")
            raise Conflict("folder_not_empty", f"`{folder.path}` holds {held}; move or delete them first.") from None
        await audit(conn, caller, "folder.delete", folder.path)


async def _move(conn: Connection, folder: Folder, path: str) -> None:
    _require_not_default(folder)
    *above, name = _names(path)
    old_key = name_key(folder.path)
    if name_key(path).startswith(old_key + "/"):
        raise invalid_field("path", "may not be inside the folder itself.")
    if name_key(path) != old_key:
        await _require_free(conn, path)
    parent = await _make(conn, above)
    new_path = f"{parent.path}/{name}" if parent else name
    for folder_id, old_path in await conn.fetch(
        "SELECT id, path FROM folders WHERE starts_with(path_key || '/', $1)", old_key + "/"
    ):
        moved = new_path + old_path.removeprefix(folder.path)
        _names(moved)
        await conn.execute(
            "UPDATE folders SET path = $2, path_key = $3 WHERE id = $1", folder_id, moved, name_key(moved)
        )
    await conn.execute("UPDATE folders SET parent_id = $2 WHERE id = $1", folder.id, parent and parent.id)


async def _make(conn: Connection, names: list[str], description: str = "") -> Folder | None:
    """The folder that `names` lead to, made if it is missing."""
    if not names:
        return None
    if found := await _at(conn, "/".join(names)):
        return found
    parent = await _make(conn, names[:-1])
    path = f"{parent.path}/{names[-1]}" if parent else names[-1]
    await conn.execute(
        "INSERT INTO folders (parent_id, path, path_key, description) VALUES ($1, $2, $3, $4)",
        parent and parent.id,
        path,
        name_key(path),
        description,
    )
    return await _at(conn, path)


async def _at(conn: Connection, path: str) -> Folder | None:
    row = await conn.fetchrow(f"SELECT {_COLUMNS} FROM folders WHERE path_key = $1", name_key(path))
    return Folder(*row) if row else None


def _names(path: str) -> list[str]:
    names = path.split("/")
    if len(names) > MAX_DEPTH or len(path) > MAX_PATH:
        raise invalid_field("path", f"may be at most {MAX_DEPTH} folders deep and {MAX_PATH} characters long.")
    for name in names:
        check_name(name, "path")
    return names


async def _require_free(conn: Connection, path: str) -> None:
    if taken := await _at(conn, path):
        raise name_taken(taken.path, "a folder")


def _require_not_default(folder: Folder) -> None:
    if folder.path == DEFAULT_FOLDER:
        raise Conflict("default_folder", f"`{DEFAULT_FOLDER}` is where things go by default, so it has to stay.")
