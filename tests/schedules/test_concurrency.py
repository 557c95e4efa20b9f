from datetime import UTC, datetime, timedelta

from relevo.app import DUTIES
from relevo.schedules.ticking import guard_runs
from tests.support.schedules import at, claim_all, cron, fire, runs, schedule, stamp, states_become
from tests.support.service import eventually, running_service


async def busy_schedule(service, **options):
    await service.admin.queue()
    await schedule(service.admin, **options)
    await fire(service, at(1))
    return await service.admin.claim()


async def test_runs_held_by_the_limit_wait_their_turn_and_are_never_caught_up_away(service, admin):
    running = await busy_schedule(service, concurrency={"max_waiting": 3})
    for hour in (2, 3):
        await fire(service, at(hour))
    assert await claim_all(admin) == []
    await admin.report(running)
    for hour in (4, 5):
        await fire(service, at(hour))
    await states_become(admin, "successful", "waiting", "waiting", "missed", "waiting")
    assert (await admin.claim())["reference"] == f"s@{stamp(at(2))}"
    for hour in (6, 7):
        await fire(service, at(hour))
    assert [(run["state"], run["reason"]) for run in await runs(admin)][-1] == ("skipped", "waiting_line_full")

    await admin.ok("PATCH", "/schedules/s", {"concurrency": {"limit": 2}})
    assert len(await claim_all(admin)) == 1
    await admin.ok("PATCH", "/schedules/s", {"concurrency": {"limit": None}})
    assert len(await claim_all(admin)) == 2


async def test_skip_drops_a_slot_only_while_busy(service, admin):
    running = await busy_schedule(service, concurrency={"when_busy": "skip"})
    await fire(service, at(2))
    await admin.report(running)
    await fire(service, at(3))
    assert (await states_become(admin, "successful", "skipped", "waiting"))[1]["reason"] == "busy"


async def test_replace_stops_the_oldest_and_starts_the_newest_once_it_has_stopped(service, admin):
    running = await busy_schedule(service, concurrency={"when_busy": "replace"}, retry={})
    for hour in (2, 3):
        await fire(service, at(hour))
    assert (await admin.beat(running))["stop_requested"]
    assert await claim_all(admin) == []
    await admin.fail(running)
    assert (await admin.claim())["reference"] == f"s@{stamp(at(3))}"
    await states_become(admin, "replaced", "replaced", "running")


async def test_a_lock_spans_queues_and_can_be_added_to_runs_under_way(service, admin):
    running = await busy_schedule(service)
    await admin.queue("other")
    await schedule(admin, "t", queue="other", concurrency={"lock": "ERP"})
    await admin.ok("PATCH", "/schedules/s", {"concurrency": {"lock": "erp", "when_busy": "skip"}})
    for hour in (1, 2):
        await fire(service, at(hour))
    assert await claim_all(admin, "other") == []
    await states_become(admin, "waiting", "waiting", name="t")
    await admin.report(running)
    assert len(await claim_all(admin, "other")) == 1
    await fire(service, at(3))
    assert await claim_all(admin) == []
    await admin.ok("PATCH", "/schedules/s", {"concurrency": {"lock": None}})
    assert len(await claim_all(admin)) == 1


async def test_a_claimed_run_names_its_schedule_and_slot(service, admin):
    run = await busy_schedule(service)
    assert (run["schedule"], run["scheduled_for"]) == ("s", (await admin.item(run))["scheduled_for"])


async def test_catch_up_spares_retries_postponed_runs_and_runs_by_hand(service, admin):
    later = {"backoff": {"delay_seconds": 3600}}
    await admin.fail(await busy_schedule(service, retry=later, concurrency={"limit": None}))
    await fire(service, at(2))
    await admin.report(await admin.claim(), "postponed", defer_until=stamp(at(9)))
    await admin.ok("POST", "/schedules/s/run")
    for hour in (3, 4):
        await fire(service, at(hour))
    await states_become(admin, "waiting", "waiting", "waiting", "missed", "waiting")


async def test_none_drops_a_stale_run_but_not_a_held_one(service, admin):
    running = await busy_schedule(service, catch_up="none")
    await fire(service, at(2))
    await admin.report(running)
    await fire(service, at(3))
    await service.db.execute("UPDATE schedule_slots SET expires_at = now() WHERE expires_at IS NOT NULL")
    await guard_runs(service.engine)
    assert (await states_become(admin, "successful", "waiting", "missed"))[2]["reason"] == "too_late"


async def test_a_stale_run_is_not_handed_out_even_before_the_scheduler_has_looked(settings, litestar_app, monkeypatch):
    monkeypatch.setattr("relevo.app.DUTIES", [duty for duty in DUTIES if duty.name != "fire schedules"])
    async with running_service(litestar_app, settings) as service:
        admin = service.admin
        await admin.queue()
        await schedule(admin, catch_up="none", concurrency={"limit": None})
        await fire(service, at(1))
        await fire(service, at(2))
        time_passes = "UPDATE {0} SET {1} = now() WHERE {1} = $1"
        await service.db.execute(time_passes.format("schedule_slots", "expires_at"), at(1, 5))
        await service.db.execute(time_passes.format("gates", "closes_at"), at(1, 5))
        assert await claim_all(admin) == []
        await guard_runs(service.engine)
        assert (await admin.claim())["reference"] == f"s@{stamp(at(2))}"
        await states_become(admin, "missed", "running")


