from datetime import UTC, datetime, timedelta

from relevo.alerts.news import BURST, EVENTS_KEPT
from relevo.monitoring.outlooks import refresh_outlooks
from tests.alerts.receivers import PUBLIC_URL
from tests.support.service import eventually


def told(messages):
    return sorted((message["rule"], event["item_id"]) for message in messages for event in message["events"])


async def fail_many(admin, count):
    await admin.bulk([{"data": {}}] * count)
    error = {"kind": "application", "reason": "down"}
    while items := (await admin.ask(limit=1000))["items"]:
        results = [{"id": each["id"], "lease": each["lease"], "outcome": "failed", "error": error} for each in items]
        await admin.ask(limit=0, results=results)


async def test_alerts_escalate_with_the_attempts_of_a_chain(alerts, admin):
    await admin.ok("PATCH", "/queues/q", {"retry": {"max_retries": 2}})
    await admin.queue("other")
    for when in ("failed_attempt", "final_failure", "success", "recovery"):
        await alerts.rule(when)
    await alerts.rule("failed_attempt", name="third", threshold=3, urgency="critical")
    await alerts.rule("failed_attempt", name="off", enabled=False)
    await admin.add(reference="F-7")
    await admin.add("other")
    await alerts.work(queue="other")

    first, _, third = [await alerts.work(code="503", reason="ERP is down") for _ in range(3)]
    messages = await alerts.heard()
    assert told(messages) == [("failed_attempt", first["id"]), ("final_failure", third["id"]), ("third", third["id"])]
    (last,) = [message for message in messages if message["rule"] == "third"]
    assert (last["title"], last["urgency"]) == ("q: attempt 3 failed", "critical")
    assert last["events"] == [
        {
            "at": (await admin.item(third))["finished_at"],
            "item_id": third["id"],
            "reference": "F-7",
            "attempt": 3,
            "error_kind": "application",
            "error_code": "503",
            "reason": "ERP is down",
        }
    ]

    await admin.ok("POST", f"/items/{third['id']}/retry", {})
    await admin.add()
    retry, plain = await alerts.work("successful"), await alerts.work("successful")
    assert told(await alerts.heard()) == [("recovery", retry["id"]), ("success", retry["id"]), ("success", plain["id"])]


async def test_a_digest_waits_for_its_period_and_gives_each_failures_time(alerts, admin):
    await alerts.rule("final_failure", digest_seconds=3600)
    await admin.bulk([{"data": {}}] * 3)
    failed = []
    for _ in range(3):
        failed.append(await admin.item(await alerts.work()))
        assert await alerts.heard() == []
    assert await alerts.db.fetchval("SELECT due_at - first_at < interval '61 minutes' FROM alert_news")

    await alerts.db.execute("UPDATE alert_news SET due_at = due_at - interval '1 hour'")
    (digest,) = await alerts.heard()
    assert digest["title"] == "q: item failed (3 times)"
    assert [event["at"] for event in digest["events"]] == [item["finished_at"] for item in failed]


async def test_a_flood_is_counted_in_full_and_sent_as_a_few_messages(alerts, admin):
    await alerts.rule("final_failure")
    for _ in range(BURST + 2):
        await admin.add()
        await alerts.work()
        await alerts.word()
    for _ in range(2):
        await fail_many(admin, 400)
        await alerts.word()
    assert [message["count"] for message in await alerts.heard()] == [1] * BURST

    await alerts.db.execute("UPDATE alert_news SET due_at = due_at - interval '1 minute'")
    (rest,) = await alerts.heard()
    assert (rest["count"], len(rest["events"])) == (802, EVENTS_KEPT)
    assert rest["events"][-1]["item_id"] == (await admin.items(limit=1))[0]["id"]


async def test_the_waiting_line_alerts_once_and_again_when_it_clears(alerts, admin):
    kinds = ("line_too_long", "line_too_old", "no_robot")
    for when in kinds:
        await alerts.rule(when)
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    await admin.bulk([{"data": {}}] * 20 + [{"data": {}, "defer_until": tomorrow}] * 5)
    assert await alerts.states() == []

    await admin.add()
    await alerts.db.execute("UPDATE waiting SET since = since - interval '6 minutes'")
    assert await alerts.states() == [(when, "firing") for when in kinds]
    await admin.add()
    assert await alerts.states() == []
    firing = await admin.ok("GET", "/alert-rules", params={"filter": "firing_since ne null and queue eq 'Q'"})
    assert [rule["name"] for rule in firing["items"]] == list(kinds)

    await admin.claim()
    assert await alerts.states() == [("no_robot", "cleared")]
    await admin.ask(limit=100)
    assert await alerts.states() == [("line_too_long", "cleared"), ("line_too_old", "cleared")]
    assert await alerts.states() == []


async def test_repeated_failures_and_the_success_rate(alerts, admin):
    await alerts.rule("repeated_failures")
    await alerts.rule("low_success_rate", threshold=50)
    await admin.bulk([{"data": {}}] * 10)
    failed = [await alerts.work(), await alerts.work()]
    assert await alerts.states() == []
    failed.append(await alerts.work())
    (alert,) = await alerts.heard()
    assert [event.get("item_id") for event in alert["events"]] == [item["id"] for item in failed] + [None]

    for _ in range(2):
        await alerts.work("successful")
    (alert,) = await alerts.heard()
    assert alert["events"][-1]["text"] == "2 of 5 items succeeded in the last 7 d (40%); the limit is 50%."
    await alerts.work("successful")
    await alerts.word()
    await alerts.db.execute("UPDATE rolled_minutes SET minute = minute - interval '62 minutes'")
    assert await alerts.states() == [("low_success_rate", "cleared"), ("repeated_failures", "cleared")]


