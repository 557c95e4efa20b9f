import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from relevo.monitoring import error_feed
from relevo.monitoring.outlooks import refresh_outlooks
from relevo.monitoring.tallies import fold_tallies
from tests.support.commands import relevo
from tests.support.service import ADMIN_TOKEN, Api, eventually


async def claim_aged(service, seconds):
    item = await service.admin.claim()
    await service.db.execute(
        "UPDATE leases SET started_at = now() - make_interval(secs => $2) WHERE item_id = $1", item["id"], seconds
    )
    return item


async def with_permissions(service, name, *permissions, folder="Shared"):
    await service.admin.ok("POST", "/roles", {"name": name, "permissions": permissions})
    client = await service.robot(name, folders=[])
    await service.admin.ok("POST", f"/accounts/{name}/grants", {"role": name, "folder": folder})
    return client


async def scrape(url, client):
    reply = await client.get(f"{url}/metrics")
    assert reply.status_code == 200, reply.text
    samples = [sample for family in text_string_to_metric_families(reply.text) for sample in family.samples]
    return {(sample.name, *sorted(sample.labels.values())): sample.value for sample in samples}


async def test_history_is_exact_at_once_and_stays_so_as_it_ages(service, admin):
    await admin.queue(retry={"max_retries": 2})
    await admin.add()
    for _ in range(3):
        await admin.fail(await claim_aged(service, 100))
    await admin.bulk([{"data": {}}] * 19)
    await admin.fail(await claim_aged(service, 1000), "business")
    await admin.report(await claim_aged(service, 9999), "postponed", defer_until="2100-01-01T00:00:00Z")
    for _ in range(17):
        await admin.report(await claim_aged(service, 200))

    async def history(period):
        return await admin.ok("GET", f"/queues/q/history?period={period}")

    expected = {"new": 22, "in_progress": 22, "successful": 17, "failed": 2, "retried": 2, "postponed": 1}
    expected |= {"application_errors": 3, "business_errors": 1, "handled": 21, "abandoned": 0}

    async def check(period, steps):
        seen = await history(period)
        assert len(seen["series"]) == steps
        for name, number in expected.items():
            assert seen["total"][name] == sum(span[name] for span in seen["series"]) == number, name
        assert seen["total"]["mean_seconds"] == pytest.approx(4700 / 21, abs=2)
        assert (seen["p95_seconds"], seen["most_retries"]) == (pytest.approx(200, rel=0.02), 2)

    async def age(interval):
        await service.feed_is_read()
        await service.db.execute("UPDATE tallies SET start = start - $1::interval", interval)
        await fold_tallies(service.engine)
        return await service.db.fetchval("SELECT max(width) FROM tallies")

    await check("hour", 60)
    assert await age(timedelta(hours=3)) == 3600
    assert (await history("hour"))["total"]["new"] == 0
    await check("day", 24)
    assert await age(timedelta(days=3)) == 6 * 3600
    assert (await history("day"))["p95_seconds"] is None
    await check("week", 28)
    await check("month", 30)
    assert "Total" in await relevo(service, "monitor", "history", "q", "--period", "week")
    await age(timedelta(days=30))
    assert (await history("month"))["total"]["new"] == 0
    assert await service.db.fetchval("SELECT count(*) FROM tallies") == 1
    assert (await scrape(service.url, admin))["relevo_item_changes_total", "q", "successful"] == 17
    await admin.refused(422, "GET", "/queues/q/history?period=year")


async def test_errors_are_listed_and_dismissed_by_those_who_may(service, admin, monkeypatch):
    monkeypatch.setattr(error_feed, "KEPT", 4)
    await admin.queue(encrypted=True)
    for number in range(5):
        await admin.add(reference=f"F-{number}")
        await admin.fail(await admin.claim(), code=str(number), reason=f"secret {number}")
    await service.feed_is_read()
    watcher = await with_permissions(service, "watcher", "queues.view", "monitoring.view")

    async def errors(client=admin, **query):
        return (await client.ok("GET", "/queues/q/errors", params=query))["items"]

    listed = await errors()
    assert [(each["reference"], each["reason"]) for each in listed] == [(f"F-{n}", f"secret {n}") for n in (4, 3, 2, 1)]
    (hidden,) = await errors(watcher, filter="code eq '3'")
    assert (hidden["reference"], hidden["reason"], hidden["kind"]) == (None, None, "application")

    await watcher.refused(403, "POST", "/queues/q/errors/dismiss", {"through": listed[0]["id"]})
    await admin.refused(422, "POST", "/queues/q/errors/dismiss", {})
    assert await admin.ok("POST", "/queues/q/errors/dismiss", {"through": listed[2]["id"]}) == {"dismissed": 2}
    assert "Dismissed 1" in await relevo(service, "monitor", "dismiss", "q", listed[0]["id"])
    assert "secret 3" in await relevo(service, "monitor", "errors", "q")
    assert (await relevo(service, "monitor", "dismiss", "q", "--all", "--json"))["dismissed"] > 0
    assert await errors() == []
    assert len(await admin.items(status="failed")) == 5


