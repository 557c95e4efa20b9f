import asyncio

import pytest

from relevo.items.reports import Report, parse_lease
from tests.support.service import eventually

PAST = "2020-01-01T00:00:00Z"


@pytest.fixture
async def held(admin):
    await admin.queue(
        retry={"max_retries": 3, "abandoned": True}, schemas={"output": {"properties": {"n": {"const": 1}}}}
    )
    await admin.add()
    return await admin.claim(lease_seconds=60)


async def refused_result(admin, item, status=409, **body):
    body = {"lease": item["lease"], "outcome": "successful", **body}
    return (await admin.refused(status, "POST", f"/items/{item['id']}/result", body))["code"]


async def endings(admin, item):
    return [(link["status"], link["outcome_unknown"]) for link in await admin.chain(item)]


async def test_a_lease_runs_out_by_itself(admin):
    await admin.queue(lease_seconds=1)
    item = await admin.add()
    assert (await admin.claim(lease_seconds=600))["lease_seconds"] == 1
    await eventually(lambda: admin.items(status="abandoned"))
    assert (await admin.item(item))["error"]["code"] == "lease_expired"


async def test_the_next_robot_gets_the_checkpoint_and_the_late_failure_changes_nothing(service, admin, held):
    await admin.beat(held, checkpoint={"page": 3}, progress="page 3")
    assert (await admin.item(held))["progress"] == "page 3"
    await service.expire(held)
    assert await refused_result(admin, held, outcome="failed") == "lease_lost"
    await admin.refused(409, "POST", f"/items/{held['id']}/heartbeat", {"lease": held["lease"]})
    assert (await admin.claim())["checkpoint"] == {"page": 3}


async def test_a_late_success_stops_the_waiting_retry_until_a_person_settles_it(service, admin, held):
    await service.expire(held)
    for _ in range(2):
        assert await refused_result(admin, held) == "lease_lost"
    assert await endings(admin, held) == [("retried", False), ("abandoned", True)]
    assert await service.db.fetchval("SELECT count(*) FROM item_events WHERE kind = 'late_result'") == 1
    path = f"/items/{(await admin.chain(held))[-1]['id']}"
    assert (await admin.refused(409, "POST", f"{path}/retry"))["code"] == "outcome_unknown"
    await admin.ok("POST", f"{path}/settle", {"resolution": "not_done"})
    await admin.ok("POST", f"{path}/retry")


async def test_another_items_lease_does_nothing(service, admin, held):
    await admin.add()
    other = await admin.claim()
    await service.expire(held)
    assert await refused_result(admin, held | {"lease": other["lease"]}) == "lease_lost"
    assert await endings(admin, held) == [("retried", False), ("new", False)]


async def test_postponing_costs_no_retry_and_a_repeat_does_not_disturb_the_next_claim(admin, held):
    await admin.report(held, "postponed", defer_until=PAST, checkpoint=[1])
    again = await admin.claim()
    assert (again["id"], again["retry_number"], again["checkpoint"]) == (held["id"], 0, [1])
    await admin.report(held, "postponed", defer_until=PAST, checkpoint=[1])
    assert await refused_result(admin, held) == "lease_lost"
    await admin.report(again)


@pytest.mark.parametrize("ending", ["expires", "fails"])
async def test_past_the_point_of_no_return_nothing_is_retried(service, admin, held, ending):
    await admin.beat(held, no_return=True)
    assert await refused_result(admin, held, outcome="postponed", defer_until=PAST) == "past_no_return"
    await (service.expire(held) if ending == "expires" else admin.fail(held))
    assert await endings(admin, held) == [("abandoned" if ending == "expires" else "failed", True)]
    settled = await admin.ok("POST", f"/items/{held['id']}/settle", {"resolution": "done"})
    assert (settled["resolution"], settled["outcome_unknown"]) == ("done", False)
    assert (await admin.refused(409, "POST", f"/items/{held['id']}/retry"))["code"] == "already_done"


