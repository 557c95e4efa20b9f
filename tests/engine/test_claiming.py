import asyncio
import itertools
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from msgspec.structs import replace

from relevo.base.duties import wait_for_turn
from relevo.items import upkeep, wakeups
from relevo.items.working import results
from tests.support.service import eventually

SOON, LATER = "2090-01-01T00:00:00Z", "2091-01-01T00:00:00Z"


async def references(api, *queues, **options):
    return "".join(item["reference"] for item in (await api.ask(*queues, **{"limit": 100} | options))["items"])


async def someone_waits(service):
    async def check():
        return bool(service.engine.wakeups._waiters)

    await eventually(check)


@pytest.mark.parametrize(("order", "expected"), [("priority", "EDCAFB"), ("deadline", "DCBEAF")])
@pytest.mark.parametrize("set_later", [False, True])
async def test_claim_order(admin, order, expected, set_later):
    await admin.queue(order={"priority": "deadline", "deadline": "priority"}[order] if set_later else order)
    await admin.add(reference="A")
    await admin.add(reference="B", priority="low", due_at=SOON)
    await admin.add(reference="C", due_at=LATER)
    await admin.add(reference="D", due_at=SOON)
    await admin.add(reference="E", priority="critical")
    await admin.add(reference="F")
    await admin.ok("PATCH", "/queues/q", {"order": order})
    assert await references(admin) == expected


async def test_an_empty_claim_says_why(admin):
    await admin.queue()
    assert (await admin.ask())["idle"] == {"reason": "empty", "next_at": None}
    await admin.add(defer_until=SOON)
    assert (await admin.ask())["idle"] == {"reason": "deferred", "next_at": SOON}
    assert (await admin.ask(reference="other"))["idle"]["reason"] == "empty"
    await admin.bulk([{"data": {}, "group": "g"}] * 2)
    await admin.claim()
    assert (await admin.ask())["idle"]["reason"] == "blocked"
    await admin.ok("PATCH", "/queues/q", {"paused": True})
    assert (await admin.ask())["idle"]["reason"] == "paused"


async def test_a_deferred_item_is_handed_out_when_due_and_never_early(admin):
    await admin.queue()
    due = datetime.now(UTC) + timedelta(seconds=0.7)
    await admin.add(defer_until=due.isoformat())
    item = await admin.item(await admin.claim(wait_seconds=30))
    assert datetime.fromisoformat(item["started_at"]) >= due


async def test_a_waiting_claim_gets_an_item_added_later_or_a_queue_resumed(service, admin):
    await admin.queue()
    waiting = asyncio.create_task(admin.claim(wait_seconds=30))
    await someone_waits(service)
    assert (await admin.add())["id"] == (await waiting)["id"]
    await admin.ok("PATCH", "/queues/q", {"paused": True})
    item = await admin.add()
    waiting = asyncio.create_task(admin.claim(wait_seconds=30))
    await someone_waits(service)
    await admin.ok("PATCH", "/queues/q", {"paused": False})
    assert (await waiting)["id"] == item["id"]


async def test_an_add_and_the_claim_that_waits_for_it_share_a_commit(service, admin, monkeypatch):
    monkeypatch.setattr(wakeups, "LOOK_EVERY_SECONDS", 600)
    await admin.queue(unique_references=True)
    first = {"json": {"data": {}, "reference": "a"}, "headers": {"Idempotency-Key": "k"}}
    await admin.post("/queues/q/items", **first)
    taken = await admin.claim()
    waiting = asyncio.create_task(admin.claim(wait_seconds=30))
    await someone_waits(service)
    assert (await admin.post("/queues/q/items", **first)).json()["id"] == taken["id"]
    await admin.refused(409, "POST", "/queues/q/items", first["json"])
    await someone_waits(service)
    added = await admin.add(reference="b")
    assert (await admin.item(await waiting))["started_at"] == added["created_at"]


