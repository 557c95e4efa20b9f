from datetime import UTC, datetime, timedelta

import pytest

from relevo.monitoring.outlooks import read_outlooks, refresh_outlooks
from tests.support.service import eventually


def later(**span):
    return (datetime.now(UTC) + timedelta(**span)).isoformat()


def minutes_to(forecast, instant):
    return (datetime.fromisoformat(instant) - datetime.fromisoformat(forecast["computed_at"])).total_seconds() / 60


def counts(forecast):
    return forecast["state"], forecast["in_sla"], forecast["at_risk"], forecast["out_of_sla"]


async def give_history(service, failures=0, attempts=20):
    """One robot took a minute for each attempt, and is still asking for work."""
    admin = service.admin
    await admin.bulk([{"data": {}}] * attempts)
    items = (await admin.ask(limit=attempts))["items"]
    error = {"outcome": "failed", "error": {"kind": "application", "reason": "down"}}
    outcomes = [error] * failures + [{"outcome": "successful"}] * (attempts - failures)
    results = [{"id": item["id"], "lease": item["lease"], **each} for item, each in zip(items, outcomes, strict=True)]
    await admin.ask(limit=0, results=results)
    await service.db.execute(
        "UPDATE results SET finished_at = now() - item_id * interval '1 minute', "
        "started_at = now() - (item_id + 1) * interval '1 minute'"
    )
    await eventually(lambda: service.db.fetchval("SELECT count(*) FROM robot_sightings"))


async def forecast(admin, **query):
    return await admin.ok("GET", "/queues/q/forecast", params=query)


async def test_with_too_little_history_it_says_so_and_goes_by_the_clock(admin):
    await admin.queue(sla={"seconds": 3600})
    await admin.bulk([{"data": {}}, {"data": {}, "due_at": later(hours=-1)}])
    seen = await forecast(admin)
    assert counts(seen) == ("no_data", 1, 0, 1)
    assert (seen["finish_at"], seen["robots_needed"], seen["sample_size"]) == (None, None, 0)
    assert "Too little history" in seen["note"]
    assert (await admin.refused(422, "GET", "/queues/q/forecast?robots=-1"))["field"] == "robots"


@pytest.mark.parametrize("size", [100, 1000])  # Item by item, and in lots.
async def test_what_if_shows_that_one_more_robot_meets_the_deadline(service, admin, size):
    await admin.queue(sla={"seconds": size * 36 + 30, "risk_seconds": size * 24 + 30})
    await give_history(service)
    await admin.bulk([{"data": {}}] * size)

    seen = await forecast(admin)
    assert counts(seen) == ("breach", size * 0.4, size * 0.2, size * 0.4)
    assert (seen["robots"], seen["robots_needed"], seen["sample_size"], seen["already_late"]) == (1, 2, 20, 0)
    assert minutes_to(seen, seen["finish_at"]["p50"]) == pytest.approx(size, rel=0.01)
    assert minutes_to(seen, seen["plain_finish_at"]) == pytest.approx(size)
    assert counts(await forecast(admin, robots=2)) == ("at_risk", size * 0.8, size * 0.2, 0)
    assert counts(await forecast(admin, robots=3)) == ("ok", size, 0, 0)
    assert counts(await forecast(admin, robots=0)) == ("breach", 0, 0, size)


async def test_a_few_deadlines_behind_a_long_line_are_seen_and_late_items_do_not_stop_it(service, admin):
    await admin.queue()
    await give_history(service)
    await admin.bulk(
        [{"data": {}}] * 600
        + [{"data": {}, "due_at": later(hours=-1)}] * 2
        + [{"data": {}, "due_at": later(minutes=30), "priority": "high"}] * 5
        + [{"data": {}, "due_at": later(minutes=250), "priority": "low"}] * 3
    )
    seen = await forecast(admin)
    assert counts(seen) == ("breach", 605, 0, 5)
    assert (seen["already_late"], seen["robots_needed"]) == (2, 3)
    assert (await forecast(admin, robots=3))["out_of_sla"] == 2


