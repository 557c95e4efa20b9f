"""The hot statements read a few rows per item, whatever the backlog and whatever the planner believes about it."""

import os

import asyncpg
import pytest
from msgspec import Raw

from relevo.access.authentication import authenticate
from relevo.items.drafts import ItemDraft, prepare
from relevo.items.engine import open_engine
from relevo.items.flushes import Add, Claim, Exchange, Line, flush_adds, flush_exchanges
from relevo.items.idempotency import request_key
from relevo.items.reports import Report
from relevo.items.wakeups import _READY
from relevo.items.working.idle import _QUEUES
from relevo.queues.catalog import open_queue
from relevo.queues.definition import QueueDraft, RetryPolicy
from relevo.queues.manage import create_queue
from relevo.queues.tags import read_tags
from tests.support.service import ADMIN_TOKEN

ROBOTS = 8
BACKLOG = 3_000
ROWS_PER_ROBOT = 40

# 3,000 each of items that are ready, deferred at top priority, and held behind one group.
_FILL = """
    WITH added AS (
        INSERT INTO items (id, key, queue_id, priority, data, defer_until, group_name)
        SELECT nextval('item_ids'), gen_random_uuid(), $1, (kind = 'ready')::int * 2, '{}',
            CASE WHEN kind = 'deferred' THEN now() + interval '1 day' END, CASE WHEN kind = 'held' THEN 'g' END
        FROM unnest('{held,deferred,ready}'::text[]) AS kind, generate_series(1, $2) RETURNING id
    )
    SELECT array_agg(id) FROM added
"""
_ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relnamespace = 'public'::regnamespace
"""


class Rig:
    """The engine with no duties running, so that nothing else reads or cleans up."""

    def __init__(self, conn, queues, version):
        self.conn, self.queues, self.version = conn, queues, version

    def key(self):
        return request_key(1, "/", os.urandom(8), b"")

    async def exchange(self, held=(), outcome="successful", queues=1, limit=1, robots=ROBOTS):
        line = Line(tuple(queue.id for queue in self.queues[:queues]), "priority", None, None)
        reports = [[Report(row["id"], row["queue_id"], row["token"], outcome)] for row in held] or [[]] * robots
        requests = [Exchange(self.version, each, Claim(line, limit, 1, 60, self.key())) for each in reports]
        return [row for reply in await flush_exchanges(self.conn, requests) for row in reply.claimed]

    async def exchange_on_each_queue(self):
        lines = [Line((queue.id,), "priority", None, None) for queue in self.queues] * (ROBOTS // 2)
        claims = [Claim(line, 1, 1, 60, self.key(), wants_facts=True) for line in lines]
        await flush_exchanges(self.conn, [Exchange(self.version, [], claim) for claim in claims])

    async def add(self, **fields):
        items = [prepare(self.queues[0], ItemDraft(data=Raw(b"{}"), **fields)) for _ in range(ROBOTS)]
        await flush_adds(self.conn, [Add(self.version, item, self.key()) for item in items])

    async def fill(self):
        await self.conn.execute("SELECT enqueue($1, true)", await self.conn.fetchval(_FILL, self.queues[0].id, BACKLOG))

    async def rows_read(self, work):
        async with self.conn.transaction():
            before = await self.conn.fetchval(_ROWS_READ)
            value = await work
            return await self.conn.fetchval(_ROWS_READ) - before, value


@pytest.fixture
async def rig(settings):
    async with open_engine(settings) as engine, engine.db.connection() as conn:
        for name in "ab":
            caller = await authenticate(engine, ADMIN_TOKEN)
            await create_queue(engine, caller, QueueDraft(name=name, retry=RetryPolicy(max_retries=50)))
        queues = [await open_queue(engine, caller, name, "work") for name in "ab"]
        await conn.execute("ALTER TABLE waiting SET (autovacuum_enabled = off)")
        yield Rig(conn, queues, await engine.cache.refresh())


@pytest.mark.parametrize("analyzed", ["never", "when empty", "when nearly empty", "when full"])
async def test_a_flush_reads_a_few_rows_per_robot(rig, analyzed):
    if analyzed == "when nearly empty":
        await rig.add()
        await rig.exchange(await rig.exchange(robots=2))
    if "empty" in analyzed:
        await rig.conn.execute("VACUUM ANALYZE")
        await rig.add(group="early")  # Plans are made now, and kept.
        await rig.exchange(await rig.exchange(await rig.exchange(queues=2), "application"))
    await rig.fill()
    await rig.exchange(limit=1_000, robots=2)  # Leases for a bad plan to trip over.
    if analyzed == "when full":
        await rig.conn.execute("ANALYZE")
    held = await rig.exchange(await rig.exchange())

    read = {}
    read["success"], held = await rig.rows_read(rig.exchange(held))
    read["failure"], held = await rig.rows_read(rig.exchange(held, "application"))
    read["two queues"], held = await rig.rows_read(rig.exchange(held, queues=2))
    read["a line for each queue"], _ = await rig.rows_read(rig.exchange_on_each_queue())
    read["release deferred"], _ = await rig.rows_read(rig.conn.execute("SELECT release_deferred(5000)"))
    read["look for work"], _ = await rig.rows_read(rig.conn.fetch(_READY, [rig.queues[0].id], [ROBOTS]))
    read["add"], _ = await rig.rows_read(rig.add())
    read["add to a group"], _ = await rig.rows_read(rig.add(group="g"))
    line = ((rig.queues[0].id,), "priority", None, None, 0, 0)
    read["why idle"], _ = await rig.rows_read(rig.conn.fetch(_QUEUES, line[0], line))
    assert len(held) == ROBOTS
    assert {work: rows for work, rows in read.items() if not 0 < rows <= ROBOTS * ROWS_PER_ROBOT} == {}
    batch = await rig.exchange(limit=200, robots=1)
    reports = [Report(row["id"], row["queue_id"], row["token"], "successful") for row in batch]
    claim = Claim(Line(line[0], "priority", None, None), 200, 1, 60, rig.key())
    rows, (reply,) = await rig.rows_read(flush_exchanges(rig.conn, [Exchange(rig.version, reports, claim)]))
    assert (len(reply.claimed), rows < 200 * 10) == (200, True)


async def test_under_an_old_snapshot_claims_resume_from_a_bookmark_and_still_find_everything(rig, settings):
    backup = await asyncpg.connect(settings.database_url)
    async with backup.transaction(isolation="repeatable_read"):
        await backup.execute("SELECT FROM items")
        for _ in range(10):
            await rig.fill()
        for _ in range(250):
            await rig.exchange(limit=116, robots=1)
        await rig.conn.execute("SELECT set_bookmarks($1)", [rig.queues[0].id])
        await rig.conn.execute("UPDATE line_bookmarks SET set_at = now() + interval '1 hour'")
        rows, held = await rig.rows_read(rig.exchange())
        assert (len(held), rows < ROBOTS * ROWS_PER_ROBOT) == (ROBOTS, True)

        await rig.add(priority="critical")
        await rig.exchange(limit=1_000, robots=2)
        assert await rig.conn.fetchval("SELECT count(*) FROM waiting WHERE state = 'ready'") == 0
    await backup.close()


@pytest.mark.parametrize(("reference", "prefix"), [("r1499", None), (None, "r1499"), (None, "r")])
async def test_a_narrowed_claim_is_not_quadratic_in_a_queue_that_the_planner_has_not_seen(rig, reference, prefix):
    for queue in rig.queues:
        await rig.conn.execute("ANALYZE items, waiting")
        items = [prepare(queue, ItemDraft(data=Raw(b"{}"), reference=f"r{n}")) for n in range(1500)]
        await flush_adds(rig.conn, [Add(rig.version, item, None) for item in items])
    claim = Claim(Line((queue.id,), "priority", reference, prefix), 1, 1, 60, None)
    rows, (reply,) = await rig.rows_read(flush_exchanges(rig.conn, [Exchange(rig.version, [], claim)]))
    assert [row["reference"] for row in reply.claimed] == ["r0" if prefix == "r" else "r1499"]
    assert rows < 5 * len(items)


async def test_listing_the_tags_of_many_queues_does_not_walk_one_queues_properties_for_each(rig):
    await rig.conn.execute("INSERT INTO tags SELECT 'property', md5(n::text) FROM generate_series(1, $1) AS n", BACKLOG)
    await rig.conn.execute(
        "INSERT INTO queue_tags SELECT $1, kind, name, 'x' FROM tags ORDER BY name", rig.queues[0].id
    )
    await rig.conn.execute("ANALYZE queue_tags")
    rows, tags = await rig.rows_read(read_tags(rig.conn, [queue.id for queue in rig.queues] + [*range(10, 60)], None))
    assert (len(tags[rig.queues[0].id].properties), rows < 3 * BACKLOG) == (BACKLOG, True)
