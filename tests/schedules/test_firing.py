import asyncio
import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import asyncpg
import pytest

from relevo.base import duties
from relevo.schedules import firing
from relevo.schedules.ticking import prune_history
from tests.support.schedules import at, claim_all, cron, fire, runs, schedule, stamp, states_become
from tests.support.service import ADMIN_TOKEN, Api, eventually

NO_LIMIT = {"limit": None, "max_waiting": 1000}


async def test_a_slot_becomes_a_run_with_the_schedules_own_settings(service, admin):
    await admin.queue(priority_rules=[{"field": "type", "equals": "rush", "priority": "high"}])
    soon = {"kind": "once", "in_seconds": 1, "timezone": "UTC"}
    saved = await schedule(admin, timing=soon, data={"type": "rush"}, retry={"max_retries": 2}, timeout_seconds=90)
    first = await admin.claim(wait_seconds=20)
    item = await admin.item(first)
    assert item["reference"] == f"s@{saved['timing']['at']}"
    assert item["created_at"] >= item["scheduled_for"][:-1]
    assert (item["schedule"], item["priority"], item["timeout_seconds"]) == ("s", "high", 90)
    assert item["data"] == {"type": "rush"}
    await admin.fail(first)
    await admin.report(await admin.claim(), output={"sent": 3})

    (run,) = await states_become(admin, "successful")
    assert (run["attempts"], run["by"], run["trigger"]) == (2, "admin", "timing")
    assert run["duration_seconds"] > 0
    failed, done = (await admin.ok("GET", f"/runs/{run['id']}"))["items"]
    assert (failed["error"]["reason"], done["output"]) == ("it broke", {"sent": 3})
    shown = await admin.ok("PATCH", "/schedules/s", {"description": "A finished schedule can still be edited"})
    assert (shown["next_run_at"], shown["last_state"]) == (None, "successful")

    await service.db.execute("DELETE FROM items")
    assert await admin.ok("GET", f"/runs/{run['id']}") == run | {"items": []}


async def test_an_outage_follows_catch_up_and_every_slot_is_recorded(service, admin):
    await admin.queue()
    for rule in ("latest", "none", "all"):
        await schedule(admin, rule, timing=cron(start=at(1, 30)), catch_up=rule)
    await schedule(admin, "capped", timing=cron(start=at(1, 30)), catch_up="all", concurrency={"max_waiting": 2})
    await fire(service, at(6, 30))
    await states_become(admin, *["missed"] * 4, "waiting", name="latest")
    await states_become(admin, *["missed"] * 5, name="none")
    await states_become(admin, *["waiting"] * 5, name="all")
    await states_become(admin, "waiting", "waiting", *["missed"] * 3, name="capped")
    first_runs = {item["reference"] for item in await claim_all(admin)}
    assert first_runs == {f"latest@{stamp(at(6))}", f"all@{stamp(at(2))}", f"capped@{stamp(at(2))}"}


async def test_a_long_outage_is_counted_in_a_few_records(service, admin, monkeypatch):
    monkeypatch.setattr(firing, "SLOTS", 1_000)
    await admin.queue()
    await schedule(admin, timing=cron("* * * * * *"))
    await fire(service, at(2))
    *missed, kept = await runs(admin)
    assert (len(missed), sum(run["slots"] for run in missed)) == (4, 3_600)
    assert (kept["state"], kept["scheduled_for"]) == ("waiting", stamp(at(2)))


async def test_a_late_slot_and_a_failed_run_leave_later_slots_as_usual(service, admin):
    await admin.queue()
    await schedule(admin, timing=cron("15 7 * * 1-5"))
    await fire(service, at(7, 15, 20))
    await admin.fail(await admin.claim(), code="503")
    await fire(service, at(7, 15, days=1))
    assert (await admin.claim())["reference"] == f"s@{stamp(at(7, 15, days=1))}"
    monday, _ = await states_become(admin, "failed", "running")
    assert monday["reason"] == "503"


async def test_a_clock_that_is_set_back_fires_no_slot_twice(service, admin):
    await admin.queue()
    await schedule(admin, timing=cron(start=at(9)), catch_up="all")
    await fire(service, at(9))
    await fire(service, at(8, 59))
    await fire(service, at(9))
    await admin.ok("POST", "/schedules/s/pause")
    resumed = await admin.ok("POST", "/schedules/s/resume")  # The real clock is before 09:00.
    assert resumed["next_run_at"] == stamp(at(9))
    await fire(service, at(10))
    assert [run["scheduled_for"] for run in await runs(admin)] == [stamp(at(9)), stamp(at(10))]


async def test_ten_days_of_a_two_minute_schedule_are_7200_slots(service, admin):
    await admin.queue()
    await schedule(admin, timing=cron("*/2 * * * *", start=at(0, 2)))
    for hours in range(6, 241, 6):
        await fire(service, at(hours))
    counts = await service.db.fetchrow("SELECT sum(slots), count(DISTINCT scheduled_for) FROM schedule_slots")
    assert tuple(counts) == (7_200, 7_200)
    assert [item["reference"] for item in await admin.items(status="new")] == [f"s@{stamp(at(240))}"]


