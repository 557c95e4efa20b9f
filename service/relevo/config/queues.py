"""The `queues` section. Links, labels and properties are added, never removed."""

from contextlib import suppress
from functools import partial
from typing import Annotated

import msgspec
from msgspec.structs import replace

from relevo.access.callers import Caller
from relevo.access.folders import FolderPath
from relevo.base.errors import NotFound
from relevo.base.fields import name_key
from relevo.config.kind import Kind, entry_of, every
from relevo.items.engine import Engine
from relevo.queues.definition import QueueDraft
from relevo.queues.links import Links, link_queues
from relevo.queues.listing import get_queue, list_queues
from relevo.queues.manage import create_queue, edit_queue
from relevo.queues.tags import read_properties, read_tags


class QueueEntry(QueueDraft, kw_only=True):
    """A queue. `links` are the folders that it is in besides `folder`."""

    links: Annotated[list[FolderPath], msgspec.Meta(max_length=1_000)] = msgspec.field(default_factory=list)


async def _export(engine: Engine, caller: Caller) -> list[QueueEntry]:
    queues = await every(partial(list_queues, engine, caller))
    tags = await read_tags(engine.db, [queue.id for queue in queues], None)
    return [
        entry_of(QueueEntry, queue, links=queue.folders[1:], properties=tags[queue.id].properties) for queue in queues
    ]


async def _export_like(engine: Engine, caller: Caller, entries: list[QueueEntry]) -> list[QueueEntry]:
    """Only these queues, with only the properties that the file names: one may have a million."""
    found = []
    for entry in entries:
        with suppress(NotFound):
            queue = await get_queue(engine, caller, entry.name)
            properties = await read_properties(engine.db, queue.id, list(entry.properties))
            found.append(entry_of(QueueEntry, queue, links=queue.folders[1:], properties=properties))
    return found


async def _save(engine: Engine, caller: Caller, wanted: QueueEntry, current: QueueEntry | None) -> None:
    draft = entry_of(QueueDraft, wanted)
    if current is None:
        # An SLA may live in a folder that is not linked yet.
        sla = None if wanted.links else draft.sla
        current = entry_of(QueueEntry, await create_queue(engine, caller, replace(draft, sla=sla)), links=[])
        if not wanted.links:
            return
    linked = {name_key(path) for path in (current.folder, *current.links)}
    for path in (wanted.folder, *wanted.links):
        if name_key(path.strip("/")) not in linked:
            await link_queues(engine, caller, Links(folder=path, queues=[wanted.name]))

    def change(old: QueueDraft) -> QueueDraft:
        tags = {"labels": [*old.labels, *draft.labels], "properties": old.properties | draft.properties}
        return replace(draft, folder=draft.folder.strip("/"), **tags)

    await edit_queue(engine, caller, wanted.name, change)


KIND = Kind(section="queues", order=30, entry=QueueEntry, export=_export, export_like=_export_like, save=_save)
