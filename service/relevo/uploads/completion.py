"""Notes when all of a batch's chains have ended, and when a retry reopens one."""

from collections.abc import Sequence

from relevo.base.database import Connection
from relevo.items.engine import Engine
from relevo.items.feed import Change

_MARK = """
    WITH open AS MATERIALIZED (
        SELECT batch_id FROM item_counts
        WHERE queue_id = ANY($1) AND batch_id = ANY($2) AND status IN ('new', 'in_progress') AND n > 0
    )
    UPDATE batches SET done_at = CASE WHEN id NOT IN (TABLE open) THEN now() END
    WHERE id = ANY($2) AND ((done_at IS NOT NULL) = (id IN (TABLE open)) OR (done_at IS NOT NULL AND id = ANY($3)))
"""


async def mark_done_batches(engine: Engine, conn: Connection, changes: Sequence[Change]) -> None:
    if queues := {change.batch_id: change.queue_id for change in changes if change.batch_id}:
        # A quick retry begins and ends between two readings of the feed. Its batch is done anew all the same.
        reopened = {change.batch_id for change in changes if change.batch_id and change.became == "new"}
        await conn.execute(_MARK, list(set(queues.values())), list(queues), list(reopened))