async def test_seeing_needs_view_on_queues_and_on_monitoring(service, admin):
    await admin.ok("POST", "/folders", {"path": "Other"})
    await admin.queue()
    await admin.fail(await admin.add() and await admin.claim())
    robot = await service.robot()
    blind = await with_permissions(service, "blind", "monitoring.view")
    stranger = await with_permissions(service, "stranger", "queues.view", "monitoring.view", folder="Other")
    for client, status in (robot, 403), (blind, 403), (stranger, 404):
        for part in "status", "history", "errors", "forecast":
            await client.refused(status, "GET", f"/queues/q/{part}")
        assert await client.ok("GET", "/monitoring/queues") == {"queues": []}
        assert await client.ok("GET", "/monitoring/attention") == {"concerns": []}
    assert [each["name"] for each in (await stranger.ok("GET", "/monitoring/robots"))["items"]] == ["stranger"]
    assert not any("q" in key for key in await scrape(service.url, stranger))
    await robot.refused(403, "GET", f"{service.url}/metrics")
    await service.client(None).refused(401, "GET", f"{service.url}/metrics")


async def test_the_overview_robots_and_metrics_agree(service, admin):
    name = 'a "b\\'
    await admin.queue(name, paused=True)
    await admin.queue()
    busy, _ = await service.robot("busy"), await service.robot("new")
    await admin.bulk([{"data": {}, "defer_until": "2100-01-01T00:00:00Z"}] * 250)
    running, oldest = await admin.add(reference="R"), await admin.add(priority="low")
    await admin.add()
    await busy.claim()
    await service.db.execute("UPDATE waiting SET since = now() - interval '1 hour' WHERE item_id = $1", oldest["id"])

    paused, status = (await admin.ok("GET", "/monitoring/queues"))["queues"]
    assert (paused["name"], paused["paused"], paused["oldest_waiting"], paused["sla"]) == (name, True, None, None)
    assert (status["counts"]["new"], status["counts"]["in_progress"], status["robots"]) == (252, 1, 1)
    assert (status["oldest_waiting"]["item_id"], status["folders"]) == (oldest["id"], ["Shared"])
    assert (await admin.ok("GET", "/queues/q/status"))["counts"] == status["counts"]

    seen, unseen = await relevo(service, "monitor", "robots", "--json")
    assert (seen["working"], seen["queues"], seen["holding"]) == (True, ["q"], 1)
    assert [(item["id"], item["reference"]) for item in seen["items"]] == [(running["id"], "R")]
    assert (unseen["name"], unseen["working"], unseen["last_seen_at"]) == ("new", False, None)
    assert "never" in await relevo(service, "monitor", "robots")
    assert "1 h" in await relevo(service, "monitor", "queues")

    async with service.db.transaction() as conn:
        await conn.execute("SELECT pg_sleep(0.2)")
        metrics = await scrape(service.url, admin)
    assert metrics["relevo_oldest_transaction_seconds",] >= 0.2
    assert (metrics["relevo_items", "new", "q"], metrics["relevo_item_changes_total", "new", "q"]) == (252, 253)
    assert (metrics["relevo_queue_paused", name], metrics["relevo_robots_working", "q"]) == (1, 1)
    assert metrics["relevo_oldest_waiting_seconds", "q"] == pytest.approx(3600, abs=60)


