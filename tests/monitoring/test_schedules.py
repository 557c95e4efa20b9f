from datetime import UTC, datetime, timedelta

import pytest

from tests.support.commands import relevo
from tests.support.service import eventually

FAR_OFF = {"kind": "once", "at": f"{datetime.now(UTC).year + 5}-01-01T00:00:00Z", "timezone": "UTC"}


async def schedule(admin, name="s", timing=FAR_OFF, **options):
    return await admin.ok("POST", "/schedules", {"name": name, "queue": "q", "timing": timing, **options})


async def start(admin, name="s"):
    await admin.ok("POST", f"/schedules/{name}/run", {})
    return (await admin.items())[0]


async def incidents(service, **query):
    await service.feed_is_read()
    return (await service.admin.ok("GET", "/incidents", params=query))["items"]


async def test_a_final_failure_opens_an_incident_and_a_person_or_a_success_resolves_it(service, admin):
    await admin.queue()
    await schedule(admin, retry={"max_retries": 1})
    await start(admin)
    await admin.fail(await admin.claim())
    assert await incidents(service) == []
    await admin.fail(await admin.claim(), code="503")
    await start(admin)
    last = await admin.claim()
    await service.feed_is_read()
    await admin.fail(last, "business", code="closed")
    (incident,) = await incidents(service, open=True, schedule="s")
    assert (incident["failed"], incident["last_reason"], incident["last_item_id"]) == (2, "closed", last["id"])
    concern = (await admin.ok("GET", "/monitoring/attention"))["concerns"][0]
    assert (concern["kind"], concern["schedule"], concern["incident_id"]) == ("failed_runs", "s", incident["id"])

    robot, viewer = await service.robot(), await service.robot("viewer", folders=[])
    await admin.ok("POST", "/accounts/viewer/grants", {"role": "viewer", "folder": "Shared"})
    assert (await robot.ok("GET", "/incidents"))["items"] == []
    await robot.refused(404, "POST", f"/incidents/{incident['id']}/resolve")
    await viewer.refused(403, "POST", f"/incidents/{incident['id']}/resolve")
    resolved = await relevo(service, "incidents", "resolve", incident["id"], "--note", "ERP is back", "--json")
    assert (resolved["open"], resolved["resolved_by"], resolved["note"]) == (False, "admin", "ERP is back")
    await admin.refused(409, "POST", f"/incidents/{incident['id']}/resolve")

    await start(admin)
    failed = await admin.claim()
    await admin.fail(failed, "business")
    assert [each["open"] for each in await incidents(service)] == [True, False]
    await admin.ok("POST", f"/items/{failed['id']}/retry", {})
    await admin.report(await admin.claim())
    assert [(each["open"], each["resolved_by"]) for each in await incidents(service)] == [
        (False, None),
        (False, "admin"),
    ]
    assert "a success" in await relevo(service, "incidents", "list", "--all")
    week = (await admin.ok("GET", "/monitoring/schedules"))["last_7_days"]
    assert (week["successful"], week["failed"]) == (1, 2)  # The run that was retried by hand counts once.


async def test_missed_runs_open_an_incident(service, admin):
    await admin.queue()
    await schedule(admin, timing={"kind": "interval", "every_seconds": 3600, "timezone": "UTC"})
    await service.db.execute("UPDATE schedules SET next_at = next_at - interval '3 hours'")
    (incident,) = await eventually(lambda: incidents(service))
    assert (incident["failed"], incident["last_reason"]) == (0, "superseded")
    assert incident["missed"] == await service.db.fetchval(
        "SELECT sum(slots) FROM schedule_slots WHERE state = 'missed'"
    )
    assert "missed_runs" in await relevo(service, "monitor")
    await admin.report(await admin.claim())
    assert await incidents(service, open=True) == []