async def test_a_waiting_claim_whose_caller_has_gone_takes_nothing(service, admin):
    await admin.queue()
    with suppress(httpx.ReadTimeout):
        await admin.post("/claims", json={"queues": ["q"], "wait_seconds": 30}, timeout=0.3)

    async def nobody_waits():
        return not service.engine.wakeups._waiters

    await eventually(nobody_waits)
    assert (await admin.add())["id"] == (await admin.claim())["id"]


async def test_a_claim_can_be_narrowed_by_reference(admin):
    await admin.queue()
    await admin.bulk([{"data": {}, "reference": reference} for reference in ("a1", "b%", "b2", "c")])
    assert await references(admin, reference="c") == "c"
    assert await references(admin, reference_prefix="b%") == "b%"
    assert await references(admin) == "a1b2"


async def test_one_call_reports_and_claims_and_sees_its_own_retry(admin):
    await admin.queue(retry={"max_retries": 1})
    await admin.add()
    item = await admin.claim()
    results = [{"id": item["id"], "lease": lease, "outcome": "failed"} for lease in ("nonsense", item["lease"])]
    reply = await admin.ask(results=results)
    assert [(verdict["ok"], verdict.get("code")) for verdict in reply["results"]] == [
        (False, "lease_lost"),
        (True, None),
    ]
    assert [(retry["key"], retry["retry_number"]) for retry in reply["items"]] == [(item["key"], 1)]


async def test_repeats_of_a_claim_get_its_live_leases(admin):
    await admin.queue()
    await admin.bulk([{"data": {}}] * 9)
    body, key = {"queues": ["q"], "limit": 2}, {"Idempotency-Key": "k"}
    replies = await asyncio.gather(*(admin.ok("POST", "/claims", body, headers=key) for _ in range(4)))
    first, second = replies[0]["items"]
    assert all(reply == replies[0] for reply in replies)
    await admin.report(first)
    assert (await admin.ok("POST", "/claims", body, headers=key))["items"] == [second]
    await admin.refused(422, "POST", "/claims", {**body, "limit": 1}, headers=key)


async def test_a_locked_item_does_not_make_a_queue_look_empty(service, admin):
    await admin.queue()
    item = await admin.add()
    async with service.db.transaction() as conn:
        await conn.execute("SELECT FROM waiting FOR UPDATE")
        claim = asyncio.create_task(admin.claim())
        await asyncio.sleep(0.1)
    assert (await claim)["id"] == item["id"]


async def fill(admin, **queues):
    for name, priority in queues.items():
        await admin.queue(name)
        await admin.bulk([{"data": {}, "reference": name, "priority": priority}] * 12, name)


async def test_strategies_over_several_queues(service, admin):
    await fill(admin, a="normal", b="normal", c="low")
    await admin.add("c", reference="C", priority="high")
    assert await references(admin, *"abc", limit=3) == "Caa"
    assert await references(admin, *"abc", limit=3, strategy="round_robin") == "aba"
    robot = await service.robot(strategy="round_robin")
    assert [await references(robot, *"abc", limit=1) for _ in range(4)] == list("baba")


async def test_fair_claims_give_queues_equal_working_time(service, admin):
    await fill(admin, slow="critical", quick="very_low")
    worked = {"slow": 0, "quick": 0}
    for _ in range(14):
        item = await admin.claim("slow", "quick", strategy="fair")
        seconds = 50 if item["queue"] == "slow" else 10
        await service.db.execute("UPDATE leases SET started_at = now() - make_interval(secs => $1)", seconds)
        await admin.report(item)
        worked[item["queue"]] += seconds
        assert abs(worked["slow"] - worked["quick"]) <= 50


