"""Prometheus metrics. They are read from the database, so every server process gives the same answer."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, get_args

from relevo.access.callers import Caller
from relevo.base.store import Store
from relevo.items.model import ErrorKind, Status
from relevo.monitoring.overview import read_statuses
from relevo.monitoring.scope import schedule_folder_ids, snapshot, watched_queue_ids
from relevo.monitoring.tallies import EVENTS, read_totals

if TYPE_CHECKING:
    from prometheus_client import Metric

CONTENT_TYPE = "text/plain; version=0.0.4"

_METRICS = {
    "items": ("gauge", "Items that the queue holds, by status."),
    "item_changes": ("counter", "Items that have taken each status, or been postponed."),
    "item_errors": ("counter", "Failed attempts, by kind."),
    "handling_seconds": ("summary", "Time from claim to result."),
    "oldest_waiting_seconds": ("gauge", "How long the oldest item that is not deferred has waited."),
    "robots_working": ("gauge", "Accounts that hold or ask for the queue's items."),
    "queue_paused": ("gauge", "1 while a person has paused the queue."),
    "breaker_tripped": ("gauge", "1 while the queue has paused itself."),
    "sla_items": ("gauge", "Unfinished items, by what the forecast expects of them."),
    "robots_needed": ("gauge", "Robots that would meet every deadline which can still be met."),
    "schedule_runs": ("gauge", "The schedule's runs that are waiting or running."),
    "schedule_incident_open": ("gauge", "1 while the schedule has an open incident."),
    "feed_lag_seconds": ("gauge", "Age of the oldest change that alerts and schedules have yet to act on."),
    "oldest_transaction_seconds": ("gauge", "Age of the oldest open transaction. An old one slows claims."),
    "database_bytes": ("gauge", "Size of the database on disk."),
}
_SERVICE = """
    SELECT (SELECT greatest(0, date_part('epoch', now() - min(at)))
            FROM (SELECT at FROM feed UNION ALL SELECT at FROM unread_changes) AS unread) AS feed_lag_seconds,
        (
            SELECT greatest(0, date_part('epoch', now() - min(xact_start))) FROM pg_stat_activity
            WHERE datname = current_database() AND backend_type = 'client backend'
        ) AS oldest_transaction_seconds,
        pg_database_size(current_database()) AS database_bytes
"""
_SCHEDULES = """
    SELECT s.name, count(slot.id) FILTER (WHERE slot.state = 'waiting') AS waiting,
        count(slot.id) FILTER (WHERE slot.state = 'running') AS running,
        EXISTS (SELECT FROM incidents WHERE schedule_id = s.id AND resolved_at IS NULL) AS incident
    FROM schedules s LEFT JOIN schedule_slots slot ON slot.schedule_id = s.id AND slot.state IN ('waiting', 'running')
    WHERE s.folder_id = ANY($1) GROUP BY s.id
"""


class _Metrics:
    def __init__(self) -> None:
        from prometheus_client import Metric

        self._families = {name: Metric(f"relevo_{name}", about, kind) for name, (kind, about) in _METRICS.items()}

    def add(self, name: str, value: float, suffix: str = "", **labels: str) -> None:
        self._families[name].add_sample(f"relevo_{name}{suffix}", labels, value)

    def collect(self) -> Iterable["Metric"]:
        return self._families.values()


async def metrics_text(store: Store, caller: Caller) -> bytes:
    """Of the queues and schedules that the caller may watch, and of the service as a whole."""
    from prometheus_client import generate_latest

    caller.require("monitoring.view", caller.permissions, "any folder")
    queue_ids = await watched_queue_ids(store, caller)
    async with snapshot(store) as conn:
        queues = await read_statuses(conn, caller, queue_ids)
        totals = await read_totals(conn, queue_ids)
        schedules = await conn.fetch(_SCHEDULES, schedule_folder_ids(caller))
        (service,) = await conn.fetch(_SERVICE)
    metrics = _Metrics()
    for queue in queues:
        add, total = partial(metrics.add, queue=queue.name), totals[queue.id]
        for status in get_args(Status):
            add("items", getattr(queue.counts, status), status=status)
        for event in EVENTS:
            add("item_changes", total.counts[event], "_total", to=event)
        for kind in get_args(ErrorKind):
            add("item_errors", total.counts[f"{kind}_errors"], "_total", kind=kind)
        add("handling_seconds", total.counts["handled"], "_count")
        add("handling_seconds", total.seconds, "_sum")
        add("oldest_waiting_seconds", queue.oldest_waiting.seconds if queue.oldest_waiting else 0)
        add("robots_working", queue.robots)
        add("queue_paused", queue.paused)
        add("breaker_tripped", queue.breaker is not None)
        if queue.sla:
            for outlook in ("in_sla", "at_risk", "out_of_sla"):
                add("sla_items", getattr(queue.sla, outlook), outlook=outlook)
            if queue.sla.robots_needed is not None:
                add("robots_needed", queue.sla.robots_needed)
    for schedule in schedules:
        for state in ("waiting", "running"):
            metrics.add("schedule_runs", schedule[state], schedule=schedule["name"], state=state)
        metrics.add("schedule_incident_open", schedule["incident"], schedule=schedule["name"])
    for name, value in service.items():
        metrics.add(name, value)
    return generate_latest(metrics)
