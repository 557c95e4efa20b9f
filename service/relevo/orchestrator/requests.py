"""A request as this door's handlers see it, and how they say which requests are theirs."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from litestar.types import Scope

from relevo.access.callers import Caller, Permission
from relevo.access.folders import Folder
from relevo.base.errors import NotFound, invalid_field
from relevo.items.engine import Engine
from relevo.items.reading import item_not_found, queue_of_item
from relevo.items.tokenless.work import TokenlessWork
from relevo.queues.catalog import OpenQueue, open_queue
from relevo.queues.in_folders import is_in, open_queue_by_id, queues_in
from relevo.web.bodies import DEFAULT_BODY_BYTES

Json = dict[str, Any]

ONE = ("$select", "$expand")
MANY = (*ONE, "$filter", "$orderby", "$top", "$skip", "$count")

_WHOLE = re.compile(r"-?[0-9]{1,18}L?")


@dataclass(slots=True)
class Visit:
    """A request from anyone."""

    engine: Engine
    scope: Scope
    base: str  # The path up to the route: nothing, or the organisation and tenant.
    entity: str
    key: int
    options: dict[str, str]  # The query's and the function's, by name in lower case.
    body: bytes

    def number(self, name: str, default: int | None = None, least: int = 0, most: int = 10**18) -> int:
        text = self.options.get(name.lower())
        if text is None and default is not None:
            return default
        if text is None or not _WHOLE.fullmatch(text) or not least <= (number := int(text.rstrip("L"))) <= most:
            bounds = f"from {least} to {most:,}" if most < 10**18 else f"of {least} or more"
            raise invalid_field(name, f"must be a whole number {bounds}.")
        return number

    def flag(self, name: str) -> bool:
        text = self.options.get(name.lower(), "false").lower()
        if text not in ("true", "false"):
            raise invalid_field(name, "must be true or false.")
        return text == "true"

    def uuid(self, name: str) -> UUID:
        try:
            return UUID(self.options.get(name.lower(), ""))
        except ValueError:
            raise invalid_field(name, "must be a UUID.") from None


@dataclass(slots=True)
class Request(Visit):
    """A request with a token. With no folder header, `folder` is None and stands for all the caller's folders."""

    caller: Caller
    folder: Folder | None
    work: TokenlessWork

    async def queues(self, permission: Permission) -> list[OpenQueue]:
        return await queues_in(self.engine, self.caller, self.folder, permission)

    async def queue(self, queue_id: int, permission: Permission) -> OpenQueue:
        return await open_queue_by_id(self.engine, self.caller, self.folder, queue_id, permission)

    async def queue_named(self, name: str, permission: Permission) -> OpenQueue:
        try:
            queue = await open_queue(self.engine, self.caller, name, permission)
            if is_in(queue, self.folder):
                return queue
        except NotFound:
            pass
        raise NotFound("queue_not_found", f"{name[:100]} does not exist.")

    async def chain_of(self, item_id: int, permission: Permission) -> tuple[OpenQueue, UUID]:
        queue, key = await queue_of_item(self.engine, self.caller, item_id, permission)
        if not is_in(queue, self.folder):
            raise item_not_found(item_id)
        return queue, key


@dataclass
class Reply:
    status: int
    content: object
    headers: Sequence[tuple[bytes, bytes]] = ()


@dataclass
class Route:
    """`call` is like `POST Queues()/SetTransactionResult`, where `()` stands for a key.

    The handler gives a Reply, JSON for 200, or None for 204.
    """

    call: str
    handler: Callable[[Any], Awaitable[object]]
    options: Sequence[str] = ()
    max_bytes: int = DEFAULT_BODY_BYTES
    is_public: bool = False
    is_hot: bool = False  # Its writes check the configuration's version themselves, so it need not be read first.
    known: set[str] = field(init=False)

    def __post_init__(self) -> None:
        self.known = {name.lower() for name in self.options}
