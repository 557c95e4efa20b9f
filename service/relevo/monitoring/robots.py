"""Which robots are alive, and what each holds."""

from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from relevo.access.callers import Caller
from relevo.base.fields import name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.monitoring.scope import watched_queue_ids
from relevo.queues.catalog import visible_queue_ids

SHOWN_ITEMS = 20

_FIELDS = {
    "name": Field("name_key", "text", fold=name_key),
    "last_seen_at": Field("last_seen_at", "instant"),
    "working": Field("working", "boolean"),
    "holding": Field("holding", "number"),
}
# A heartbeat sets `until`, so the lease tells when the last one came.
_ROBOTS = f"""
    WITH signs AS (
        SELECT account_id, queue_id, seen_at, 0 AS held FROM robot_sightings
        UNION ALL
        SELECT account_id, queue_id, least(now(), max(until - make_interval(secs => seconds))), count(*)
        FROM leases GROUP BY 1, 2
    ), seen AS (
        SELECT account_id, max(seen_at) AS last_seen_at, sum(held)::int AS holding, array_agg(DISTINCT q.name) AS queues
        FROM signs JOIN queues q ON q.id = queue_id WHERE queue_id = ANY($1) GROUP BY 1
    ), held AS (
        SELECT account_id, json_agg(json_build_object(
            'id', item_id, 'queue', (SELECT name FROM queues WHERE id = l.queue_id),
            'reference', (SELECT reference FROM items WHERE id = item_id AND l.queue_id = ANY($2)),
            'started_at', started_at, 'lease_until', until, 'stop_requested', stop_code IS NOT NULL
        ) ORDER BY place) AS items
        FROM (
            SELECT *, row_number() OVER (PARTITION BY account_id ORDER BY started_at, item_id) AS place
            FROM leases WHERE queue_id = ANY($1)
        ) AS l WHERE place <= {SHOWN_ITEMS} GROUP BY 1
    )
    SELECT a.id, a.name, a.name_key, last_seen_at, coalesce(holding, 0) AS holding, coalesce(queues, '{{}}') AS queues,
        coalesce(items, '[]') AS items,
        a.id IN (SELECT account_id FROM working_robots WHERE queue_id = ANY($1)) AS working
    FROM accounts a LEFT JOIN seen ON seen.account_id = a.id LEFT JOIN held ON held.account_id = a.id
    WHERE holding > 0 OR a.removed_at IS NULL AND (
        last_seen_at IS NOT NULL
        OR a.kind = 'robot' AND EXISTS (SELECT FROM grants WHERE account_id = a.id AND folder_id = ANY($3))
    )
"""


class HeldItem(Struct):
    id: int
    queue: str
    reference: str | None  # Shown only to those who may view items.
    started_at: datetime
    lease_until: datetime
    stop_requested: bool


class RobotStatus(Struct):
    name: str
    working: bool
    last_seen_at: datetime | None
    queues: list[str]
    holding: int
    items: list[HeldItem]  # Those held longest.


async def list_robots(store: Store, caller: Caller, page: PageRequest) -> Page[RobotStatus]:
    """By name, and only as far as they touch the queues and folders that the caller may watch."""
    return await fetch_page(
        store.db,
        page,
        _FIELDS,
        _ROBOTS,
        await watched_queue_ids(store, caller),
        await visible_queue_ids(store, caller, "items.view"),
        caller.folders_with("monitoring.view"),
        order={"name_key": str, "id": int},
        to_entry=lambda row: RobotStatus(
            row["name"], row["working"], row["last_seen_at"], row["queues"], row["holding"], _held(row["items"])
        ),
    )


def _held(items: str) -> list[HeldItem]:
    held = msgspec.json.decode(items, type=list[HeldItem])
    for item in held:  # PostgreSQL writes JSON times in the session's zone.
        item.started_at, item.lease_until = item.started_at.astimezone(UTC), item.lease_until.astimezone(UTC)
    return held
