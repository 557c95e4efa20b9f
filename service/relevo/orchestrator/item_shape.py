"""An item in Orchestrator's shape, and the names that filters use for its fields."""

import binascii
from collections.abc import Sequence

from msgspec import Raw

from relevo.base.documents import NULL
from relevo.items.finding.search_fields import ITEM_FIELDS
from relevo.items.model import Item
from relevo.items.tokenless.dossiers import COARSE_PRIORITY, Dossier
from relevo.orchestrator import odata
from relevo.orchestrator.enums import EXCEPTION, PRIORITY, REVIEW, STATUS
from relevo.orchestrator.queue_shape import home_of, show_queues
from relevo.orchestrator.requests import Json, Request

EXPANDABLE = ("QueueDefinition", "Robot", "ReviewerUser")

_OUR_NAMES = {
    "id": "Id",
    "queue_id": "QueueDefinitionId QueueDefinition/Id",
    "queue": "QueueDefinitionName QueueDefinition/Name",
    "encrypted": "Encrypted",
    "key": "Key",
    "unique_key": "UniqueKey",
    "reference": "Reference",
    "data": "SpecificContent SpecificData",
    "output": "Output OutputData",
    "analytics": "Analytics AnalyticsData",
    "progress": "Progress",
    "error": "ProcessingException",
    "error/reason": "ProcessingException/Reason",
    "error/details": "ProcessingException/Details",
    "created_at": "CreationTime",
    "defer_until": "DeferDate",
    "due_at": "DueDate",
    "risk_at": "RiskSlaDate",
    "started_at": "StartProcessing",
    "finished_at": "EndProcessing",
    "retry_number": "RetryNumber",
    "ancestor_id": "AncestorId",
    "ancestor_unique_key": "AncestorUniqueKey",
    "manual_retry_number": "ManualRetryNumber",
    "manual_ancestor_id": "ManualAncestorId",
    "manual_ancestor_unique_key": "ManualAncestorUniqueKey",
    "robot_id": "RobotId Robot/Id",
    "robot": "Robot Robot/Name",
    "reviewer_id": "ReviewerUserId ReviewerUser/Id",
    "reviewer": "ReviewerUser ReviewerUser/UserName",
}
FIELDS = {name: ITEM_FIELDS[ours] for ours, names in _OUR_NAMES.items() for name in names.split()} | {
    "Status": STATUS.field(ITEM_FIELDS["status"]),
    "ReviewStatus": REVIEW.field(ITEM_FIELDS["review_status"]),
    "Priority": PRIORITY.field(COARSE_PRIORITY),
    "ProcessingExceptionType": EXCEPTION.field(ITEM_FIELDS["error/kind"]),
    "ProcessingException/Type": EXCEPTION.field(ITEM_FIELDS["error/kind"]),
}
_STATUS_NUMBERS = {status: number for number, status in enumerate(STATUS.names)}


def row_version(item: Item) -> str:
    """Changes with each edit and each change of status."""
    return binascii.b2a_base64((item.version << 8 | _STATUS_NUMBERS[item.status]).to_bytes(8), newline=False).decode()


def _as_text(document: Raw) -> str | None:
    return None if document == NULL else f'{{"DynamicProperties":{str(document, "utf-8")}}}'


