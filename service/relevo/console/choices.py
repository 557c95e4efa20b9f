"""What forms offer to choose from, and what a page may offer to do."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from relevo.access.callers import PERMISSIONS, Permission
from relevo.access.folders import list_folders
from relevo.base.paging import MAX_LIMIT, Page, PageRequest, every
from relevo.console.door import Visit
from relevo.queues.catalog import open_queue
from relevo.queues.tag_names import list_tags
from relevo.queues.tags import TagKind

T = TypeVar("T")


async def all_pages(visit: Visit, fetch: Callable[..., Awaitable[Page[T]]]) -> list[T]:
    """For lists of configuration, which are short."""
    return await every(partial(fetch, visit.engine, visit.caller))


async def folder_rights(visit: Visit) -> dict[str, frozenset[Permission]]:
    """The visitor's permissions, by the path of each folder that they see."""
    held = visit.caller.permissions
    return {folder.path: held.get(folder.id, frozenset()) for folder in await all_pages(visit, list_folders)}


async def queue_rights(visit: Visit, name: str) -> set[Permission]:
    queue = await open_queue(visit.engine, visit.caller, name, "queues.view")
    return {permission for permission in PERMISSIONS if visit.caller.can(permission, queue.folders)}


async def known_tags(visit: Visit, kind: TagKind) -> list[str]:
    if not visit.caller.folders_with("tags.view"):
        return []
    return [tag.name for tag in (await list_tags(visit.engine, visit.caller, PageRequest(MAX_LIMIT), kind, "")).items]
