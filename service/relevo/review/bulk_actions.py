"""What can be done to many items at once. Each action is the one that a single item gets."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw
from msgspec.structs import replace

from relevo.access.callers import Caller, Permission
from relevo.base.documents import NULL, OR_NULL, Body, checked_document, merge_patch
from relevo.base.fields import Id, Instant, Name
from relevo.items.changing import actions
from relevo.items.changing.actions import Reason, Settlement, StopRequest
from relevo.items.changing.editing import Editor, edit_items
from relevo.items.changing.locking import Outcomes
from relevo.items.engine import Engine
from relevo.queues.definition import Priority
from relevo.review.reviewing import Review, review_items

MAX_ITEMS = 100_000


class BulkAction(Body, kw_only=True, tag_field="action", tag=lambda name: name.removeprefix("Bulk").lower()):
    """Acts on `ids`, or on the items that match `filter`, in `queue` or in all queues."""

    ids: Annotated[list[Id], Meta(max_length=MAX_ITEMS)] | None = None
    filter: str | None = None
    queue: Name | None = None
    dry_run: bool = False  # Only count.
    expected_count: int | None = None  # The dry run's count; if it has changed, nothing is done.

    def permission(self) -> Permission:
        return "items.edit"

    async def apply(self, engine: Engine, caller: Caller, ids: list[int]) -> Outcomes[Any]:
        raise NotImplementedError


class BulkRetry(BulkAction, kw_only=True):
    set_data: Raw = OR_NULL  # A JSON Merge Patch over each item's data.

    async def apply(self, engine: Engine, caller: Caller, ids: list[int]) -> Outcomes[Any]:
        correct = None if self.set_data == NULL else _patching(self.set_data)
        return await actions.retry_items(engine, caller, ids, correct)


class BulkEdit(BulkAction, kw_only=True):
    set_data: Raw

    async def apply(self, engine: Engine, caller: Caller, ids: list[int]) -> Outcomes[Any]:
        return await edit_items(engine, caller, ids, _patching(self.set_data))


def _patching(set_data: Raw) -> Editor:
    patch = checked_document(set_data, "set_data")
    return lambda item: replace(item, data=Raw(merge_patch(bytes(item.data), patch)))


class BulkPrioritize(BulkAction, kw_only=True):
    priority: Priority

    async def apply(self, engine: Engine, caller: Caller, ids: list[int]) -> Outcomes[Any]:
        return await edit_items(engine, caller, ids, lambda item: replace(item, priority=self.priority))


class BulkDefer(BulkAction, kw_only=True):
    defer_until: Instant | None  # Null releases them.

    async def apply(self, engine: Engine, caller: Caller, ids: list[int]) -> Outcomes[Any]:
        return await edit_items(engine, caller, ids, lambda item: replace(item, defer_until=self.defer_until))


class BulkDelete(BulkAction, kw_only=True):
    def permission(self) -> Permission:
        return "items.delete"

    async def apply(self, engine: Engine, caller: Caller, ids: list[int]) -> Outcomes[Any]:
        return await actions.delete_items(engine, caller, ids)


class BulkStop(BulkAction, kw_only=True):
    grace_seconds: Annotated[float, Meta(ge=0, le=86_400)] = StopRequest().grace_seconds
    reason: Reason | None = None

    async def apply(self, engine: Engine, caller: Caller, ids: list[int]) -> Outcomes[Any]:
        request = StopRequest(grace_seconds=self.grace_seconds, reason=self.reason)
        return await actions.stop_items(engine, caller, ids, request)


class BulkSettle(BulkAction, kw_only=True):
    resolution: Literal["done", "not_done"]
    reason: Reason | None = None

    async def apply(self, engine: Engine, caller: Caller, ids: list[int]) -> Outcomes[Any]:
        settlement = Settlement(resolution=self.resolution, reason=self.reason)
        return await actions.settle_items(engine, caller, ids, settlement)


class BulkAssign(BulkAction, kw_only=True):
    reviewer: Name | None

    async def apply(self, engine: Engine, caller: Caller, ids: list[int]) -> Outcomes[Any]:
        return await review_items(engine, caller, ids, Review(reviewer=self.reviewer))


class BulkMark(BulkAction, kw_only=True):
    review_status: Literal["none", "in_review", "verified"]

    async def apply(self, engine: Engine, caller: Caller, ids: list[int]) -> Outcomes[Any]:
        return await review_items(engine, caller, ids, Review(status=self.review_status))


AnyBulkAction = (
    BulkRetry | BulkEdit | BulkPrioritize | BulkDefer | BulkDelete | BulkStop | BulkSettle | BulkAssign | BulkMark
)