def show_item(request: Request, dossier: Dossier) -> Json:
    item, notes = dossier.item, dossier.notes
    error = item.error and {
        "Type": EXCEPTION.names[item.error.kind],
        "Reason": item.error.reason,
        "Details": item.error.details,
        "AssociatedImageFilePath": notes.get("image_path"),
        "CreationTime": item.finished_at,
    }
    folder_id, folder_path = home_of(request, dossier.queue)
    return {
        "Id": item.id,
        "QueueDefinitionId": dossier.queue.id,
        "Key": item.key,
        "UniqueKey": item.unique_key,
        "Reference": item.reference,
        "Status": STATUS.names[item.status],
        "Priority": PRIORITY.names[item.priority],
        "ReviewStatus": REVIEW.names[item.review_status],
        "ReviewerUserId": dossier.reviewer_id,
        "Encrypted": dossier.queue.settings.encrypted,
        "SpecificContent": item.data,
        "SpecificData": _as_text(item.data),
        "Output": item.output,
        "OutputData": _as_text(item.output),
        "Analytics": item.analytics,
        "AnalyticsData": _as_text(item.analytics),
        "Progress": item.progress,
        "ProcessingException": error,
        "ProcessingExceptionType": error and error["Type"],
        "SecondsInPreviousAttempts": dossier.previous_seconds,
        "CreationTime": item.created_at,
        "DeferDate": item.defer_until,
        "DueDate": item.due_at,
        "RiskSlaDate": item.risk_at,
        "StartProcessing": item.started_at,
        "EndProcessing": item.finished_at,
        "RetryNumber": item.retry_number,
        "AncestorId": item.ancestor_id,
        "AncestorUniqueKey": item.ancestor_unique_key,
        "ManualRetryNumber": item.manual_retry_number,
        "ManualAncestorId": item.manual_ancestor_id,
        "ManualAncestorUniqueKey": item.manual_ancestor_unique_key,
        "RobotId": dossier.robot_id,
        "CreatorJobKey": None,
        "ExecutorJobKey": None,
        "ParentOperationId": notes.get("parent_operation_id"),
        "OperationId": notes.get("operation_id"),
        "RowVersion": row_version(item),
        "OrganizationUnitId": folder_id,
        "OrganizationUnitFullyQualifiedName": folder_path,
    }


def show_user(user_id: int, name: str | None) -> Json:
    return {"Id": user_id, "UserName": name, "Name": name, "FullName": name, "Type": "User", "IsActive": True}


async def show_items(request: Request, dossiers: Sequence[Dossier]) -> list[Json]:
    """With what `$expand` asks for."""
    entries = [show_item(request, dossier) for dossier in dossiers]
    expanded = odata.names_in(request, "$expand", EXPANDABLE)
    if not expanded:
        return entries
    queues = {d.queue.id: d.queue for d in dossiers if request.caller.can("queues.view", d.queue.folders)}
    definitions = {shown["Id"]: shown for shown in await show_queues(request, list(queues.values()))}
    for entry, dossier in zip(entries, dossiers, strict=True):
        robot = {"Id": dossier.robot_id, "Name": dossier.item.robot, "Type": "Unattended", "HostingType": "Floating"}
        related = {
            "QueueDefinition": definitions.get(dossier.queue.id),
            "Robot": dossier.robot_id and robot,
            "ReviewerUser": dossier.reviewer_id and show_user(dossier.reviewer_id, dossier.item.reviewer),
        }
        entry.update((name, related[name]) for name in expanded)
    return entries


async def item_entity(request: Request, dossier: Dossier) -> Json:
    entry = (await show_items(request, [dossier]))[0] if request.options else show_item(request, dossier)
    return odata.entity(request, entry, "QueueItems", EXPANDABLE)


def check_shaping(request: Request) -> None:
    """Refuses a bad `$select` or `$expand` before an item is added or claimed, and not after."""
    odata.names_in(request, "$select", (*PROPERTIES, *odata.names_in(request, "$expand", EXPANDABLE)))


PROPERTIES = """
    Id QueueDefinitionId Key UniqueKey Reference Status Priority ReviewStatus ReviewerUserId Encrypted SpecificContent
    SpecificData Output OutputData Analytics AnalyticsData Progress ProcessingException ProcessingExceptionType
    SecondsInPreviousAttempts CreationTime DeferDate DueDate RiskSlaDate StartProcessing EndProcessing RetryNumber
    AncestorId AncestorUniqueKey ManualRetryNumber ManualAncestorId ManualAncestorUniqueKey RobotId CreatorJobKey
    ExecutorJobKey ParentOperationId OperationId RowVersion OrganizationUnitId OrganizationUnitFullyQualifiedName
""".split()  # noqa: SIM905
