"""Processing records: each queue's totals, and its figures by the day."""

from relevo.items.finding.processing import Processing, processing_by_day, processing_totals
from relevo.orchestrator import odata
from relevo.orchestrator.queue_shape import show_queues
from relevo.orchestrator.requests import MANY, Json, Request, Route

MAX_DAYS = 36_500

_FROM_QUEUE = (
    *("Id", "Key", "Name", "Description"),
    *("AcceptAutomaticallyRetry", "RetryAbandonedItems", "MaxNumberOfRetries", "EnforceUniqueReference"),
)
_ENDINGS = ("SuccessfulTransactions", "ApplicationExceptions", "BusinessExceptions")
_TIMES = " ".join(f"{name}ProcessingTime" for name in _ENDINGS)
_STATUS_KINDS = odata.kinds(
    number="Id QueueDefinitionId ItemsToProcess ItemsInProgress ProcessingMeanTime TotalNumberOfTransactions "
    f"QueueFoldersCount {_TIMES} {' '.join(f'{name}No' for name in _ENDINGS)}",
    text="QueueDefinitionName QueueDefinitionDescription",
    uuid="QueueDefinitionKey",
    instant="LastProcessed",
)
_RECORD_KINDS = odata.kinds(
    number="Id QueueDefinitionId NumberOfRemainingTransactions NumberOfInProgressTransactions NumberOfRetriedItems "
    f"TotalNumberOfTransactions {_TIMES} {' '.join(f'NumberOf{name}' for name in _ENDINGS)}",
    text="ReportType",
    instant="ProcessingTime",
)


def _endings(figures: Processing, count_name: str) -> Json:
    counts = figures.successful, figures.application, figures.business
    seconds = figures.successful_seconds, figures.application_seconds, figures.business_seconds
    return {
        **{count_name.format(name): count for name, count in zip(_ENDINGS, counts, strict=True)},
        **{f"{name}ProcessingTime": total for name, total in zip(_ENDINGS, seconds, strict=True)},
        "TotalNumberOfTransactions": sum(counts),
    }


async def statuses(request: Request) -> Json:
    queues = await show_queues(request, await request.queues("queues.view"))
    totals = await processing_totals(request.engine, [queue["Id"] for queue in queues])
    entries = [
        {
            "Id": queue["Id"],
            **{f"QueueDefinition{name}": queue[name] for name in _FROM_QUEUE},
            "ItemsToProcess": figures.waiting,
            "ItemsInProgress": figures.running,
            "ProcessingMeanTime": figures.successful_seconds / (figures.successful or 1),
            **_endings(figures, "{}No"),
            "LastProcessed": figures.at,
            "QueueFoldersCount": queue["FoldersCount"],
            "Tags": queue["Tags"],
        }
        for queue, figures in zip(queues, totals, strict=True)
    ]
    return await odata.short_list(request, _STATUS_KINDS, entries)


async def records(request: Request) -> Json:
    """A queue id of -1 stands for all the folder's queues."""
    days, queue_id = request.number("daysNo", most=MAX_DAYS), request.number("queueDefinitionId", -1, least=-1)
    queues = await request.queues("items.view") if queue_id == -1 else [await request.queue(queue_id, "items.view")]
    entries = [
        {
            "Id": figures.queue_id * 1_000_000 + (figures.at.toordinal() if figures.at else 0),
            "QueueDefinitionId": figures.queue_id,
            "ProcessingTime": figures.at,
            "ReportType": "Day",
            "NumberOfRemainingTransactions": figures.waiting,
            "NumberOfInProgressTransactions": figures.running,
            "NumberOfRetriedItems": figures.retried,
            **_endings(figures, "NumberOf{}"),
        }
        for figures in await processing_by_day(request.engine, [queue.id for queue in queues], max(days, 1))
    ]
    return await odata.short_list(request, _RECORD_KINDS, entries)


ROUTES = [
    Route("GET QueueProcessingRecords/RetrieveQueuesProcessingStatus", statuses, MANY),
    Route(
        "GET QueueProcessingRecords/RetrieveLastDaysProcessingRecords", records, (*MANY, "daysNo", "queueDefinitionId")
    ),
]
