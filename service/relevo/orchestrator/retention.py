"""A queue's retention of finished items."""

from msgspec.structs import replace

from relevo.base.errors import invalid_field
from relevo.orchestrator import odata
from relevo.orchestrator.bodies import Dto, read, require_only
from relevo.orchestrator.enums import RETENTION, Written
from relevo.orchestrator.queue_shape import NO_BUCKETS, retention_of
from relevo.orchestrator.requests import MANY, ONE, Json, Request, Route
from relevo.queues.catalog import OpenQueue
from relevo.queues.definition import QueueDraft
from relevo.queues.manage import edit_queue


class RetentionDto(Dto):
    COMPUTED = ("QueueDefinitionId",)

    action: Written = None
    period: int | None = None
    type: str | None = None
    bucket_id: int | None = None


def _is_stale(written: str | None, field: str) -> bool:
    if (written or "final").lower() not in ("final", "stale"):
        raise invalid_field(field, "must be Final or Stale.")
    return (written or "").lower() == "stale"


def _show(request: Request, queue: OpenQueue) -> Json:
    is_stale = _is_stale(request.options.get("retentiontype"), "retentionType")
    retention = None if is_stale else queue.settings.retention
    return {
        "QueueDefinitionId": queue.id,
        "Action": RETENTION.names[retention.action if retention else "none"],
        "Period": retention.days if retention else None,
        "BucketId": None,
        "Type": "Stale" if is_stale else "Final",
    }


async def list_all(request: Request) -> Json:
    entries = [_show(request, queue) for queue in await request.queues("queues.view")]
    return await odata.short_list(request, odata.kinds(number="QueueDefinitionId Period", text="Action Type"), entries)


async def get(request: Request) -> Json:
    return odata.entity(request, _show(request, await request.queue(request.key, "queues.view")))


async def _set(request: Request, dto: RetentionDto) -> Json:
    queue = await request.queue(request.key, "queues.edit")
    require_only(None, NO_BUCKETS, BucketId=dto.bucket_id)
    if _is_stale(dto.type, "Type"):
        if retention_of(dto.action, dto.period, None):
            raise invalid_field("Type", "cannot be Stale: Relevo never removes an item that is still waiting.")
        return {}

    def change(draft: QueueDraft) -> QueueDraft:
        return replace(draft, retention=retention_of(dto.action, dto.period, draft.retention))

    await edit_queue(request.engine, request.caller, queue.name, change)
    return {}


async def put(request: Request) -> Json:
    return await _set(request, read(request.body, RetentionDto))


async def delete(request: Request) -> None:
    await _set(request, RetentionDto(action="None"))


ROUTES = [
    Route("GET QueueRetention", list_all, (*MANY, "retentionType")),
    Route("GET QueueRetention()", get, (*ONE, "retentionType")),
    Route("PUT QueueRetention()", put),
    Route("DELETE QueueRetention()", delete),
]
