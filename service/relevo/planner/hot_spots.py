"""The hours of the week in which queues were busiest with work that no schedule started."""

from relevo.access.callers import Caller
from relevo.base.store import Store
from relevo.planner.effort import Effort
from relevo.planner.history import open_step
from relevo.planner.model import HotSpot
from relevo.planner.period import Period
from relevo.queues.catalog import OpenQueue, queue_by_id, visible_queue_ids
from relevo.schedules.timing.model import WEEKDAYS
from relevo.schedules.timing.zones import datetime_of

HOT_SPOTS_LISTED = 24
ROWS_READ = 300_000  # Shared among the queues, latest first.
STEPS_READ = 200

# The roll-ups do not tell runs from other items, so a queue that a schedule feeds is read item by item.
# The zone comes as its offsets ($5) and their starts ($4): PostgreSQL's own zone data may be older.
_HOT_SPOTS = """
    WITH work AS (
        SELECT q.id AS queue_id, w.*
        FROM (
            SELECT id, EXISTS (SELECT FROM schedules WHERE target_queue_id = q.id) AS fed
            FROM unnest($1::int[]) AS q (id)
        ) AS q, LATERAL (
            (SELECT minute AS at, n, seconds FROM minute_counts
             WHERE NOT q.fed AND queue_id = q.id AND minute >= $2 AND was = 'in_progress' ORDER BY minute DESC LIMIT $3)
            UNION ALL
            SELECT finished_at, (SELECT (schedule_id IS NULL)::int FROM items WHERE id = item_id),
                date_part('epoch', finished_at - started_at)
            FROM (
                SELECT item_id, started_at, finished_at FROM results
                WHERE q.fed AND queue_id = q.id AND finished_at >= $2 AND started_at IS NOT NULL
                ORDER BY finished_at DESC LIMIT $3 / 10
            ) AS latest
        ) AS w
    ), hours AS (
        SELECT queue_id, (instant + ($5::int[])[width_bucket(instant, $4::bigint[])] + 3 * 86400) / 3600 % 168 AS hour,
            sum(n)::bigint AS items, sum(seconds) AS seconds
        FROM work, LATERAL (SELECT floor(date_part('epoch', at))::bigint) AS since_epoch (instant)
        WHERE n > 0 GROUP BY 1, 2 ORDER BY seconds DESC, items DESC, 1, 2 LIMIT $6
    )
    SELECT *, (
        SELECT count(*) >= CASE WHEN EXISTS (SELECT FROM schedules WHERE target_queue_id = hours.queue_id)
            THEN $3 / 10 ELSE $3 END
        FROM work WHERE queue_id = hours.queue_id
    ) AS cut
    FROM hours ORDER BY seconds DESC, items DESC, queue_id, hour
"""
_LATEST_STEPS = """
    SELECT i.key, s.step
    FROM (SELECT item_id, step FROM item_steps WHERE queue_id = $1 ORDER BY item_id DESC LIMIT $2) AS s
        JOIN items i ON i.id = s.item_id
    WHERE i.schedule_id IS NULL
"""


async def find_hot_spots(store: Store, caller: Caller, period: Period, effort: Effort) -> list[HotSpot]:
    queue_ids = set(await visible_queue_ids(store, caller, "monitoring.view"))
    queue_ids &= set(await visible_queue_ids(store, caller, "queues.view"))
    starts, offsets, instant = [], [], period.history_start
    while instant <= period.now:
        starts.append(instant)
        offset, instant = period.zone.steady_until(instant)
        offsets.append(offset)
    rows_each = max(ROWS_READ // (len(queue_ids) or 1), 1_000)
    rows = await store.db.fetch(
        _HOT_SPOTS, list(queue_ids), datetime_of(period.history_start), rows_each, starts, offsets, HOT_SPOTS_LISTED
    )
    if any(row["cut"] for row in rows):
        effort.truncated.append("The hot spots of the busiest queues come from their latest work only.")
    spots = []
    services: dict[int, list[str]] = {}
    for row in rows:
        if queue := await queue_by_id(store, row["queue_id"]):
            if queue.id not in services:
                services[queue.id] = await _services(store, queue) if caller.can("items.view", queue.folders) else []
            weekday, hour = divmod(row["hour"], 24)
            seconds = round(row["seconds"], 3)
            spots.append(HotSpot(queue.name, WEEKDAYS[weekday], hour, row["items"], seconds, services[queue.id]))
    return spots


async def _services(store: Store, queue: OpenQueue) -> list[str]:
    rows = await store.db.fetch(_LATEST_STEPS, queue.id, STEPS_READ)
    return sorted({service for row in rows if (service := open_step(queue, row["step"], row["key"].bytes).service)})
