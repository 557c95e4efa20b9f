"""A run with all that its robots reported."""

from msgspec.structs import asdict, replace

from relevo.access.callers import Caller
from relevo.base.paging import MAX_LIMIT, PageRequest
from relevo.base.store import Store
from relevo.items.model import Item
from relevo.items.working.heartbeats import Step
from relevo.review.logs import LogEntry, list_logs, list_steps
from relevo.schedules.history import Run, get_run


class Attempt(Item, kw_only=True):
    logs: list[LogEntry]
    steps: list[Step]
    truncated: bool  # It has more logs or steps than these; the item's own lists have them all.


class RunDetails(Run, kw_only=True):
    items: list[Attempt]  # Oldest first. Empty once retention has removed them.


async def get_run_details(store: Store, caller: Caller, run_id: int) -> RunDetails:
    run = await get_run(store, caller, run_id)
    page = PageRequest(max(1, MAX_LIMIT // max(1, len(run.items))))
    attempts = []
    for item in run.items:
        logs, steps = await list_logs(store, caller, item.id, page), await list_steps(store, caller, item.id, page)
        truncated = bool(logs.next_cursor or steps.next_cursor)
        attempts.append(Attempt(**asdict(item), logs=logs.items, steps=steps.items, truncated=truncated))
    return RunDetails(**asdict(replace(run, items=attempts)))
