"""The `queues` section. Links, labels and properties are added, never removed."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Annotated, TypeVar

import msgspec
from msgspec.structs import replace

from relevo.access.callers import Caller
from relevo.access.folders import FolderPath
from relevo.base.documents import encode
from relevo.base.errors import Conflict, NotFound
from relevo.base.fields import name_key
from relevo.base.paging import every
from relevo.config.kind import Kind, entry_of
from relevo.items.engine import Engine
from relevo.queues.catalog import open_queue
from relevo.queues.definition import QueueDraft
from relevo.queues.links import Links, link_queues
from relevo.queues.listing import list_queues
from relevo.queues.manage import create_queue, edit_queue
from relevo.queues.tags import TagChange, read_tags, shown_with_tags, tag_queue

T = TypeVar("T")

# What a file may hold, less room for its other contents.
MAX_PROPERTIES = 1_000_000
MAX_PROPERTY_BYTES = 56 * 1024 * 1024
PROPERTIES_PER_STEP = 20_000  # So that robots' requests get their turns.

_PROPERTIES_FIT = """
    SELECT count(*) <= $2 AND coalesce(sum(octet_length(format('      %L: %L ', name, value))), 0) <= $3
    FROM (SELECT * FROM queue_tags WHERE queue_id = ANY($1) AND kind = 'property' LIMIT $2 + 1) AS properties
"""
# One look-up a key: with `= ANY`, a planner that takes the queue for small tests each of its rows against every key.
_NAMED_PROPERTIES = """
    SELECT key, value FROM unnest($2::text[]) AS key,
        LATERAL (SELECT value FROM queue_tags WHERE (queue_id, kind, name) = ($1, 'property', key) LIMIT 1) AS found
"""


class QueueEntry(QueueDraft, kw_only=True):
    """A queue. `links` are the folders that it is in besides `folder`."""

    links: Annotated[list[FolderPath], msgspec.Meta(max_length=1_000)] = msgspec.field(default_factory=list)


async def _export(engine: Engine, caller: Caller, properties: bool = True) -> list[QueueEntry]:
    queues = await every(partial(list_queues, engine, caller))
    ids = [queue.id for queue in queues]
    if properties and not await engine.db.fetchval(_PROPERTIES_FIT, ids, MAX_PROPERTIES, MAX_PROPERTY_BYTES):
        raise Conflict(
            "too_many_properties",
            f"The queues have over {MAX_PROPERTIES:,} properties, or over 56 MiB of them, so the file could not be "
            "applied. Leave them out with `relevo export --no-properties`, or `properties=false`.",
            field="properties",
        )
    tags = await read_tags(engine.db, ids, None if properties else 0)
    return [
        entry_of(QueueEntry, queue, links=queue.folders[1:], properties=tags[queue.id].properties) for queue in queues
    ]


async def _export_like(engine: Engine, caller: Caller, entries: list[QueueEntry]) -> list[QueueEntry]:
    """Only these queues, with only the properties that the file names: one may have a million."""
    queues, named = [], []
    for entry in entries:
        with suppress(NotFound):
            queues.append(await open_queue(engine, caller, entry.name, "queues.view"))
            named.append(entry.properties)
    found = []
    for queue, keys in zip(await shown_with_tags(engine.db, caller, *queues), named, strict=True):
        properties: dict[str, str] = {}
        for step in _in_steps(keys):
            properties.update(map(tuple, await engine.db.fetch(_NAMED_PROPERTIES, queue.id, step)))
        found.append(entry_of(QueueEntry, queue, links=queue.folders[1:], properties=properties))
    return found


async def _save(engine: Engine, caller: Caller, wanted: QueueEntry, current: QueueEntry | None) -> None:
    stored = current.properties if current else {}
    steps = _in_steps((key, value) for key, value in wanted.properties.items() if stored.get(key) != value)
    await _save_settings(engine, caller, replace(wanted, properties=dict(next(steps, []))), current)
    for step in steps:
        await tag_queue(engine, caller, wanted.name, TagChange(properties=dict(step)))


async def _save_settings(engine: Engine, caller: Caller, wanted: QueueEntry, current: QueueEntry | None) -> None:
    draft = entry_of(QueueDraft, wanted, folder=wanted.folder.strip("/"))
    if draft.sla:
        draft.sla = replace(draft.sla, folder=draft.sla.folder or draft.folder)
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
        return replace(draft, labels=sorted({*old.labels, *draft.labels}), properties=old.properties | draft.properties)

    saved = entry_of(QueueDraft, current, properties={})
    if encode(change(saved)) != encode(saved):
        await edit_queue(engine, caller, wanted.name, change)


def _in_steps(many: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(many)
    while step := list(islice(rest, PROPERTIES_PER_STEP)):
        yield step


KIND = Kind(
    section="queues",
    order=30,
    entry=QueueEntry,
    export=_export,
    export_like=_export_like,
    export_without_properties=partial(_export, properties=False),
    save=_save,
)
