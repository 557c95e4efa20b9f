"""Who is asking, and what they may do. Every rule below the doors takes a Caller and checks it."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeVar, get_args

from relevo.base.config_cache import is_stale
from relevo.base.errors import Forbidden, Problem, Unavailable
from relevo.base.store import Store

T = TypeVar("T")

Permission = Literal[
    "queues.view", "queues.create", "queues.edit", "queues.delete",
    "items.view", "items.create", "items.edit", "items.delete",
    "schedules.view", "schedules.create", "schedules.edit", "schedules.delete",
    "tags.view", "tags.create", "tags.edit", "tags.delete",
    "monitoring.view", "monitoring.create", "monitoring.edit", "monitoring.delete",
    "work",
]  # fmt: skip
PERMISSIONS: tuple[Permission, ...] = get_args(Permission)
Strategy = Literal["priority", "round_robin", "fair"]


@dataclass(frozen=True, slots=True)
class Caller:
    account_id: int
    name: str
    kind: Literal["person", "robot"]
    strategy: Strategy | None
    is_admin: bool  # Holds the admin role over the whole service.
    permissions: dict[int, frozenset[Permission]]  # By folder id, with inherited ones filled in.
    expires_at: datetime | None
    config_version: int  # The version of the configuration that all this was read from.
    reload: Callable[[], Awaitable["Caller"]]
    in_session: bool = False  # Signed in with a password, rather than holding a named token.

    @property
    def person_id(self) -> int | None:
        return self.account_id if self.kind == "person" else None

    def can(self, permission: Permission, folder_ids: Iterable[int]) -> bool:
        """True if the permission is held in any of the folders."""
        return any(permission in self.permissions.get(folder_id, ()) for folder_id in folder_ids)

    def sees(self, folder_ids: Iterable[int]) -> bool:
        return not self.permissions.keys().isdisjoint(folder_ids)

    def folders_with(self, permission: Permission) -> list[int]:
        return [folder_id for folder_id, held in self.permissions.items() if permission in held]

    def require(self, permission: Permission, folder_ids: Iterable[int], where: str) -> None:
        if not self.can(permission, folder_ids):
            raise Forbidden(
                "forbidden", f"{self.name} lacks the permission `{permission}` on {where}; ask an admin for it."
            )

    def require_admin(self) -> None:
        if not self.is_admin:
            raise Forbidden("forbidden", "Only an admin of the whole service may do this.")


async def with_current_config(store: Store, caller: Caller, action: Callable[[Caller], Awaitable[T]]) -> T:
    """Run an action that relies on cached configuration, and run it again if that turns out to have changed."""
    while True:
        try:
            return await action(caller)
        except Exception as error:
            refused = isinstance(error, Problem) and not isinstance(error, Unavailable)
            if not (refused or is_stale(error)):
                raise
            if await store.cache.refresh() == caller.config_version and refused:
                raise
        caller = await caller.reload()