async def test_an_item_still_running_at_150_percent_of_the_usual_time(alerts, admin):
    await alerts.rule("running_long")
    await admin.bulk([{"data": {}}] * 2)
    await alerts.work("successful")
    await alerts.db.execute("UPDATE results SET started_at = finished_at - interval '100 minutes'")
    slow = await admin.claim()
    await alerts.db.execute("UPDATE leases SET started_at = now() - interval '149 minutes'")
    assert await alerts.states() == []
    await alerts.db.execute("UPDATE leases SET started_at = now() - interval '151 minutes'")
    (alert,) = await alerts.heard()
    assert alert["events"][0]["item_id"] == slow["id"]
    await admin.report(slow)
    assert await alerts.states() == [("running_long", "cleared")]


async def sla_states(alerts):
    async def refreshed():
        await alerts.db.execute("UPDATE outlooks SET stale_at = now()")
        await refresh_outlooks(alerts.service.engine)
        fresh = "SELECT (outlook ->> 'computed_at')::timestamptz > $1 FROM outlooks"
        return await alerts.db.fetchval(fresh, began)

    await alerts.word()
    began = await alerts.db.fetchval("SELECT now()")
    await eventually(refreshed)
    return await alerts.states()


async def test_a_deadline_with_no_sla_is_watched_while_its_item_runs(alerts, admin):
    await admin.add(due_at=(datetime.now(UTC) - timedelta(hours=1)).isoformat())
    late = await admin.claim()
    await alerts.rule("sla_broken")
    assert await sla_states(alerts) == [("sla_broken", "firing")]
    await admin.report(late)
    assert await sla_states(alerts) == [("sla_broken", "cleared")]


async def test_an_sla_at_risk_then_broken_then_met(alerts, admin):
    await admin.ok("PATCH", "/queues/q", {"sla": {"seconds": 7200, "risk_seconds": 3600}})
    await alerts.rule("sla_at_risk")
    await alerts.rule("sla_broken")
    await admin.add()
    assert await sla_states(alerts) == []
    an_hour_passes = """
        UPDATE items SET due_at = due_at - interval '61 minutes', risk_at = risk_at - interval '61 minutes';
        UPDATE waiting SET due = due - interval '61 minutes'
    """
    await alerts.db.execute(an_hour_passes)
    assert await sla_states(alerts) == [("sla_at_risk", "firing")]
    await alerts.db.execute(an_hour_passes)
    assert await sla_states(alerts) == [("sla_broken", "firing")]
    await alerts.work("successful")
    assert await sla_states(alerts) == [("sla_at_risk", "cleared"), ("sla_broken", "cleared")]


async def test_each_unknown_outcome_alerts_once(alerts, admin, service):
    await alerts.rule("outcome_unknown")
    await admin.bulk([{"data": {}}] * 2)
    paid, late = await admin.claim(), await admin.claim()
    await admin.beat(paid, no_return=True)
    await admin.fail(paid)
    await service.expire(late)
    assert told(await alerts.heard()) == [("outcome_unknown", paid["id"])]
    await admin.refused(409, "POST", f"/items/{late['id']}/result", {"lease": late["lease"], "outcome": "successful"})
    assert told(await alerts.heard()) == [("outcome_unknown", late["id"])]
    assert await alerts.heard() == []


async def test_a_batch_is_announced_as_done_once_and_after_its_exceptions(alerts, admin):
    await admin.bulk([{"data": {}}])
    await alerts.work("successful")
    await alerts.word()
    await alerts.rule("batch_done")
    batch_id = (await admin.bulk([{"data": {}}] * 3))["batch_id"]
    await alerts.work("successful")
    assert await alerts.heard() == []
    retried, settled = await alerts.work(), await alerts.work()
    (notice,) = await alerts.heard()
    assert notice["title"] == "q: batch needs review"
    assert notice["events"][0]["text"] == f"Batch {batch_id} has 2 to review: 1 of its 3 items succeeded."
    await admin.ok("POST", f"/items/{retried['id']}/retry", {})
    assert await alerts.heard() == []
    await alerts.work("successful")
    assert await alerts.heard() == []
    await alerts.db.execute("UPDATE batches SET done_at = done_at - interval '1 day'")
    await admin.ok("POST", f"/items/{settled['id']}/settle", {"resolution": "done"})
    (notice,) = await alerts.heard()
    assert notice["events"][0]["text"] == f"Batch {batch_id} is done: 2 of its 3 items succeeded."
    assert (notice["title"], notice["link"]) == ("q: batch done", f"{PUBLIC_URL}/batches/{batch_id}")
    assert await alerts.heard() == []


async def test_an_outage_sends_one_alert_and_an_all_clear(alerts, admin):
    await admin.ok("PATCH", "/queues/q", {"breaker": {"failures": 3, "probe_seconds": 600}})
    await alerts.rule("final_failure", digest_seconds=86_400)
    await alerts.rule("failed_attempt", threshold=9)
    await admin.bulk([{"data": {}}] * 10)

    async def probe(outcome):
        await alerts.db.execute("UPDATE breakers SET probe_at = now()")
        await alerts.work(outcome)

    for teller in ("final_failure", "outage"):
        if teller == "outage":
            await alerts.rule("outage")
        for _ in range(3):
            await alerts.work(reason="ERP is down")
        (alert,) = await alerts.heard()
        assert (alert["rule"], alert["when"], alert["state"]) == (teller, "outage", "firing")
        assert [event.get("reason") for event in alert["events"]] == ["ERP is down"] * 3 + [None]
        await probe("failed")
        assert await alerts.heard() == []
        await probe("successful")
        assert await alerts.states() == [("outage", "cleared")]
