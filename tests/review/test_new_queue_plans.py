"""Work on a queue that PostgreSQL's statistics have not met reads only the rows that it concerns."""

from functools import partial

from relevo.items.finding.search import Search, find_ids, prepare_query
from relevo.retention import removal
from relevo.review import bulk

ITEMS, STEP = 3_000, 50
_FINISHED = """
    WITH added AS (
        INSERT INTO items (id, key, queue_id, priority, data)
        SELECT nextval('item_ids'), gen_random_uuid(), $1, 2, '{}' FROM generate_series(1, $2) RETURNING id
    )
    INSERT INTO results (item_id, queue_id, status, finished_at)
    SELECT id, $1, 'successful', now() - interval '9 days' FROM added RETURNING item_id
"""
_ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) + pg_stat_get_xact_tuples_returned('results'::regclass)
    FROM pg_index WHERE indrelid = 'results'::regclass
"""


async def test_searches_bulk_actions_and_retention_do_not_walk_a_new_queue(service, admin, monkeypatch):
    monkeypatch.setattr(removal, "STEP_CHAINS", STEP)
    old, new = await admin.queue("old"), await admin.queue("new", retention={"days": 7, "action": "delete"})
    await service.db.execute(_FINISHED, old["id"], ITEMS)
    await service.db.execute("ANALYZE items, results")

    async with service.db.transaction() as conn:  # Uncommitted, so that the duty and autovacuum leave the rows alone.
        ids = [item_id for (item_id,) in await conn.fetch(_FINISHED, new["id"], ITEMS)]

        async def search():
            await conn.execute("SET LOCAL plan_cache_mode = force_custom_plan")
            query = await prepare_query(conn, Search([new["id"]], ["status eq 'failed' or priority eq 'normal'"]))
            return await find_ids(conn, query, STEP)

        for work in (
            search,
            partial(bulk._matching, Search([new["id"]], ["status eq 'successful'"]), conn, ids[-STEP:]),
            partial(removal._step, service.engine, conn, new["id"]),
        ):
            before = await conn.fetchval(_ROWS_READ)
            assert await work()
            assert STEP <= await conn.fetchval(_ROWS_READ) - before < 20 * STEP
