"""Lists are paged by the last row's sort key, so a page costs the same however deep it is."""

import base64
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

import msgspec

from relevo.base.errors import invalid_field

T = TypeVar("T")
Key = TypeVar("Key")

DEFAULT_LIMIT = 100
MAX_LIMIT = 1_000


class Page(msgspec.Struct, Generic[T]):
    items: list[T]
    next_cursor: str | None = None


class PageRequest(msgspec.Struct, frozen=True):
    limit: int = DEFAULT_LIMIT
    cursor: str | None = None
    filter: str | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.limit <= MAX_LIMIT:
            raise invalid_field("limit", f"must be from 1 to {MAX_LIMIT:,}.")

    def after(self, shape: type[Key]) -> Key | None:
        """The sort key of the previous page's last row."""
        if not self.cursor:
            return None
        try:
            return msgspec.json.decode(base64.urlsafe_b64decode(self.cursor + "=="), type=shape)
        except (ValueError, msgspec.DecodeError):
            raise invalid_field("cursor", "must be the `next_cursor` of an earlier page of this list.") from None

    def page(self, rows: Sequence[T], sort_key: Callable[[T], object]) -> Page[T]:
        """`rows` were fetched with a limit of `limit + 1`; the extra one only shows that more follow."""
        shown = list(rows[: self.limit])
        if len(rows) <= self.limit:
            return Page(shown)
        return Page(shown, base64.urlsafe_b64encode(msgspec.json.encode(sort_key(shown[-1]))).decode().rstrip("="))


async def every(list_page: Callable[[PageRequest], Awaitable[Page[T]]]) -> list[T]:
    """The entries of all the pages of a list."""
    page = await list_page(PageRequest(MAX_LIMIT))
    found = page.items
    while page.next_cursor:
        page = await list_page(PageRequest(MAX_LIMIT, page.next_cursor))
        found += page.items
    return found
