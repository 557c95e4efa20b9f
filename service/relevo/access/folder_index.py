"""All the folders, remembered, for requests that name one on every call."""

from uuid import UUID

from relevo.access.callers import Caller
from relevo.access.folders import Folder
from relevo.base.errors import NotFound
from relevo.base.fields import name_key
from relevo.base.store import Store


async def folder_by(store: Store, caller: Caller, handle: int | UUID | str) -> Folder:
    """By its id, its key or its path."""
    index = await store.cache.get("folders", _load, store)
    folder = index.get(name_key(handle) if isinstance(handle, str) else handle)
    if folder is None or not caller.sees([folder.id]):
        raise NotFound("folder_not_found", f"There is no folder `{str(handle)[:500]}` among yours.")
    return folder


async def visible_folders(store: Store, caller: Caller) -> list[Folder]:
    """Oldest first."""
    index = await store.cache.get("folders", _load, store)
    return [index[folder_id] for folder_id in sorted(caller.permissions) if folder_id in index]


async def parent_key(store: Store, folder: Folder) -> UUID | None:
    parent = (await store.cache.get("folders", _load, store)).get(folder.parent_id or 0)
    return parent.key if parent else None


async def _load(store: Store) -> dict[int | UUID | str, Folder]:
    folders = [
        Folder(*row) for row in await store.db.fetch("SELECT id, key, parent_id, path, description FROM folders")
    ]
    return {handle: folder for folder in folders for handle in (folder.id, folder.key, name_key(folder.path))}
