"""How long searches take among 2,000,000 items. Run: python -m bench search [--items N]"""

import argparse
import asyncio
import statistics
import time
from datetime import UTC, datetime, timedelta

import asyncpg

from bench.stack import Stack, machine, running_stack
from relevo.items.finding.spans import SPAN

TARGET_MS = 100
DAYS = 30

_ITEMS = """
    INSERT INTO items (id, created_at, key, queue_id, priority, due_at, reference, data)
    SELECT $2 + n, at,
        (lpad(to_hex($2 + n), 12, '0') || left(md5(n::text), 20))::uuid, $1, 2,
        CASE WHEN n % 2 = 0 THEN at + interval '8 hours' END, 'F-' || lpad(n::text, 8, '0'),
        convert_to(format('{"invoice": %s, "cost_centre": "%s", "amount": %s.50}', n, n % 100, n % 9973), 'UTF8')
    FROM generate_series(1, $3::bigint) AS n,
        LATERAL (SELECT now() - $4 * interval '1 day' * (1 - n / $3::float8)) AS created (at)
"""
_RESULTS = """
    INSERT INTO results (item_id, started_at, finished_at, queue_id, status, outcome,
        error_kind, error_code, error, cause)
    SELECT id, created_at + interval '1 minute', created_at + interval '70 seconds', queue_id,
        CASE WHEN failed THEN 'failed' ELSE 'successful' END::item_status,
        CASE WHEN failed THEN 'application' ELSE 'successful' END::outcome, error.*
    FROM items CROSS JOIN LATERAL (SELECT id % 50 = 0) AS fate (failed)
        LEFT JOIN LATERAL (
            SELECT 'application'::error_kind, (500 + id % 3)::text, '{"reason": "ERP is down"}'::bytea, '\\x01'::bytea
            WHERE failed
        ) AS error ON true
    WHERE id BETWEEN $1 AND $2
"""
_TELL_FEED = """
    INSERT INTO feed (at, queue_id, became, n)
    SELECT now() - interval '1 day', queue_id, status, count(*) FROM results WHERE item_id BETWEEN $1 AND $2
    GROUP BY queue_id, status
"""


def seed_items(stack: Stack, queue: str, items: int, waiting_share: float = 0.1, days: int = DAYS) -> None:
    """Makes a queue whose items span `days`. The newest wait; of the rest 2% failed and the others succeeded."""
    asyncio.run(
        seed_queue(stack.database_url, stack.post("/queues", {"name": queue})["id"], items, waiting_share, days)
    )


async def seed_queue(url: str, queue_id: int, items: int, waiting_share: float, days: int) -> None:
    conn = await asyncpg.connect(url)
    async with conn.transaction():
        last = await conn.fetchval("SELECT setval('item_ids', nextval('item_ids') + $1 - 1)", items)
        before, last_finished = last - items, last - int(items * waiting_share)
        await conn.execute(_ITEMS, queue_id, before, items, days)
        await conn.execute(_RESULTS, before + 1, last_finished)
        await conn.execute(_TELL_FEED, before + 1, last_finished)
        await conn.execute(
            "SELECT enqueue(ARRAY(SELECT generate_series($1::bigint, $2)), true)", last_finished + 1, last
        )
    await conn.execute("SELECT note_item_spans($1, $2)", last, SPAN)
    await conn.execute("SELECT close_item_spans($1)", last)
    await conn.execute("VACUUM ANALYZE items, results, waiting, item_spans")
    await conn.close()


def searches(stack: Stack, items: int) -> dict[str, tuple[str, dict[str, str]]]:
    def ago(days: float) -> str:
        return f"{datetime.now(UTC) - timedelta(days):%Y-%m-%dT%H:%M:%SZ}"

    reference = f"F-{items // 3:08}"
    (item,) = stack.admin.get("/items", params={"reference": reference, "filter": "queue eq 'big'"}).json()["items"]
    filters = {
        "no filter": "",
        "reference": f"reference eq '{reference}'",
        "reference prefix": f"startswith(reference, '{reference[:-2]}')",
        "wide prefix, rare status": "startswith(reference, 'F-') and status eq 'in_progress'",
        "key": f"key eq {item['key']}",
        "unique key": f"unique_key eq {item['key']}",
        **{f"status {status}": f"status eq '{status}'" for status in ("new", "in_progress", "successful", "failed")},
        "status, two": "status in ('failed', 'abandoned')",
        "status, all but one": "status ne 'successful'",
        "created on one day": f"created_at ge {ago(16)} and created_at lt {ago(15)}",
        "created before": f"created_at lt {ago(25)}",
        "created since": f"created_at ge {ago(5)}",
        "finished on one day": f"finished_at ge {ago(16)} and finished_at lt {ago(15)}",
        "finished before": f"finished_at lt {ago(25)}",
        "finished since": f"finished_at ge {ago(5)}",
        "started on one day": f"started_at ge {ago(16)} and started_at lt {ago(15)}",
        "due on one day": f"due_at ge {ago(16)} and due_at lt {ago(15)}",
        "due before": f"due_at lt {ago(25)}",
        "due since": f"due_at ge {ago(5)}",
        "failed on one day": f"status eq 'failed' and created_at ge {ago(16)} and created_at lt {ago(15)}",
        "unknown outcome": "outcome_unknown",
    }
    return {
        f"{name}, {order} first{where}": (path, {"filter": text, "order": order})
        for name, text in filters.items()
        for path, where in (("/queues/big/items", ""), ("/items", ", all queues"))
        for order in ("newest", "oldest")
    }


def milliseconds(stack: Stack, path: str, query: dict[str, str], times: int = 5) -> float:
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        stack.admin.get(path, params=query).raise_for_status()
        taken.append((time.perf_counter() - start) * 1000)
    return statistics.median(taken)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=2_000_000)
    items = parser.parse_args().items
    with running_stack() as stack:
        seed_items(stack, "big", items)
        seed_items(stack, "small", items // 100, days=0)
        print(f"{items:,} items; {machine()}; pages of 100 over HTTP; median of 5")
        figures = {name: milliseconds(stack, *request) for name, request in searches(stack, items).items()}
        for name, figure in figures.items():
            print(f"{name:<52}{figure:8.1f} ms{'  OVER' if figure >= TARGET_MS else ''}")
        print(f"Slowest: {max(figures.values()):.1f} ms (target: under {TARGET_MS})\n\nWith no target:")
        for name, (path, text) in {
            "counts by status": ("/queues/big/counts", None),
            "exceptions by cause": ("/queues/big/exceptions", None),
            "inside data, 1 in 100 match": ("/queues/big/items", "data/cost_centre eq '42'"),
            "inside the data of failed items": ("/queues/big/items", "status eq 'failed' and data/invoice eq 1"),
        }.items():
            print(f"{name:<52}{milliseconds(stack, path, {'filter': text} if text else {}, 1):8.1f} ms")


if __name__ == "__main__":
    main()
