"""Hands what changed to those who act on it, exactly once: they run in the transaction that empties the feed."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime

from msgspec import Struct

from relevo.base.database import Connection
from relevo.base.duties import take_turn
from relevo.items.engine import Engine
from relevo.items.model import ErrorKind, Status

STEP_ROWS = 5_000


class Change(Struct, gc=False):
    """`n` items went from `was` (None when just added) to `became` (None when removed for good)."""

    at: datetime
    queue_id: int
    batch_id: int | None
    schedule_id: int | None
    was: Status | None
    became: Status | None
    n: int
    item_ids: list[int] | None  # None for items that were added or claimed, unless they are runs.
    error_kind: ErrorKind | None
    retry_number: int | None
    seconds: list[float] | None  # How long each item was worked, when it was in progress.


# Changes come in the order of their times, which is not always the order of their commits.
# A reader that returns True has made items ready.
FeedReader = Callable[[Engine, Connection, Sequence[Change]], Awaitable[bool | None]]

_TAKE = """
    WITH taken AS (
        DELETE FROM feed WHERE ctid = ANY(ARRAY(SELECT ctid FROM feed LIMIT $1)) RETURNING *
    ), counted AS (
        INSERT INTO rolled_counts AS c
        SELECT taken.queue_id, scope.batch_id, move.status, sum(move.n)
        FROM taken, LATERAL (VALUES (0), (taken.batch_id)) AS scope (batch_id),
            LATERAL (VALUES (was, -taken.n), (became, taken.n)) AS move (status, n)
        WHERE scope.batch_id IS NOT NULL AND move.status IS NOT NULL GROUP BY 1, 2, 3
        ON CONFLICT (queue_id, batch_id, status) DO UPDATE SET n = c.n + excluded.n
    ), minutes AS (
        SELECT queue_id, date_bin('1 minute', at, 'epoch') AS minute, was, became, error_kind, sum(n) AS n,
            coalesce(sum((SELECT sum(s) FROM unnest(seconds) AS s)), 0) AS seconds
        FROM taken WHERE became IS NOT NULL GROUP BY 1, 2, 3, 4, 5
    ), timed AS (
        INSERT INTO rolled_minutes AS m TABLE minutes
        ON CONFLICT (queue_id, minute, was, became, error_kind)
        DO UPDATE SET n = m.n + excluded.n, seconds = m.seconds + excluded.seconds
    ), worked AS (
        INSERT INTO rolled_work AS w
        SELECT queue_id, sum(n), sum(seconds) FROM minutes WHERE was = 'in_progress' GROUP BY 1
        ON CONFLICT (queue_id) DO UPDATE SET n = w.n + excluded.n, seconds = w.seconds + excluded.seconds
    )
    SELECT * FROM taken ORDER BY at
"""


async def consume_feed(readers: Sequence[FeedReader], engine: Engine) -> bool:
    if not await engine.db.fetchval("SELECT EXISTS (SELECT FROM feed)"):
        return False
    async with engine.db.transaction() as conn:
        if not await take_turn(conn, "feed"):
            return False
        changes = [Change(*row) for row in await conn.fetch(_TAKE, STEP_ROWS)]
        made_ready = [await reader(engine, conn, changes) for reader in readers]
    if any(made_ready):
        engine.wakeups.changed()
    return len(changes) == STEP_ROWS
