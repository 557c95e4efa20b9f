"""What a server remembers of queues and permissions, and how it knows that this is still true.

Triggers raise one version number whenever configuration changes. Ordinary requests read it first. The hot path
sends the version that it relied on with its write, and the database refuses a stale one. So a change made through
any server holds for the next request to every other.
"""

from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar

import asyncpg

from relevo.base.database import Database

T = TypeVar("T")
STALE_SQLSTATE = "RL001"


class ConfigCache:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._entries: dict[Hashable, Any] = {}
        self.version = 0

    async def refresh(self) -> int:
        version: int = await self._db.fetchval("SELECT version FROM config_version")
        if version != self.version:
            self.version, self._entries = version, {}
        return version

    async def get(self, key: Hashable, load: Callable[..., Awaitable[T]], *args: object) -> T:
        """`load(*args)`, remembered unless it is None."""
        entries = self._entries  # A load that a refresh overtakes must land in the old dictionary.
        value: T | None = entries.get(key)
        if value is None:
            value = await load(*args)
            if value is not None:
                entries[key] = value
        return value


def is_stale(error: BaseException) -> bool:
    return isinstance(error, asyncpg.PostgresError) and error.sqlstate == STALE_SQLSTATE
