"""An item as callers see it."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from msgspec import Raw, Struct

from relevo.base.documents import OR_NULL
from relevo.queues.definition import Priority, RetryPolicy

Status = Literal["new", "in_progress", "successful", "failed", "abandoned", "retried", "deleted"]
ErrorKind = Literal["application", "business"]
ReviewStatus = Literal["none", "in_review", "verified", "retried"]


class ItemError(Struct):
    kind: ErrorKind
    code: str | None
    reason: str
    details: str | None


class Item(Struct, kw_only=True, gc=False):
    id: int
    queue: str
    status: Status = "new"
    reference: str | None
    priority: Priority
    group: str | None
    data: Raw
    output: Raw = OR_NULL
    analytics: Raw = OR_NULL
    error: ItemError | None = None
    progress: str | None = None
    checkpoint: Raw = OR_NULL
    key: UUID
    unique_key: UUID
    retry_number: int = 0
    ancestor_id: int | None = None
    ancestor_unique_key: UUID | None = None
    manual_retry_number: int = 0
    manual_ancestor_id: int | None = None
    manual_ancestor_unique_key: UUID | None = None
    created_at: datetime
    defer_until: datetime | None
    due_at: datetime | None
    risk_at: datetime | None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    robot: str | None = None
    lease_until: datetime | None = None
    stop_requested: bool = False
    no_return: bool = False
    review_status: ReviewStatus = "none"
    reviewer: str | None = None
    outcome_unknown: bool = False
    resolution: Literal["done", "not_done"] | None = None
    batch_id: int | None = None
    schedule: str | None = None
    scheduled_for: datetime | None = None
    retry: RetryPolicy | None
    timeout_seconds: int | None
    version: int = 1  # Raised by each edit. Send it with an edit to be told of a clash.
