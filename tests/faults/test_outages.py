"""The database refuses, hangs, or is held up by another server."""

import asyncio
import time

import asyncpg
import pytest

from relevo.base import link, migrate, watchdog
from relevo.base.database import open_database
from relevo.base.errors import StartupError
from relevo.base.watchdog import watch_database
from relevo.items.idempotency import prune_request_keys
from tests.faults.support import insist, waiting_claim
from tests.support.service import eventually


async def readiness(service):
    return (await service.admin.get(f"{service.url}/health/ready")).status_code


async def test_an_outage_is_met_with_few_attempts_and_log_lines_and_a_waiting_robot_carries_on(serve, network, capfd):
    async with serve(network.settings) as service:
        admin = service.admin
        await admin.queue()
        claim = await waiting_claim(service)
        network.refusing = True
        network.cut()
        await asyncio.sleep(0.2)
        started, network.attempts = time.monotonic(), 0
        for _ in range(50):
            refusal = await admin.refused(503, "POST", "/queues/q/items", {"data": {}})
            assert (refusal["code"], await readiness(service)) == ("database_unavailable", 503)
            await asyncio.sleep(0.03)
        assert (await admin.get(f"{service.url}/health/live")).is_success
        assert 0 < network.attempts < 12 + (time.monotonic() - started) / link.LONGEST_BACKOFF_SECONDS
        assert 0 < len(capfd.readouterr().err.splitlines()) < 15

        network.refusing = False
        added = await insist(admin, "/queues/q/items", {"data": {}})
        assert [item["id"] for item in (await claim)["items"]] == [added["id"]]
        assert await readiness(service) == 200


async def test_calls_to_a_hung_database_get_503_and_a_repeat_adds_once(serve, network, impatient):
    async with serve(network.settings) as service:
        admin = service.admin
        await insist(admin, "/queues", {"name": "q"})
        await insist(admin, "/queues/q/items", {"data": {"n": 1}})
        network.freeze()
        add = {"json": {"data": {"n": 2}}, "headers": {"Idempotency-Key": "k"}}
        replies = await asyncio.gather(admin.post("/queues/q/items", **add), admin.get("/queues"))
        assert [reply.json()["code"] for reply in replies] == ["database_unavailable"] * 2
        network.thaw()  # The first add now reaches the database after all.

        async def repeated():
            return (await admin.post("/queues/q/items", **add)).is_success

        await eventually(repeated)
    async with open_database(network.settings.database_url) as db:
        assert await db.fetchval("SELECT count(*) FROM items") == 2


async def test_a_key_stops_a_double_for_24_hours(service, admin):
    await admin.queue()
    ids = []
    for older_by in "0", "23:50", "00:20":
        await service.db.execute("UPDATE request_keys SET created_at = created_at - $1::text::interval", older_by)
        await prune_request_keys(service.engine)
        ids.append((await admin.ok("POST", "/queues/q/items", {"data": {}}, headers={"Idempotency-Key": "k"}))["id"])
    assert ids[0] == ids[1] != ids[2]


async def test_a_silent_servers_transaction_is_ended_and_a_live_ones_is_not(settings, impatient, monkeypatch):
    monkeypatch.setattr(watchdog, "SILENT_TICKS", 25)  # On a busy machine, a live server can miss a second.
    live, silent, other = (link.Link(settings.database_url) for _ in range(3))
    watching = [asyncio.create_task(watch_database(server)) for server in (live, other)]
    backup = link.Link(settings.database_url, "relevo backup")
    uploading, backing_up, stuck = [await server.connect() for server in (live, backup, silent)]
    try:
        for conn in uploading, backing_up:
            await conn.execute("BEGIN; SELECT FROM items")
        await stuck.execute("BEGIN; SELECT lock_schedules()")
        async with open_database(settings.database_url, 1, "test") as db, asyncio.timeout(30):
            await db.execute("SELECT lock_schedules()")
        for conn in uploading, backing_up:
            assert await conn.execute("COMMIT") == "COMMIT"
    finally:
        for task in watching:
            task.cancel()
        await asyncio.wait(watching)
        for server in live, backup, silent:
            server.drop_connections()


async def test_commits_are_durable_whatever_the_servers_configuration_says(postgres, settings):
    name = settings.database_url.rpartition("/")[2].partition("?")[0]
    await postgres.execute(f"ALTER DATABASE {name} SET synchronous_commit = off")
    await postgres.execute(f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")
    async with open_database(settings.database_url) as db:
        assert await db.fetchval("SHOW synchronous_commit") == "on"
        assert await db.fetchval("SHOW transaction_isolation") == "read committed"


async def test_an_upgrade_that_waits_for_a_table_lets_robots_by(service, admin, settings, monkeypatch):
    scripts = migrate.released_migrations() | {"9999_next.sql": "ALTER TABLE items ADD COLUMN next int"}
    monkeypatch.setattr(migrate, "released_migrations", lambda: scripts)
    await admin.queue()
    report = await asyncpg.connect(settings.database_url)
    await report.execute("BEGIN; SELECT FROM items")
    async with open_database(settings.database_url, 1) as db:
        upgrade = asyncio.create_task(migrate.migrate(db))
        await eventually(lambda: report.fetchval("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        await admin.report(await admin.add() and await admin.claim())
        assert not upgrade.done()
        await report.execute("COMMIT")
        await upgrade

        scripts["9999_then.sql"] = "ALTER TABLE items DROP COLUMN next"
        monkeypatch.setattr(migrate, "PATIENCE_SECONDS", 0)
        await report.execute("BEGIN; SELECT next FROM items")
        with pytest.raises(StartupError, match="could not lock a table"):
            await migrate.migrate(db)
    await report.close()