async def test_closed_windows_hold_runs_and_retries_but_not_a_run_by_hand(service, admin):
    now = datetime.now(UTC)
    closed = [{"from": f"{now - timedelta(hours=1):%H:%M}", "to": f"{now + timedelta(hours=1):%H:%M}"}]
    running = await busy_schedule(service, retry={})
    await admin.ok("PATCH", "/schedules/s", {"timing": {"forbidden_windows": closed}})
    await admin.fail(running)
    assert await claim_all(admin) == []
    await admin.ok("POST", "/schedules/s/run")
    await admin.report(await admin.claim())
    assert await claim_all(admin) == []

    # The closed stretch ends.
    await service.db.execute(
        "UPDATE schedules SET window_at = now(), settings = (settings::jsonb #- '{timing,forbidden_windows}')::json"
    )
    assert (await admin.claim(wait_seconds=20))["retry_number"] == 1


async def test_an_open_window_tells_the_engine_when_it_closes(service, admin):
    await admin.queue()
    closes = (datetime.now(UTC) + timedelta(hours=2)).replace(second=0, microsecond=0)
    window = {"from": f"{closes - timedelta(hours=4):%H:%M}", "to": f"{closes:%H:%M}"}
    await schedule(admin, timing=cron(allowed_windows=[window]))
    assert await service.db.fetchval("SELECT min(closes_at) FROM gates WHERE open") == closes


async def test_a_schedule_follows_each_success_of_its_predecessor(service, admin):
    running = await busy_schedule(service)
    await admin.queue("next")
    await schedule(admin, "then", queue="next", after={"schedule": "S"})
    await schedule(admin, "later", queue="next", after={"schedule": "s", "delay_seconds": 3600})
    await admin.fail(running)
    await fire(service, at(2))
    await admin.report(await admin.claim())
    reference = (await admin.claim("next", wait_seconds=20))["reference"]
    assert (reference[:5], reference[-3:]) == ("then@", "Z#1")
    assert [run["trigger"] for run in await runs(admin, "then")] == ["after"]
    assert await runs(admin, "later") == []
    assert (await admin.ok("GET", "/schedules/later"))["next_run_at"] > stamp(datetime.now(UTC) + timedelta(minutes=50))

    cycle = await admin.refused(422, "PATCH", "/schedules/s", {"timing": None, "after": {"schedule": "then"}})
    assert "cycle" in cycle["detail"]
    assert (await admin.refused(409, "DELETE", "/schedules/s"))["code"] == "schedule_in_use"
    await admin.ok("PATCH", "/schedules/s", {"name": "first"})
    assert (await admin.ok("GET", "/schedules/then"))["after"]["schedule"] == "first"


async def backlog_schedule(admin, **backlog):
    await admin.queue()
    await admin.queue("work")
    await schedule(admin, backlog={"queue": "work", **backlog})


async def runs_wanted(service):
    """Those made, and those about to be."""
    return await service.db.fetchval(
        "SELECT (SELECT count(*) FROM schedule_slots) + (SELECT coalesce(sum(runs), 0) FROM backlog_needs())"
    )


async def test_a_backlog_counts_only_items_that_are_ready(service, admin):
    await backlog_schedule(admin, threshold=3)
    await admin.ok("POST", "/schedules/s/pause")
    await admin.bulk([{"data": {}}] * 5, "work")
    for item in await claim_all(admin, "work"):
        await admin.report(item)
    await admin.bulk([{"data": {}}, *[{"data": {}, "defer_until": stamp(at())}] * 2], "work")
    await admin.ok("POST", "/schedules/s/resume")
    assert await runs_wanted(service) == 0
    await admin.bulk([{"data": {}}] * 2, "work")
    await states_become(admin, "waiting")
    assert await runs_wanted(service) == 1


async def test_a_backlog_starts_a_run_for_an_item_that_comes_while_another_is_worked(service, admin):
    await backlog_schedule(admin, max_runs=4)
    await admin.add("work")
    await admin.claim(wait_seconds=20)
    await admin.claim("work")
    assert await runs_wanted(service) == 1
    await admin.add("work")
    await admin.claim(wait_seconds=20)
    assert await runs_wanted(service) == 2


async def test_a_backlog_follows_its_formula_and_rests_when_it_cannot_fire(service, admin):
    await backlog_schedule(admin, threshold=31, items_per_run=10, max_runs=3)
    for added, wanted in ((30, 0), (1, 1), (9, 1), (1, 2), (100, 3)):
        await admin.bulk([{"data": {}}] * added, "work")
        assert await runs_wanted(service) == wanted
    await states_become(admin, *["waiting"] * 3)
    await admin.ok("PATCH", "/queues/q", {"schemas": {"data": {"required": ["n"]}}})
    first, _, _ = await claim_all(admin)
    await admin.report(first)
    await eventually(lambda: runs(admin, filter="reason eq 'cannot_fire'"))
    assert await runs_wanted(service) == 4


async def test_a_change_of_grace_reaches_the_runs_that_wait(service, admin):
    await admin.queue()
    await schedule(admin)
    await fire(service, at(1))
    await service.db.execute("UPDATE schedule_slots SET scheduled_for = now() - interval '10 minutes'")
    await admin.ok("PATCH", "/schedules/s", {"catch_up": "none"})
    assert await claim_all(admin) == []
    await states_become(admin, "missed")
    await admin.ok("POST", "/schedules/s/run")
    await admin.claim()


async def test_replace_stops_nothing_for_a_slot_that_has_no_room_to_wait(service, admin):
    running = await busy_schedule(service, concurrency={"when_busy": "replace", "max_waiting": 1})
    await admin.ok("POST", "/schedules/s/run")
    await fire(service, at(2))
    assert (await runs(admin))[-1]["reason"] == "waiting_line_full"
    assert not (await admin.beat(running))["stop_requested"]
