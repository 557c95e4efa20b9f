"""Reads back the rows that a batch was given, beside the items that they became."""

import asyncpg

from relevo.base.database import Connection, Database
from relevo.items.adding.batch_rows import RowProblem, batch_owner, unpack
from relevo.items.reading import STATE_JOINS, STATUS
from relevo.queues.catalog import OpenQueue
from relevo.uploads.model import KeptRow

_LAST_ITEMS = f"""
    SELECT first.batch_row, first.reference, last.*
    FROM items first, LATERAL (
        SELECT i.id, i.key, {STATUS} AS status, r.output, r.error_kind, r.error_code, r.error, r.outcome_unknown,
            r.resolution, CASE WHEN $5 THEN i.data END AS data,
            CASE WHEN r.resolution = 'done' THEN (
                SELECT detail FROM item_events WHERE (queue_id, item_id, kind) = (i.queue_id, i.id, 'settle')
                ORDER BY id DESC LIMIT 1
            ) END AS settlement,
            CASE WHEN i.id = first.id THEN 0 ELSE (SELECT count(*) - 1 FROM items WHERE key = i.key) END
                + (coalesce(l.started_at, r.started_at) IS NOT NULL)::int AS attempts
        FROM (SELECT * FROM items WHERE key = first.key ORDER BY id + 0 DESC LIMIT 1) AS i {STATE_JOINS} OFFSET 0
    ) AS last
    WHERE first.queue_id = $1 AND first.id BETWEEN $3 AND $4 AND first.batch_id = $2 AND first.first_id IS NULL
"""


class KeptChunk:
    def __init__(self, queue: OpenQueue, chunk: asyncpg.Record) -> None:
        self._chunk, owner = chunk, batch_owner(chunk["batch_id"])
        self.rows = unpack(queue.cipher.open(chunk["rows"], owner, b"rows"), list[KeptRow])
        problems = unpack(queue.cipher.open(chunk["problems"], owner, b"problems"), list[RowProblem])
        self.problems = {problem.row: problem for problem in problems}

    async def last_items(self, source: Database | Connection, with_data: bool = False) -> dict[int, asyncpg.Record]:
        """The last item of each row's chain, by the row's number."""
        place = (self._chunk[name] for name in ("queue_id", "batch_id", "first_item_id", "last_item_id"))
        return {item["batch_row"]: item for item in await source.fetch(_LAST_ITEMS, *place, with_data)}
