"""A queue in Orchestrator's shape, both ways. What that shape lacks is left as it is."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from msgspec import UNSET, Meta, UnsetType, to_builtins

from relevo.base.documents import convert, decode, encode
from relevo.base.errors import Problem, invalid_field
from relevo.base.fields import Name, ShortText, name_key
from relevo.orchestrator.bodies import Dto, require_only
from relevo.orchestrator.enums import RETENTION, SCHEMA, Written
from relevo.orchestrator.requests import Json, Request
from relevo.queues.catalog import OpenQueue
from relevo.queues.definition import PropertyValue, Queue, QueueDraft, Retention, RetryPolicy, Sla
from relevo.queues.tags import shown_with_tags

T = TypeVar("T")

Minutes = Annotated[int, Meta(ge=0, le=129_600)] | None
DEFAULT_RETENTION_DAYS = 30
NO_BUCKETS = "archives to a folder of its own"


class TagDto(Dto):
    name: ShortText
    value: PropertyValue | None = None
    display_name: str | None = None
    display_value: str | None = None


class QueueDto(Dto):
    """What is left out, or null where null means nothing, keeps its value."""

    COMPUTED = (
        *("Key", "CreationTime", "FoldersCount", "IsProcessInCurrentFolder"),
        *("OrganizationUnitId", "OrganizationUnitFullyQualifiedName"),
    )

    id: int | None = None
    name: Name | None = None
    description: str | UnsetType | None = UNSET
    max_number_of_retries: Annotated[int, Meta(ge=0, le=50)] | None = None
    accept_automatically_retry: bool | None = None
    retry_abandoned_items: bool | None = None
    enforce_unique_reference: bool | None = None
    encrypted: bool | None = None
    specific_data_json_schema: str | UnsetType | None = UNSET
    output_data_json_schema: str | UnsetType | None = UNSET
    analytics_data_json_schema: str | UnsetType | None = UNSET
    sla_in_minutes: Minutes = None
    risk_sla_in_minutes: Minutes = None
    tags: list[TagDto] | None = None
    retention_action: Written = None
    retention_period: int | None = None
    # Relevo has none of these, so they can only be empty.
    release_id: int | None = None
    process_schedule_id: int | None = None
    retention_bucket_id: int | None = None
    stale_retention_action: str | None = None
    stale_retention_period: int | None = None
    stale_retention_bucket_id: int | None = None


def _or(given: T | None, current: T) -> T:
    return current if given is None else given


def _minutes(seconds: int | None) -> int:
    return math.ceil((seconds or 0) / 60)


def applied(dto: QueueDto, draft: QueueDraft) -> QueueDraft:
    """Changes `draft`, and gives it back checked."""
    require_only(None, "has no processes", ReleaseId=dto.release_id, ProcessScheduleId=dto.process_schedule_id)
    require_only(
        None,
        NO_BUCKETS,
        RetentionBucketId=dto.retention_bucket_id,
        StaleRetentionBucketId=dto.stale_retention_bucket_id,
    )
    require_only(
        "None",
        "never removes waiting items",
        StaleRetentionAction=dto.stale_retention_action or dto.stale_retention_period,
    )
    draft.name = dto.name or draft.name
    if dto.description is not UNSET:
        draft.description = dto.description or ""
    draft.unique_references = _or(dto.enforce_unique_reference, draft.unique_references)
    draft.encrypted = _or(dto.encrypted, draft.encrypted)
    draft.retry = _retry(dto, draft.retry)
    draft.sla = _sla(dto, draft.sla)
    draft.retention = retention_of(dto.retention_action, dto.retention_period, draft.retention)
    texts = dto.specific_data_json_schema, dto.output_data_json_schema, dto.analytics_data_json_schema
    for (ours, theirs), text in zip(SCHEMA.names.items(), texts, strict=True):
        if text is not UNSET:
            setattr(draft.schemas, ours, _schema(text, theirs) if text else None)
    if dto.tags is not None:
        _set_tags(draft, dto.tags)
    return convert(to_builtins(draft), QueueDraft)


def _retry(dto: QueueDto, current: RetryPolicy | None) -> RetryPolicy | None:
    policy = current or RetryPolicy(failed=False)
    policy.failed = _or(dto.accept_automatically_retry, policy.failed)
    policy.abandoned = _or(dto.retry_abandoned_items, policy.abandoned)
    is_on = current or policy.failed or policy.abandoned
    policy.max_retries = _or(dto.max_number_of_retries, policy.max_retries if is_on else 0)
    return policy if policy.max_retries else None


def _sla(dto: QueueDto, current: Sla | None) -> Sla | None:
    def seconds(minutes: int | None, now: int | None) -> int | None:
        return now if minutes is None or minutes == _minutes(now) else minutes * 60 or None

    whole = seconds(dto.sla_in_minutes, current.seconds if current else None)
    risk = seconds(dto.risk_sla_in_minutes, current.risk_seconds if current and whole else None)
    if risk and risk >= (whole or 0):
        raise invalid_field("RiskSlaInMinutes", "must be less than `SlaInMinutes`.")
    if whole is None:
        return None
    sla = current or Sla(seconds=whole)
    sla.seconds, sla.risk_seconds = whole, risk
    return sla


def retention_of(action: Written, days: int | None, current: Retention | None) -> Retention | None:
    if action is None and not days:
        return current
    wanted = (current.action if current else "delete") if action is None else RETENTION.read(action, "Action")
    days = _or(days, current.days if current else DEFAULT_RETENTION_DAYS)
    return None if wanted == "none" else convert({"days": days, "action": wanted}, Retention)


def _schema(text: str, field: str) -> dict[str, Any]:
    try:
        return decode(text, dict[str, Any])
    except Problem:
        raise invalid_field(field, "must be the text of a JSON Schema, which is a JSON object.") from None


def _set_tags(draft: QueueDraft, tags: list[TagDto]) -> None:
    for tag in tags:
        for shown, real in (tag.display_name, tag.name), (tag.display_value, tag.value or ""):
            if shown and name_key(shown) != name_key(real):
                raise invalid_field("Tags", f"shows `{real}` as `{shown[:256]}`; a tag has only one spelling here.")
    draft.labels = [tag.name for tag in tags if tag.value is None]
    draft.properties = {tag.name: tag.value for tag in tags if tag.value is not None}
    if len(draft.labels) + len(draft.properties) < len(tags):
        raise invalid_field("Tags", "gives one name several values; a property has one.")


def home_of(request: Request, queue: OpenQueue) -> tuple[int, str]:
    """The id and path of the folder that the queue is seen in."""
    if request.folder and request.folder.id in queue.folders:
        return request.folder.id, request.folder.path
    return next(home for home in queue.folders.items() if home[0] in request.caller.permissions)


async def show_queues(request: Request, queues: Sequence[OpenQueue]) -> list[Json]:
    shown = await shown_with_tags(request.engine.db, request.caller, *queues)
    return [_show(queue, *home_of(request, opened)) for queue, opened in zip(shown, queues, strict=True)]


def _show(queue: Queue, folder_id: int, folder_path: str) -> Json:
    retry, sla, retention = queue.retry, queue.sla, queue.retention
    schemas = {theirs: getattr(queue.schemas, ours) for ours, theirs in SCHEMA.names.items()}
    tags = [*((label, None) for label in queue.labels), *queue.properties.items()]
    return {
        "Id": queue.id,
        "Key": queue.key,
        "Name": queue.name,
        "Description": queue.description,
        "MaxNumberOfRetries": retry.max_retries if retry else 0,
        "AcceptAutomaticallyRetry": bool(retry and retry.failed),
        "RetryAbandonedItems": bool(retry and retry.abandoned),
        "EnforceUniqueReference": queue.unique_references,
        "Encrypted": queue.encrypted,
        **{name: None if schema is None else encode(schema).decode() for name, schema in schemas.items()},
        "SlaInMinutes": _minutes(sla.seconds if sla else None),
        "RiskSlaInMinutes": _minutes(sla.risk_seconds if sla else None),
        "RetentionAction": RETENTION.names[retention.action if retention else "none"],
        "RetentionPeriod": retention.days if retention else None,
        "ReleaseId": None,
        "ProcessScheduleId": None,
        "IsProcessInCurrentFolder": None,
        "FoldersCount": len(queue.folders),
        "CreationTime": queue.created_at,
        "Tags": [{"Name": name, "DisplayName": name, "Value": value, "DisplayValue": value} for name, value in tags],
        "OrganizationUnitId": folder_id,
        "OrganizationUnitFullyQualifiedName": folder_path,
    }