async def test_a_stalled_scheduler_fails_the_readiness_check(service, admin, monkeypatch):
    await admin.queue()
    await schedule(admin)
    monkeypatch.setattr(duties, "STALLED_SECONDS", 1.5)

    async def is_named():
        reply = await admin.get(f"{service.url}/health/ready")
        return reply.status_code == 503 and "fire schedules" in reply.text

    async with service.db.transaction() as conn:
        await conn.execute("SELECT lock_schedules()")
        await service.db.execute("UPDATE schedules SET next_at = now()")
        await eventually(is_named)


@pytest.mark.parametrize("encrypted", [False, True])
async def test_a_schedule_that_cannot_fire_says_why_and_holds_up_no_other(service, admin, encrypted):
    await admin.queue(encrypted=encrypted)
    await schedule(admin, "outdated", data={"n": "top secret"})
    await schedule(admin, "zoneless", data={"n": 1})
    await schedule(admin, "fine", data={"n": 1})
    await admin.ok("PATCH", "/queues/q", {"schemas": {"data": {"properties": {"n": {"type": "integer"}}}}})
    await service.db.execute(
        "UPDATE schedules SET settings = replace(settings::text, 'UTC', 'Gone/Zone')::json WHERE name = 'zoneless'"
    )
    await fire(service, at(1))
    assert [item["reference"] for item in await claim_all(admin)] == [f"fine@{stamp(at(1))}"]
    (run,) = await states_become(admin, "skipped", name="outdated")
    assert (run["reason"], "`data.n`" in run["detail"]) == ("cannot_fire", not encrypted)
    await states_become(admin, "skipped", name="zoneless")
    troubled = (await admin.ok("GET", "/schedules", params={"filter": "problem ne null"}))["items"]
    assert [each["name"] for each in troubled] == ["outdated", "zoneless"]
    stored = await service.db.fetchval("SELECT string_agg(encode(data, 'escape') || problem, '') FROM schedules")
    assert ("top secret" in stored) != encrypted

    assert (await admin.ok("PATCH", "/schedules/outdated", {"data": {"n": 2}}))["problem"] is None
    await fire(service, at(2))
    await states_become(admin, "skipped", "waiting", name="outdated")


async def test_history_is_filtered_paged_and_pruned(service, admin):
    await admin.queue()
    await schedule(admin, history_days=30)
    await schedule(admin, "other")
    await fire(service, at(3))
    await admin.ok("POST", "/schedules/s/run")
    await admin.report(await admin.claim())
    await eventually(lambda: runs(admin, filter="duration_seconds gt 0"))
    assert len(await runs(admin, filter=f"state eq 'missed' and scheduled_for gt {stamp(at(1))}")) == 1
    assert len(await runs(admin, filter="trigger eq 'manual' and by eq 'ADMIN'")) == 1
    first = await admin.ok("GET", "/runs", params={"limit": 5})
    rest = await admin.ok("GET", "/runs", params={"cursor": first["next_cursor"]})
    assert len({run["id"] for run in first["items"] + rest["items"]}) == 7

    await service.db.execute("UPDATE schedule_slots SET scheduled_for = scheduled_for - interval '100 years'")
    await prune_history(service.engine)
    assert {run["state"] for run in await runs(admin)} == {"waiting"}
    assert len(await runs(admin, "other")) == 3


async def test_three_servers_give_each_slot_once_while_some_are_killed(settings, start_server):
    servers = [start_server(settings) for _ in range(3)]
    urls = [await asyncio.to_thread(server.ready) for server in servers]
    async with Api(urls[0], ADMIN_TOKEN) as admin:
        await admin.queue()
        every_second = {"kind": "interval", "every_seconds": 1, "timezone": "UTC"}
        first = await schedule(admin, timing=every_second, catch_up="all", concurrency=NO_LIMIT)
    conn = await asyncpg.connect(settings.database_url)
    for victim in list(servers):
        servers.append(start_server(settings))
        await asyncio.sleep(1.01 - time.time() % 1)  # While it fires.
        victim.process.kill()
    await asyncio.to_thread(servers[-1].ready)
    end = datetime.now(UTC)
    await eventually(lambda: conn.fetchval("SELECT next_at > $1 FROM schedules", end))
    query = "SELECT scheduled_for FROM {} WHERE scheduled_for <= $1 ORDER BY 1"
    slots, items = [[row[0] for row in await conn.fetch(query.format(of), end)] for of in ("schedule_slots", "items")]
    await conn.close()
    assert slots == items
    assert stamp(slots[0]) <= first["next_run_at"]
    assert end - slots[-1] < timedelta(seconds=1)
    assert {later - earlier for earlier, later in pairwise(slots)} == {timedelta(seconds=1)}