async def test_a_success_refused_for_its_output_keeps_the_lease_and_is_never_redone(service, admin, held):
    assert await refused_result(admin, held, 422, output={"n": 2}) == "schema_violation"
    await admin.beat(held)
    await service.expire(held)
    assert await endings(admin, held) == [("abandoned", True)]


async def test_a_timeout_asks_the_robot_to_stop_and_is_retried_once_it_has(admin):
    await admin.queue(timeout_seconds=1, retry={"only_codes": ["timeout"]})
    await admin.add()
    item = await admin.claim()

    async def asked_to_stop():
        return (await admin.beat(item))["stop_requested"]

    await eventually(asked_to_stop)
    assert await endings(admin, item) == [("in_progress", False)]
    await admin.fail(item, code="interrupted")
    assert [(link["status"], link["error"] and link["error"]["code"]) for link in await admin.chain(item)] == [
        ("retried", "timeout"),
        ("new", None),
    ]


async def test_a_stopped_item_may_still_succeed_but_not_pass_the_point_of_no_return(admin, held):
    await admin.ok("POST", f"/items/{held['id']}/stop")
    await admin.refused(409, "POST", f"/items/{held['id']}/heartbeat", {"lease": held["lease"], "no_return": True})
    await admin.report(held)
    assert await endings(admin, held) == [("successful", False)]


async def test_a_stopped_item_whose_robot_says_nothing_fails_with_no_retry(admin, held):
    await admin.ok("POST", f"/items/{held['id']}/stop", {"grace_seconds": 0})
    (item,) = await eventually(lambda: admin.items(status="failed"))
    assert item["error"]["code"] == "stopped"
    assert len(await admin.chain(held)) == 1


async def test_a_success_between_the_sweeps_read_and_its_write_is_not_reopened(service, admin, held):
    lease = parse_lease(held["lease"])
    await admin.report(held)
    expiry = Report(held["id"], lease.queue_id, lease.token, "expired")
    assert await service.db.fetchval("SELECT recorded FROM record_reports($1)", [expiry]) == []
    assert await endings(admin, held) == [("successful", False)]


async def test_a_result_that_meets_a_heartbeat_in_flight_is_recorded(service, admin, held):
    async with service.db.transaction() as conn:
        await conn.execute("UPDATE leases SET until = until + interval '1 minute'")
        result = asyncio.create_task(admin.report(held))
        await asyncio.sleep(0.1)
    await result
    assert await endings(admin, held) == [("successful", False)]


async def test_one_lease_that_cannot_be_ended_does_not_stop_the_sweep(service, admin):
    await admin.queue()
    await admin.bulk([{"data": {}}] * 3)
    first, stuck, third = (item["id"] for item in (await admin.ask(limit=3))["items"])
    await service.db.execute(f"ALTER TABLE results ADD CHECK (item_id <> {stuck})")
    await service.db.execute("UPDATE leases SET until = now() - interval '1 hour'")
    await eventually(lambda: service.db.fetchval("SELECT count(*) = 2 FROM results"))
    assert [item["id"] for item in await admin.items(status="abandoned")] == [third, first]


async def test_leases_get_time_for_a_heartbeat_after_an_outage(service, admin, held):
    async with service.db.transaction() as conn:
        await conn.execute("UPDATE expiry_watch SET looked_at = now() - interval '10 minutes'")
        await conn.execute("UPDATE leases SET until = now() - interval '9 minutes'")
    await eventually(lambda: service.db.fetchval("SELECT looked_at > now() - interval '1 minute' FROM expiry_watch"))
    assert await service.db.fetchval("SELECT until > now() FROM leases")
    await admin.report(held)


async def test_a_repeated_heartbeat_stores_its_logs_and_steps_once(service, admin, held):
    step = {"name": "send", "service": "mail", "started_at": PAST, "finished_at": PAST}
    for _ in range(2):
        await admin.beat(held, logs=[{"message": "hello\0", "at": PAST}], steps=[step])
    assert await service.db.fetchval("SELECT ARRAY[(SELECT count(*) FROM item_logs), count(*)] FROM item_steps") == [
        1,
        1,
    ]