async def test_what_needs_action_is_listed_until_it_is_dealt_with(service, admin):
    assert "Nothing needs action" in await relevo(service, "monitor")
    await admin.queue(breaker={"failures": 2, "probe_seconds": 3600})
    await admin.bulk([{"data": {}}] * 3)
    unknown, failed = await admin.claim(), await admin.claim()
    await admin.beat(unknown, no_return=True)
    await admin.fail(unknown)
    await admin.fail(failed)
    await admin.queue("unstaffed", sla={"seconds": 3600})
    late = await admin.add("unstaffed", due_at=(datetime.now(UTC) - timedelta(hours=1)).isoformat())
    await service.db.execute("UPDATE waiting SET since = now() - interval '5 minutes'")

    async def concerns_are(*expected):
        async def match():
            await service.db.execute("UPDATE outlooks SET stale_at = now()")
            await refresh_outlooks(service.engine)
            found = await relevo(service, "monitor", "--json")
            return tuple((each["kind"], each["queue"], each["count"]) for each in found) == expected

        await eventually(match)

    await eventually(lambda: service.db.fetchval("SELECT count(*) FROM robot_sightings"))
    await concerns_are(
        ("outcome_unknown", "q", 1),
        ("breaker_tripped", "q", 2),
        ("sla_breach", "unstaffed", 1),
        ("no_robot", "unstaffed", 1),
        ("failures_to_review", "q", 1),
    )
    assert "Too little history" in await relevo(service, "forecast", "unstaffed")
    (waiting,) = await admin.items(status="new")
    assert "paused itself" in await relevo(service, "monitor", "why", waiting["id"])

    await relevo(service, "queues", "resume", "q")
    assert (await admin.claim())["id"] == waiting["id"]
    await admin.ok("POST", f"/items/{unknown['id']}/settle", {"resolution": "not_done"})
    assert (await relevo(service, "monitor", "--json"))[-1]["count"] == 2  # It still has to be retried.
    await admin.ok("POST", f"/items/{unknown['id']}/retry", {})
    await admin.ok("POST", f"/items/{failed['id']}/retry", {})
    await admin.ok("DELETE", f"/items/{late['id']}")
    await concerns_are()


async def test_a_waiting_item_says_why(service, admin):
    async def why(item):
        return {each["code"]: each for each in (await admin.ok("GET", f"/items/{item['id']}/why-waiting"))["reasons"]}

    await admin.queue(retry={"backoff": {"delay_seconds": 3600}})
    first, second = await admin.add(group="g"), await admin.add(group="g")
    plain, deferred = await admin.add(), await admin.add(defer_until="2100-01-01T00:00:00Z")
    reasons = await why(plain)
    assert (list(reasons), reasons["in_line"]["ahead"]) == (["no_robot", "in_line"], 1)
    assert (await why(deferred))["deferred"]["until"] == "2100-01-01T00:00:00Z"
    assert (await why(second))["group"]["behind_item_id"] == first["id"]

    claimed = await admin.claim()
    assert list(await why(plain)) == ["in_line"]
    assert (await why(second))["group"]["behind_item_id"] == first["id"]
    assert (await admin.refused(409, "GET", f"/items/{first['id']}/why-waiting"))["code"] == "not_waiting"
    await admin.fail(claimed)
    await admin.report(await admin.claim(), "postponed", defer_until="2100-01-01T00:00:00Z")
    await admin.ok("PATCH", "/queues/q", {"paused": True})
    assert list(await why((await admin.chain(first))[-1])) == ["paused", "backoff"]
    assert list(await why(plain)) == ["paused", "postponed"]


async def test_the_oldest_waiting_item_is_found_behind_many_that_were_put_off(service, admin):
    await admin.queue()
    await admin.bulk([{"data": {}, "defer_until": "2100-01-01T00:00:00Z"}] * 250)
    await admin.add(priority="high")
    oldest = await admin.add()
    await service.db.execute("UPDATE waiting SET since = now() WHERE state = 'deferred'")
    await eventually(lambda: service.db.fetchval("SELECT bool_and(state = 'ready') FROM waiting"))
    await admin.claim()
    assert (await admin.ok("GET", "/queues/q/status"))["oldest_waiting"]["item_id"] == oldest["id"]


async def test_every_worker_gives_the_same_metrics(settings, start_server):
    url = await asyncio.to_thread(start_server(settings, "--workers", "2").ready)
    async with Api(url, ADMIN_TOKEN) as admin:
        admin.headers["Connection"] = "close"  # So that requests are spread over the workers.
        await admin.queue()
        await asyncio.gather(*(admin.add() for _ in range(20)))
        items = await asyncio.gather(*(admin.claim() for _ in range(15)))
        await asyncio.gather(*map(admin.report, items[:10]), *map(admin.fail, items[10:14]))
        expected = {("relevo_items", "new", "q"): 5, ("relevo_items", "in_progress", "q"): 1}
        expected |= {("relevo_item_changes_total", "new", "q"): 20, ("relevo_handling_seconds_count", "q"): 14}
        expected |= {("relevo_item_errors_total", "application", "q"): 4}
        for metrics in await asyncio.gather(*(scrape(url, admin) for _ in range(10))):
            assert {key: metrics[key] for key in expected} == expected
