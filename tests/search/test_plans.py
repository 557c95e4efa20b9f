"""A connection keeps the plans that it made while the tables were empty."""

import re

from relevo.items.finding.search import Search, prepare_query
from relevo.items.plans import PLAN_BY_KEY


async def test_a_plan_made_for_empty_tables_finds_each_result_by_its_key(service):
    async with service.db.transaction() as conn:
        await conn.execute("SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_seqscan = off")
        await conn.execute("PREPARE states (bigint[]) AS SELECT * FROM item_states WHERE id = ANY($1)")
        plan = "\n".join(row[0] for row in await conn.fetch("EXPLAIN EXECUTE states('{1}')"))
    assert "results_pkey" in plan, plan


async def test_such_a_plan_for_chosen_ids_does_too(service, admin):
    search = Search([(await admin.queue())["id"]], ["status eq 'failed'"])
    async with service.db.transaction() as conn:
        await conn.execute(PLAN_BY_KEY)
        query = await prepare_query(conn, search, among=[1])
        await conn.execute(f"PREPARE chosen AS {query.select('i.id')}")
        nulls = ", ".join(["NULL"] * len(query.parameters))
        plan = "\n".join(row[0] for row in await conn.fetch(f"EXPLAIN EXECUTE chosen({nulls})"))
    assert re.search(r"results_pkey.*\n.*Index Cond: .*item_id = i.id", plan), plan
