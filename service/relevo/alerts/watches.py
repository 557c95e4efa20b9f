"""A rule together with the queue or schedule that it watches, as the background work and the doors both read it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

import asyncpg
import msgspec

from relevo.alerts.definition import KINDS, RuleSettings, When
from relevo.base.database import Connection, database_problem
from relevo.base.errors import Unavailable
from relevo.base.logs import log_failure
from relevo.base.store import Store

# Rules of deleted queues are left out. Append conditions over `r` (the rule).
SELECT_WATCHES = """
    SELECT r.*, q.id AS items_queue_id, q.name AS queue, s.name AS schedule, s.folder_id,
        ARRAY(
            SELECT d.name FROM alert_routes JOIN destinations d ON d.id = destination_id
            WHERE rule_id = r.id ORDER BY position
        ) AS destinations,
        (SELECT at FROM alert_marks WHERE (rule_id, kind, mark) = (r.id, r.kind, 0) AND r.enabled) AS firing_since
    FROM alert_rules r LEFT JOIN schedules s ON s.id = r.schedule_id
        JOIN queues q ON q.id = coalesce(r.queue_id, s.target_queue_id)
    WHERE q.deleted_at IS NULL
"""


@dataclass(frozen=True, slots=True)
class Watch:
    id: int
    key: UUID
    name: str
    rule: RuleSettings
    since: datetime
    queue_id: int  # For a schedule, the queue of its runs.
    queue: str
    schedule_id: int | None
    schedule: str | None
    folder_id: int | None  # A schedule's.

    @property
    def threshold(self) -> int:
        return self.rule.threshold or KINDS[self.rule.when].threshold or 0

    @property
    def seconds(self) -> int:
        return self.rule.seconds or KINDS[self.rule.when].seconds or 0

    @property
    def noun(self) -> str:
        return "run" if self.schedule_id else "item"

    def headline(self, kind: When) -> str:
        return KINDS[kind].headline.format(item=self.noun, threshold=self.threshold)


def to_watch(row: asyncpg.Record) -> Watch:
    return Watch(
        id=row["id"],
        key=row["key"],
        name=row["name"],
        rule=msgspec.json.decode(row["settings"], type=RuleSettings),
        since=row["since"],
        queue_id=row["items_queue_id"],
        queue=row["queue"],
        schedule_id=row["schedule_id"],
        schedule=row["schedule"],
        folder_id=row["folder_id"],
    )


async def hold_watches(conn: Connection, condition: str, *arguments: object, lock: str = "KEY SHARE") -> list[Watch]:
    """Enabled rules, which cannot be deleted until the transaction ends."""
    query = f"{SELECT_WATCHES} AND r.enabled AND {condition} ORDER BY r.id FOR {lock} OF r"
    return [to_watch(row) for row in await conn.fetch(query, *arguments)]


@asynccontextmanager
async def rule_turn(store: Store, rule_id: int) -> AsyncIterator[tuple[Connection, Watch | None]]:
    """A transaction in which one server works on a rule. A fault in it is logged, and holds up no other rule."""
    async with store.db.connection() as conn:
        try:
            async with conn.transaction():
                watches = await hold_watches(conn, "r.id = $1", rule_id, lock="NO KEY UPDATE")
                yield conn, watches[0] if watches else None
        except Exception as error:
            if isinstance(database_problem(error), Unavailable):
                raise
            log_failure("an alert rule failed", error, rule_id=rule_id)
