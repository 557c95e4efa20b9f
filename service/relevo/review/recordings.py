"""Finds the screen recording of a failed item, or the reason that there is none."""

from relevo.access.callers import Caller
from relevo.base.paging import MAX_LIMIT, PageRequest
from relevo.base.store import Store
from relevo.items.reading import queue_of_item, read_item
from relevo.review.attachments import Attachment, list_attachments
from relevo.review.logs import list_logs

EXCUSE = "No recording: "  # How the robot library's log line starts.


async def find_recording(store: Store, caller: Caller, item_id: int) -> Attachment | str:
    queue, _ = await queue_of_item(store, caller, item_id, "items.view")
    recordings = await list_attachments(store, caller, item_id, PageRequest(1, filter="kind eq 'recording'"))
    if recordings.items:
        return recordings.items[0]
    warnings = await list_logs(store, caller, item_id, PageRequest(MAX_LIMIT, filter="level eq 'warning'"))
    for line in reversed(warnings.items):
        if line.message.startswith(EXCUSE):
            return f"The robot could not record: {line.message.removeprefix(EXCUSE)}"
    error = (await read_item(store, item_id)).error
    if error is None:
        return "Only an item that fails keeps its recording."
    if not queue.settings.record_failures:
        return "This queue does not record failures. That can be switched on in its settings."
    if error.code == "lease_expired":
        return "The robot was lost before it could send one."
    return "The robot sent none. It may not use the robot library, or the queue did not record failures at the time."
