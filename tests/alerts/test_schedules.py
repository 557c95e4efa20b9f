from tests.support.service import eventually

YEARLY = {"kind": "cron", "expression": "0 0 1 1 *", "timezone": "UTC"}
HOURLY = {"kind": "interval", "every_seconds": 3600, "timezone": "UTC"}


async def schedule(admin, name="s", **options):
    await admin.ok("POST", "/schedules", {"name": name, "queue": "q", "timing": YEARLY, **options})


async def run_now(admin, name="s"):
    await admin.ok("POST", f"/schedules/{name}/run", {})


async def test_a_schedules_rules_see_only_its_runs(alerts, admin):
    await schedule(admin)
    await schedule(admin, "other")
    for when in "final_failure", "outcome_unknown", "repeated_failures", "low_success_rate":
        await alerts.rule(when, schedule="s")
    await admin.add()
    await alerts.work()
    await run_now(admin, "other")
    await alerts.work()
    assert await alerts.heard() == []

    heard = []
    for number in range(5):
        await run_now(admin)
        run = await admin.claim()
        await admin.beat(run, no_return=number == 1)
        await admin.fail(run)
        heard.append(sorted(message["title"] for message in await alerts.heard()))
    assert heard == [
        ["s: run failed"],
        ["s: outcome unknown", "s: run failed"],
        ["s: repeated failures", "s: run failed"],
        ["s: run failed"],
        ["s: run failed", "s: the success rate is low"],
    ]
    await admin.ok("DELETE", "/schedules/s")
    assert (await admin.ok("GET", "/alert-rules"))["items"] == []


async def test_a_schedules_line_and_its_long_run(alerts, admin):
    await schedule(admin, concurrency={"max_waiting": 4}, estimate_seconds=600)
    for when in "line_too_long", "line_too_old", "no_robot", "running_long":
        await alerts.rule(when, schedule="s")
    for _ in range(2):
        await run_now(admin)
    assert await alerts.states() == []
    await run_now(admin)
    await alerts.db.execute("UPDATE waiting SET since = since - interval '6 minutes'")
    assert await alerts.states() == [("line_too_long", "firing"), ("line_too_old", "firing"), ("no_robot", "firing")]
    await admin.claim()
    await alerts.db.execute("UPDATE leases SET started_at = now() - interval '16 minutes'")
    assert await alerts.states() == [("line_too_long", "cleared"), ("no_robot", "cleared"), ("running_long", "firing")]


async def test_runs_missed_since_the_rule_was_made(alerts, admin):
    async def miss(year):
        await alerts.db.execute("UPDATE schedules SET next_at = make_timestamptz($1, 1, 1, 0, 0, 0, 'UTC')", year)
        await eventually(lambda: alerts.db.fetchval("SELECT next_at > now() FROM schedules"))

    await schedule(admin, catch_up="none", grace_seconds=1)
    await miss(2020)
    await alerts.rule("missed_run", schedule="s")
    assert await alerts.heard() == []
    await miss(2018)
    (alert,) = await alerts.heard()
    assert [event["at"] for event in alert["events"]] == ["2018-01-01T00:00:00Z", "2019-01-01T00:00:00Z"]
    assert await alerts.heard() == []


async def test_a_slot_that_cannot_fire_is_a_missed_run(alerts, admin):
    await schedule(admin, data={"n": "top secret"}, timing=HOURLY)
    await alerts.rule("missed_run", schedule="s")
    await admin.ok("PATCH", "/queues/q", {"schemas": {"data": {"properties": {"n": {"type": "integer"}}}}})
    await alerts.db.execute("UPDATE schedules SET next_at = next_at - interval '1 hour'")
    await eventually(lambda: alerts.db.fetchval("SELECT problem FROM schedules"))
    (alert,) = await alerts.heard()
    assert "could not be started" in alert["events"][0]["text"]
    assert "top secret" not in str(alert)


async def test_no_robot_is_asked_for_while_a_lock_holds_all_the_work(alerts, admin):
    await admin.queue("other")
    await schedule(admin, "holder", queue="other", concurrency={"lock": "erp"})
    await schedule(admin, concurrency={"lock": "erp"})
    await alerts.rule("no_robot")
    await run_now(admin, "holder")
    holder = await admin.claim("other")
    await run_now(admin)
    await alerts.db.execute("UPDATE waiting SET since = since - interval '6 minutes'")
    assert await alerts.states() == []
    await admin.report(holder)
    assert await alerts.states() == [("no_robot", "firing")]