async def test_deferred_items_are_not_worked_early_or_all_at_once(service, admin):
    await admin.queue(sla={"seconds": 600})
    await give_history(service)
    await admin.bulk([{"data": {}, "defer_until": later(days=2, minutes=2 * n)} for n in range(720)])
    seen = await forecast(admin)
    assert counts(seen) == ("ok", 720, 0, 0)
    assert minutes_to(seen, seen["finish_at"]["p50"]) == pytest.approx(3 * 1440, abs=5)


async def test_retries_and_their_backoff_lengthen_the_forecast(service, admin):
    await admin.queue(retry={"max_retries": 1, "backoff": {"delay_seconds": 36_000}})
    await give_history(service, failures=10)
    await admin.bulk([{"data": {}}] * 100)
    seen = await forecast(admin)
    assert minutes_to(seen, seen["finish_at"]["p50"]) == pytest.approx(100 + 600, abs=10)


async def test_more_robots_do_not_speed_up_one_group(service, admin):
    await admin.queue()
    await give_history(service)
    await admin.bulk([{"data": {}, "group": "one customer"}] * 30)
    seen = await forecast(admin, robots=10)
    assert minutes_to(seen, seen["finish_at"]["p50"]) == pytest.approx(30, abs=1)


async def test_programs_that_share_an_account_each_count_and_a_standstill_puts_deadlines_at_risk(service, admin):
    await admin.queue(sla={"seconds": 3600})
    await give_history(service)
    await admin.bulk([{"data": {}}] * 6)
    await service.db.execute("UPDATE robot_sightings SET seen_at = now() - interval '1 hour'")
    seen = await forecast(admin)
    assert (*counts(seen), seen["robots"], seen["finish_at"]) == ("at_risk", 0, 6, 0, 0, None)

    await admin.ask(limit=3)
    seen = await forecast(admin)
    assert (*counts(seen), seen["robots"]) == ("ok", 6, 0, 0, 3)
    await admin.ok("PATCH", "/queues/q", {"paused": True})
    assert (await forecast(admin))["note"] == "The queue is paused."
    assert (await forecast(admin, robots=3))["state"] == "ok"


async def test_outlooks_are_kept_only_for_queues_with_an_sla_or_deadlines(service, admin):
    ids = [(await admin.queue(name))["id"] for name in ("q", "plain")]
    await admin.add("plain")
    await admin.add(due_at=later(hours=-1))

    async def outlooks():
        await service.db.execute("UPDATE outlooks SET stale_at = now()")
        await refresh_outlooks(service.engine)
        return await read_outlooks(service.db, ids)

    assert {key: each.out_of_sla for key, each in (await eventually(outlooks)).items()} == {ids[0]: 1}
    late = await admin.claim()
    assert [*await outlooks()] == [ids[0]]
    await admin.report(late)
    assert await outlooks() == {}


async def test_a_backlog_schedule_named_by_the_sla_counts_for_the_robots_it_would_start(service, admin):
    await admin.queue(sla={"seconds": 3600, "process": "Post"})
    await admin.queue("jobs")
    await give_history(service)
    backlog = {"queue": "q", "max_runs": 3}
    await admin.ok("POST", "/schedules", {"name": "post", "queue": "jobs", "backlog": backlog})
    await admin.bulk([{"data": {}}] * 100)
    assert (await forecast(admin))["robots"] == 1
    for name in "one", "two":
        await (await service.robot(name)).claim("jobs", wait_seconds=20)
    seen = await forecast(admin)
    assert (seen["robots"], seen["state"]) == (2, "ok")


async def test_items_with_one_deadline_keep_their_own_risk_times(admin):
    await admin.queue()
    due = {"data": {}, "due_at": later(days=2)}
    await admin.bulk([due] * 300 + [due | {"risk_at": later(hours=-1)}] * 200)
    assert counts(await forecast(admin)) == ("no_data", 300, 200, 0)


async def test_a_risk_time_counts_without_a_deadline(admin):
    await admin.queue()
    risks = [{"data": {}, "risk_at": later(hours=hours)} for hours in (-1, 1)]
    await admin.bulk(risks * 200 + [{"data": {}}] * 100)
    await admin.ask()
    assert counts(await forecast(admin)) == ("no_data", 300, 200, 0)
