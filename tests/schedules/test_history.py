from relevo.schedules.ticking import prune_history
from tests.support.schedules import at, claim_all, fire, runs, schedule, stamp, states_become


async def test_a_run_shows_all_that_each_attempt_reported(admin):
    await admin.queue(retry={}, encrypted=True)
    await schedule(admin, data={"mode": "full"})
    run = await admin.ok("POST", "/schedules/s/run")
    first = await admin.claim()
    await admin.beat(first, logs=["retrying"] * 501)
    await admin.fail(first)
    second = await admin.claim()
    step = {"name": "send", "started_at": stamp(at()), "finished_at": stamp(at(1))}
    await admin.beat(second, logs=["sent"], steps=[step])
    await admin.report(second, output={"sent": 3})
    failed, done = (await admin.ok("GET", f"/runs/{run['id']}"))["items"]
    assert (failed["error"]["reason"], len(failed["logs"]), failed["truncated"]) == ("it broke", 500, True)
    assert (done["data"], done["output"], done["truncated"]) == ({"mode": "full"}, {"sent": 3}, False)
    assert (done["logs"][0]["message"], done["steps"][0]["name"]) == ("sent", "send")


async def test_the_history_outlives_its_schedule_but_not_its_folder(service, admin):
    await admin.ok("POST", "/folders", {"path": "Finance"})
    await admin.queue(folder="Finance")
    await schedule(admin, folder="Finance", concurrency={"limit": 2})
    for hour in (1, 2, 3):
        await fire(service, at(hour))
        item = await admin.claim()
        if hour == 1:
            await admin.report(item)
    await fire(service, at(4))
    await admin.ok("DELETE", "/schedules/s")
    await admin.refused(404, "GET", "/schedules/s")
    await admin.report(item)
    history = await states_become(admin, "successful", "running", "successful", "cancelled")
    assert (history[3]["schedule_deleted"], history[3]["detail"]) == (True, "Its schedule was deleted.")
    await admin.ok("POST", f"/runs/{history[1]['id']}/stop", {"grace_seconds": 0})
    await states_become(admin, "successful", "stopped", "successful", "cancelled")
    assert await claim_all(admin) == []

    outsider = await service.robot()
    await service.db.execute(
        "UPDATE grants SET role_id = (SELECT id FROM roles WHERE name = 'operator') WHERE account_id > 1"
    )
    for path in ("/runs?schedule=s", "/runs?schedule=%00", f"/runs/{history[0]['id']}"):
        await outsider.refused(404, "GET", path)

    await schedule(admin, folder="Finance")
    assert await runs(admin) == []
    await admin.ok("DELETE", "/schedules/s")
    await service.db.execute("UPDATE schedule_slots SET scheduled_for = scheduled_for - interval '100 years'")
    await prune_history(service.engine)
    assert len(await runs(admin)) == 4
    await admin.ok("DELETE", "/queues/q")
    await admin.ok("DELETE", "/folders/Finance")
    await prune_history(service.engine)
    assert await service.db.fetchval("SELECT count(*) FROM schedule_slots") == 0
