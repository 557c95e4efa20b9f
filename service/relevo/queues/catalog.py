"""Finds a queue, ready to work with, for a caller who may see it."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

import msgspec

from relevo.access.callers import Caller, Permission
from relevo.base.database import Connection, Database
from relevo.base.errors import NotFound
from relevo.base.fields import name_key
from relevo.base.keys import Cipher, PlainCipher
from relevo.base.store import Store
from relevo.queues.definition import Queue, QueueSettings
from relevo.queues.user_schemas import DocumentSchema

QUEUE_KEY = b"queue key"

_QUEUE = """
    SELECT q.id, q.key, q.name, q.wrapped_key, q.settings, q.created_at, q.sla_folder_id,
        array_agg(f.id ORDER BY l.position) AS folder_ids, array_agg(f.path ORDER BY l.position) AS folder_paths
    FROM queues q JOIN queue_links l ON l.queue_id = q.id JOIN folders f ON f.id = l.folder_id
    WHERE q.deleted_at IS NULL AND {} GROUP BY q.id
"""


@dataclass(frozen=True, slots=True)
class OpenQueue:
    id: int
    key: UUID
    name: str
    created_at: datetime
    settings: QueueSettings
    folders: dict[int, str]  # Paths by id, in the order they were linked.
    cipher: Cipher
    schemas: dict[str, DocumentSchema]

    def require(self, caller: Caller, permission: Permission) -> None:
        caller.require(permission, self.folders, f"queue `{self.name}`")

    def shown_to(self, caller: Caller) -> Queue:
        """Without its tags; `tags.shown_with_tags` adds them."""
        paths = [path for folder_id, path in self.folders.items() if caller.sees([folder_id])]
        return Queue(
            **msgspec.structs.asdict(self.settings),
            id=self.id,
            key=self.key,
            name=self.name,
            folder=paths[0],
            folders=paths,
            created_at=self.created_at,
        )


async def open_queue(store: Store, caller: Caller, name: str, permission: Permission) -> OpenQueue:
    key = name_key(name)
    queue = (
        None if "\0" in key else await store.cache.get(("queue", key), _load, store, store.db, "q.name_key = $1", key)
    )
    if queue is None or not caller.sees(queue.folders):
        raise NotFound("queue_not_found", f"There is no queue `{name[:100]}` in your folders.")
    queue.require(caller, permission)
    return queue


async def queue_by_id(store: Store, queue_id: int, conn: Connection | None = None) -> OpenQueue | None:
    """With no permission check. Pass `conn` while holding one, so as not to wait for a second."""
    return await store.cache.get(("queue", queue_id), _load, store, conn or store.db, "q.id = $1", queue_id)


async def read_queue(store: Store, conn: Connection, queue_id: int) -> OpenQueue | None:
    """Past the cache, as this transaction sees it."""
    return await _load(store, conn, "q.id = $1", queue_id)


async def reopen_queue(store: Store, conn: Connection, queue: OpenQueue) -> OpenQueue:
    """As it stands now that `conn` has its turn to change it."""
    current = await read_queue(store, conn, queue.id)
    if current is None:
        raise NotFound("queue_not_found", f"`{queue.name}` has just been deleted.")
    return current


async def visible_queue_ids(store: Store, caller: Caller, permission: Permission) -> list[int]:
    ids: list[int] = await store.db.fetchval(
        "SELECT ARRAY(SELECT DISTINCT queue_id FROM queue_links WHERE folder_id = ANY($1))",
        caller.folders_with(permission),
    )
    return ids


async def _load(store: Store, source: Database | Connection, condition: str, value: object) -> OpenQueue | None:
    row = await source.fetchrow(_QUEUE.format(condition), value)
    if row is None:
        return None
    settings = msgspec.json.decode(row["settings"], type=QueueSettings)
    folders = dict(zip(row["folder_ids"], row["folder_paths"], strict=True))
    if settings.sla and row["sla_folder_id"]:
        settings.sla.folder = folders[row["sla_folder_id"]]  # The folder may have been renamed since.
    key = store.cipher.open(row["wrapped_key"], row["key"].bytes, QUEUE_KEY)
    return OpenQueue(
        id=row["id"],
        key=row["key"],
        name=row["name"],
        created_at=row["created_at"],
        settings=settings,
        folders=folders,
        cipher=Cipher(key) if settings.encrypted else PlainCipher(key),
        schemas={
            field: DocumentSchema(schema, field)
            for field, schema in msgspec.structs.asdict(settings.schemas).items()
            if schema is not None
        },
    )
