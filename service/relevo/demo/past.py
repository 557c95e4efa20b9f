"""Makes up the demo's last month. No API can backdate work, so this writes to the demo's own database."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise, takewhile
from math import cos, tau
from random import Random

import msgspec

from relevo.base.documents import encode
from relevo.base.settings import Settings
from relevo.demo.robots import PROCESSES
from relevo.items.engine import open_engine
from relevo.items.feed import Change
from relevo.items.model import ErrorKind, Status
from relevo.items.reading import ErrorText
from relevo.monitoring.tallies import record_tallies
from relevo.schedules.catalog import OpenSchedule, read_schedules

DAYS = 30
TRAFFIC = {"invoices": (36, 0.2), "refunds": (22, 3.0)}  # Items in the busiest minute, and the seconds that each takes.
FAILURE = ErrorText("The ERP answered 503 Service Unavailable")
LAST_RUN_FAILED = "stock-count"

# Older failures have been reviewed. The feed's rows make the service count the runs as it would live ones.
_RUNS = """
    WITH run AS MATERIALIZED (
        SELECT nextval('item_ids') AS id, gen_random_uuid() AS key, given.*, at + seconds * interval '1 s' AS ended,
            CASE WHEN failed THEN 'failed' ELSE 'successful' END AS status,
            CASE WHEN failed THEN 'application'::error_kind END AS kind, CASE WHEN failed THEN '503' END AS code,
            s.name, q.id AS queue_id, q.name AS queue, author_id, s.data
        FROM unnest($1::timestamptz[], $2::int[], $3::float8[], $4::boolean[])
                AS given (at, schedule_id, seconds, failed)
            JOIN schedules s ON s.id = schedule_id JOIN queues q ON q.id = target_queue_id
        ORDER BY at
    ), stored AS (
        INSERT INTO items (id, created_at, key, queue_id, priority, schedule_id, schedule, scheduled_for, data)
        SELECT id, at, key, queue_id, 2, schedule_id, name, at, data FROM run
    ), ended AS (
        INSERT INTO results (item_id, queue_id, account_id, started_at, finished_at, status, outcome,
            error_kind, error_code, error, review_status)
        SELECT id, queue_id, (SELECT id FROM accounts WHERE name = 'job-robot-1'), at, ended, status::item_status,
            coalesce(kind::text, status)::outcome, kind, code, CASE WHEN failed THEN $5::bytea END,
            CASE WHEN failed AND at < now() - interval '1 day' THEN 'verified' ELSE 'none' END::review_status
        FROM run
    ), stepped AS (
        INSERT INTO item_steps
        SELECT queue_id, id, began, stopped, '', convert_to(json_build_object(
            'name', step.name, 'service', service, 'started_at', began, 'finished_at', stopped)::text, 'UTF8')
        FROM run JOIN unnest($6::text[], $7::text[], $8::text[], $9::float8[], $10::float8[])
                AS step (queue, name, service, low, high) USING (queue),
            LATERAL (SELECT at + (ended - at) * low, at + (ended - at) * high) AS times (began, stopped)
    ), told AS (
        INSERT INTO feed (at, queue_id, became, n, error_kind, seconds)
        SELECT max(ended), queue_id, status::item_status, count(*), kind, array_agg(seconds)
        FROM run GROUP BY date_trunc('hour', ended), queue_id, status, kind
    )
    INSERT INTO schedule_slots (schedule_id, scheduled_for, number, trigger, account_id, state, reason, chain, item_id,
        attempts, created_at, started_at, finished_at, duration_seconds)
    SELECT schedule_id, at, 0, 'timing', author_id, status::slot_state, code, key, id, 1, at, at, ended, seconds
    FROM run ORDER BY at
"""


async def make_up_past(settings: Settings) -> None:
    url, now, rng = (settings.postgres_path / "url").read_text(), datetime.now(UTC), Random(1)
    async with open_engine(msgspec.structs.replace(settings, database_url=url)) as engine:
        schedules = await read_schedules(engine.db, "true ORDER BY s.id")
        runs = sorted(run for schedule in schedules for run in _runs(schedule, now, rng))
        await engine.db.execute(_RUNS, *zip(*runs, strict=True), encode(FAILURE), *zip(*_steps(), strict=True))
        async with engine.db.transaction() as conn:
            for queue_id, name in await conn.fetch("SELECT id, name FROM queues WHERE name = ANY($1)", list(TRAFFIC)):
                await record_tallies(engine, conn, list(_traffic(queue_id, *TRAFFIC[name], now, rng)))


def _runs(schedule: OpenSchedule, now: datetime, rng: Random) -> Iterator[tuple[datetime, int, float, bool]]:
    usual = schedule.settings.estimate_seconds or 60
    over_by_now = now - timedelta(seconds=usual * 1.1 + 60)
    starts = list(takewhile(lambda at: at < over_by_now, schedule.timed_after(now - timedelta(DAYS))))
    failure_rate = 0.03 * any(service == "erp" for _, service, _ in PROCESSES[schedule.queue])
    for at in starts:
        failed = schedule.name == LAST_RUN_FAILED if at == starts[-1] else rng.random() < failure_rate
        yield at, schedule.id, usual * rng.uniform(0.9, 1.1), failed


def _steps() -> Iterator[tuple[str, str, str | None, float, float]]:
    """With the shares of its run at which each begins and ends."""
    for queue, steps in PROCESSES.items():
        edges = [0, *accumulate(seconds for _, _, seconds in steps)]
        for (name, service, _), (low, high) in zip(steps, pairwise(edges), strict=True):
            yield queue, name, service, low / edges[-1], high / edges[-1]


def _traffic(queue_id: int, peak: int, seconds: float, now: datetime, rng: Random) -> Iterator[Change]:
    """Figures for the charts, as are left when retention has removed the items. It is busiest at this time of day."""
    endings: list[tuple[Status, ErrorKind | None, float]] = [
        ("successful", None, 0.9),
        ("failed", "business", 0.06),
        ("retried", "application", 0.04),
    ]
    spans = [(ago, 1) for ago in range(1, 120)] + [(ago, 60) for ago in range(150, DAYS * 1_440, 60)]
    for ago, minutes in spans:
        at = now - timedelta(minutes=ago)
        usual = peak * minutes * (0.55 + 0.45 * cos(tau * ago / 1_440)) * (0.6 if at.weekday() > 4 else 1)
        for status, kind, share in endings:
            if n := int(usual * share * rng.uniform(0.6, 1.4) + rng.random()):
                yield Change(at, queue_id, None, None, None, "new", n, None, None, None, None)
                took = [seconds * rng.uniform(0.6, 1.4) for _ in range(min(n, 20))]
                yield Change(at, queue_id, None, None, "in_progress", status, n, None, kind, None, took)
