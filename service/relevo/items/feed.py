"""Hands what changed to those who act on it, exactly once: they run in the transaction that empties the feed.

A reader that raises holds up nobody else: its writes are undone, and its changes are set aside until it can read them.
"""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime

import msgspec
from msgspec import Struct

from relevo.base.database import Connection
from relevo.base.duties import take_turn, wait_for_turn
from relevo.base.logs import log_failure
from relevo.items.engine import Engine
from relevo.items.model import ErrorKind, Status

STEP_ROWS = 15_000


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
FeedReader = Callable[[Engine, Connection, Sequence[Change]], Awaitable[None]]

# Work that is spread over many queues leaves two rows for each item, so they are summed before anything else.
_TAKE = """
    WITH taken AS (
        DELETE FROM feed WHERE ctid = ANY(ARRAY(SELECT ctid FROM feed LIMIT $1)) RETURNING *
    ), summed AS (
        SELECT date_bin('1 minute', at, 'epoch') AS minute, queue_id, batch_id, schedule_id, was, became, error_kind,
            item_ids IS NULL AND seconds IS NULL AS is_bare, max(at) AS at, sum(n)::int AS n,
            sum(CASE WHEN cardinality(seconds) > 1 THEN (SELECT sum(s) FROM unnest(seconds) AS s) ELSE seconds[1] END)
                AS seconds
        FROM taken GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
    ), counted AS (
        INSERT INTO rolled_counts AS c
        SELECT summed.queue_id, scope.batch_id, move.status, sum(move.n)
        FROM summed, LATERAL (VALUES (0), (summed.batch_id)) AS scope (batch_id),
            LATERAL (VALUES (was, -summed.n), (became, summed.n)) AS move (status, n)
        WHERE scope.batch_id IS NOT NULL AND move.status IS NOT NULL GROUP BY 1, 2, 3
        ON CONFLICT (queue_id, batch_id, status) DO UPDATE SET n = c.n + excluded.n
    ), timed AS (
        INSERT INTO rolled_minutes AS m
        SELECT queue_id, minute, was, became, error_kind, sum(n), coalesce(sum(seconds), 0)
        FROM summed WHERE became IS NOT NULL GROUP BY 1, 2, 3, 4, 5
        ON CONFLICT (queue_id, minute, was, became, error_kind)
        DO UPDATE SET n = m.n + excluded.n, seconds = m.seconds + excluded.seconds
    ), worked AS (
        INSERT INTO rolled_work AS w
        SELECT queue_id, sum(n), coalesce(sum(seconds), 0) FROM summed
        WHERE was = 'in_progress' AND became IS NOT NULL GROUP BY 1
        ON CONFLICT (queue_id) DO UPDATE SET n = w.n + excluded.n, seconds = w.seconds + excluded.seconds
    )
    SELECT * FROM taken WHERE item_ids IS NOT NULL OR seconds IS NOT NULL
    UNION ALL
    SELECT at, queue_id, batch_id, schedule_id, was, became, n, NULL, error_kind, NULL, NULL FROM summed WHERE is_bare
    ORDER BY at, item_ids
"""
_SET_ASIDE = "INSERT INTO unread_changes SELECT $1, 0, * FROM json_populate_recordset(NULL::feed, $2)"
# Each failure quarters the step, until a change that cannot be read stands alone and the others have passed.
_TAKE_UNREAD = """
    SELECT ctid, * FROM unread_changes WHERE (reader, failures) = ($1, $2::int)
    ORDER BY at LIMIT greatest(1, $3::int >> least(2 * $2, 30))
"""


async def consume_feed(readers: Sequence[FeedReader], engine: Engine) -> bool:
    if not await engine.db.fetchval("SELECT EXISTS (SELECT FROM feed)"):
        return False
    async with engine.db.transaction() as conn:
        if not await take_turn(conn, "feed"):
            return False
        changes = [Change(*row) for row in await conn.fetch(_TAKE, STEP_ROWS)]
        for reader in readers:
            try:
                async with conn.transaction():
                    await reader(engine, conn, changes)
            except Exception as error:
                await _set_aside(conn, reader, changes, error)
    return bool(await engine.db.fetchval("SELECT true FROM feed OFFSET $1 LIMIT 1", STEP_ROWS // 2))


async def _set_aside(conn: Connection, reader: FeedReader, changes: list[Change], error: Exception) -> None:
    if not await conn.fetchval("SELECT EXISTS (SELECT FROM unread_changes WHERE reader = $1)", reader.__name__):
        log_failure("feed reader failed", error, reader=reader.__name__)
    await conn.execute(_SET_ASIDE, reader.__name__, msgspec.json.encode(changes).decode())


async def reread_feed(readers: Sequence[FeedReader], engine: Engine) -> bool:
    """Offers readers what they failed on. It fails while they do, which the log and /health/ready then show."""
    if not await engine.db.fetchval("SELECT EXISTS (SELECT FROM unread_changes)"):
        return False
    by_name = {reader.__name__: reader for reader in readers}
    failure = None
    async with engine.db.transaction() as conn:
        await wait_for_turn(conn, "feed")  # Giving way would count as a success, and hide the failure.
        least_tried = await conn.fetchrow(
            "SELECT reader, failures FROM unread_changes WHERE reader = ANY($1) ORDER BY failures LIMIT 1", [*by_name]
        )
        if least_tried is None:
            return False
        rows = await conn.fetch(_TAKE_UNREAD, *least_tried, STEP_ROWS)
        places = [row["ctid"] for row in rows]
        try:
            async with conn.transaction():
                await by_name[least_tried["reader"]](engine, conn, [Change(*row[3:]) for row in rows])
                await conn.execute("DELETE FROM unread_changes WHERE ctid = ANY($1)", places)
        except Exception as error:
            failure = error
            await conn.execute("UPDATE unread_changes SET failures = failures + 1 WHERE ctid = ANY($1)", places)
    if failure:
        raise failure
    return True