async def test_aging_lifts_an_item_one_level_a_period_up_to_the_ceiling(service, admin):
    await admin.queue(aging={"every_seconds": 60, "up_to": "high"})
    for reference, priority in zip("ABCD", ("critical", "normal", "very_low", "very_low"), strict=True):
        item = await admin.add(reference=reference, priority=priority)
        waited = {"C": 61, "D": 6000}.get(reference, 0)
        await service.db.execute(
            "UPDATE waiting SET since = since - $2::interval, lift_at = lift_at - $2 WHERE item_id = $1",
            item["id"],
            timedelta(seconds=waited),
        )
    await admin.add(reference="E", priority="low")
    await eventually(lambda: service.db.fetchval("SELECT count(*) = 0 FROM waiting WHERE lift_at <= now()"))
    assert await references(admin) == "ADBCE"


async def test_a_claim_over_queues_of_both_orders_keeps_each_queues_own(admin):
    await admin.queue("d", order="deadline")
    await admin.queue("p")
    await admin.add("d", reference="D", priority="critical")
    await admin.add("d", reference="C", priority="low", due_at=SOON)
    await admin.add("p", reference="B")
    await admin.add("p", reference="A", priority="high")
    assert await references(admin, "d", "p") == "ABCD"


async def test_a_claim_of_large_items_is_cut_short_and_the_rest_keep_their_order(service, admin):
    await admin.queue(aging={"every_seconds": 3600})
    await admin.bulk([{"data": {"text": "x" * 1_000_000}, "reference": "."}] * 69)
    await service.db.execute(
        "UPDATE items SET created_at = now() - interval '90 minutes';"
        "UPDATE waiting SET since = now() - interval '90 minutes', lift_at = now(); SELECT lift_aged(100)"
    )
    await admin.add(reference="!", priority="high")
    assert [await references(admin), await references(admin)] == ["." * 67, "..!"]


async def test_a_repeated_claim_waits_out_the_leases_of_a_queue_that_was_replaced(service, admin):
    await admin.queue()
    await admin.add()
    claim = {"body": {"queues": ["q"]}, "headers": {"Idempotency-Key": "k"}}
    await admin.ok("POST", "/claims", **claim)
    async with service.db.transaction() as conn:
        await wait_for_turn(conn, "feed")  # Keeps the deleted queue's rows from being cleared.
        await admin.ok("DELETE", "/queues/q?force=true")
        await admin.queue()
        await admin.refused(503, "POST", "/claims", **claim)
    added = await admin.add()
    while await upkeep.clear_deleted_queues(service.engine) or await service.db.fetchval("SELECT true FROM leases"):
        pass
    assert (await admin.ok("POST", "/claims", **claim))["items"][0]["id"] == added["id"]


async def test_a_result_that_needs_a_second_flush_does_not_make_its_call_claim_twice(service, admin, monkeypatch):
    await admin.queue()
    await admin.bulk([{"data": {}}] * 3)
    first, submit, turns = await admin.claim(), results._submit, itertools.count()

    async def disturbed(engine, request):
        turn = next(turns)
        if turn == 0:  # As when a heartbeat moves the lease's row.
            reply = await submit(engine, replace(request, reports=[]))
            return replace(reply, unrecorded={0})
        if turn == 1:
            await admin.queue("other")
        return await submit(engine, request)

    monkeypatch.setattr(results, "_submit", disturbed)
    reply = await admin.ask(results=[{"id": first["id"], "lease": first["lease"], "outcome": "successful"}])
    assert reply["results"] == [{"id": first["id"], "ok": True}]
    assert [item["id"] for item in await admin.items(status="in_progress")] == [reply["items"][0]["id"]]


async def test_a_claim_over_many_queues_takes_the_best_items_wherever_they_are(admin):
    names = [f"q{n}" for n in range(7)]
    for name in names:
        await admin.queue(name)
        await admin.add(name, reference=name)
    await admin.bulk([{"data": {}, "reference": text, "priority": "high"} for text in "ab"], "q5")
    assert [item["reference"] for item in (await admin.ask(*names, limit=3))["items"]] == ["a", "b", "q0"]