async def test_the_dashboard_gives_coming_runs_rates_and_the_trend(service, admin):
    await admin.queue()
    hour = (datetime.now(UTC) + timedelta(hours=3)).hour
    times = [f"{hour:02}:00", f"{(hour + 12) % 24:02}:00"]
    daily = {"kind": "daily", "times": times, "timezone": "UTC"}
    steady, shaky = await schedule(admin, "steady", daily), await schedule(admin, "shaky", daily)
    await schedule(admin, "resting", daily, paused=True)
    past = [(steady, 2, "successful", 150), (steady, 10, "successful", 100), (steady, 40, "failed", 1)]
    past += [(shaky, 1, "failed", 5), (shaky, 3, "skipped", None), (shaky, 20, "missed", None)]
    for each, days_ago, state, seconds in past:
        await service.db.execute(
            "INSERT INTO schedule_slots (schedule_id, scheduled_for, number, trigger, account_id, state, "
            "duration_seconds) VALUES ($1, now() - make_interval(days => $2), 0, 'timing', 1, $3, $4)",
            *(each["id"], days_ago, state, seconds),
        )
    await start(admin, "steady")
    await admin.claim()
    await start(admin, "steady")
    await service.feed_is_read()

    health = await relevo(service, "monitor", "schedules", "--json")
    assert (health["schedules"], health["paused"], health["running"], health["waiting"]) == (3, 1, 1, 1)
    assert health["next_24_hours"]["count"] == 4
    assert [run["schedule"] for run in health["next_24_hours"]["first"]] == ["shaky", "steady"] * 2
    assert health["last_7_days"] == {
        "successful": 1,
        "failed": 1,
        "missed": 0,
        "success_rate": 0.5,
        "mean_seconds": 150,
    }
    assert (health["last_30_days"]["missed"], health["last_30_days"]["mean_seconds"]) == (1, 125)
    assert (health["duration_trend"], len(health["days"])) == (pytest.approx(0.5), 30)
    assert [each["schedule"] for each in health["most_failing"]] == ["shaky"]
    alone = await relevo(service, "monitor", "schedules", "steady")
    assert "100.0% successful" in alone
    assert "+50.0%" in alone


async def test_a_run_says_which_limit_or_lock_holds_it(service, admin):
    await admin.queue()
    for name in "s", "t":
        await schedule(admin, name, concurrency={"lock": "erp"})
    await start(admin)
    await admin.claim()
    for name, expected in ("s", ["limit", "lock"]), ("t", ["lock"]):
        reasons = await relevo(service, "monitor", "why", (await start(admin, name))["id"], "--json")
        assert [reason["code"] for reason in reasons] == expected


async def test_comments(service, admin):
    await admin.queue()
    await schedule(admin)
    operator = await service.robot("olga", folders=[])
    await admin.ok("POST", "/accounts/olga/grants", {"role": "operator", "folder": "Shared"})
    first = await relevo(service, "schedules", "comment", "s", "[b]Slow[/b] on Mondays\0", "--json")
    second = await operator.ok("POST", "/schedules/s/comments", {"text": "Seen"})
    assert (await operator.ok("GET", "/schedules/s/comments"))["items"] == [second, first]
    assert "[b]Slow[/b]" in await relevo(service, "schedules", "comments", "s")
    await admin.refused(422, "POST", "/schedules/s/comments", {"text": " "})
    await operator.refused(403, "DELETE", f"/schedules/s/comments/{first['id']}")
    await operator.ok("DELETE", f"/schedules/s/comments/{second['id']}")
    assert (await admin.ok("GET", "/schedules/s/comments"))["items"] == [first]
    assert await relevo(service, "schedules", "delete-comment", "s", first["id"], "--json") == {}
    await admin.refused(404, "DELETE", f"/schedules/s/comments/{first['id']}")


async def test_a_retry_says_when_its_closed_window_opens(service, admin):
    await admin.queue()
    await schedule(admin, timing={"kind": "interval", "every_seconds": 3600, "timezone": "UTC"}, retry={})
    await service.db.execute("UPDATE schedules SET next_at = next_at - interval '1 hour'")
    run = await admin.claim(wait_seconds=20)
    opens = (datetime.now(UTC) + timedelta(hours=2)).replace(second=0, microsecond=0)
    closed = [{"from": f"{opens - timedelta(hours=3):%H:%M}", "to": f"{opens:%H:%M}"}]
    await admin.ok("PATCH", "/schedules/s", {"timing": {"forbidden_windows": closed}})
    await admin.fail(run)
    (reason,) = await relevo(service, "monitor", "why", (await admin.chain(run))[-1]["id"], "--json")
    assert (reason["code"], datetime.fromisoformat(reason["until"])) == ("window", opens)


async def test_a_schedule_that_cannot_fire_needs_action_until_it_is_mended(service, admin):
    await admin.queue()
    await schedule(admin, timing={"kind": "interval", "every_seconds": 3600, "timezone": "UTC"}, data={"n": "x"})
    await admin.ok("PATCH", "/queues/q", {"schemas": {"data": {"properties": {"n": {"type": "integer"}}}}})
    await service.db.execute("UPDATE schedules SET next_at = next_at - interval '1 hour'")
    (concern,) = await eventually(lambda: relevo(service, "monitor", "--json"))
    assert (concern["kind"], concern["schedule"], "`data.n`" in concern["message"]) == ("schedule_stuck", "s", True)
    await admin.ok("PATCH", "/schedules/s", {"data": {"n": 1}})
    assert await relevo(service, "monitor", "--json") == []
