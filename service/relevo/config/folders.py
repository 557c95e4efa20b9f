"""The `folders` section."""

from functools import partial
from operator import attrgetter

from relevo.access.authentication import refreshed
from relevo.access.callers import Caller
from relevo.access.folders import FolderDraft, create_folder, list_folders, patch_folder
from relevo.base.documents import encode
from relevo.base.paging import every
from relevo.config.kind import Kind, entry_of
from relevo.items.engine import Engine


async def _export(engine: Engine, caller: Caller) -> list[FolderDraft]:
    folders = await every(partial(list_folders, engine, await refreshed(engine, caller)))
    return [entry_of(FolderDraft, folder) for folder in folders]


async def _save(engine: Engine, caller: Caller, wanted: FolderDraft, current: FolderDraft | None) -> None:
    if current:
        await patch_folder(engine, caller, current.path, encode({"description": wanted.description}))
    else:
        await create_folder(engine, caller, wanted)


KIND = Kind(
    section="folders",
    order=10,
    entry=FolderDraft,
    export=_export,
    save=_save,
    name=attrgetter("path"),
    arrange=lambda folders: sorted(folders, key=lambda folder: folder.path.count("/")),
)
