import asyncio
import json
from datetime import datetime

import pytest

LINKS = ("retry_number", "ancestor_id", "manual_retry_number", "manual_ancestor_id")


async def statuses(admin, item):
    return [link["status"] for link in await admin.chain(item)]


async def test_a_chain_of_automatic_and_manual_retries(admin):
    await admin.queue(retry={"max_retries": 1}, encrypted=True)
    first = await admin.add(data={"n": 1}, reference="A", priority="high", due_at="2090-01-01T00:00:00Z")
    for _ in range(2):
        await admin.fail(await admin.claim())
        await admin.fail(last := await admin.claim())
        await admin.ok("POST", f"/items/{last['id']}/retry")
    chain = await admin.chain(first)
    a, b, c, d, _ = (item["id"] for item in chain)
    assert [tuple(item[link] for link in LINKS) for item in chain] == [
        (0, None, 0, None),
        (1, a, 0, None),
        (0, None, 1, b),
        (1, c, 1, None),
        (0, None, 2, d),
    ]
    keys = [item["unique_key"] for item in chain]
    assert len(set(keys)) == 5
    assert [item["ancestor_unique_key"] or item["manual_ancestor_unique_key"] for item in chain] == [None, *keys[:4]]
    assert [item["status"] for item in chain] == ["retried"] * 4 + ["new"]
    assert all(item["error"]["reason"] == "it broke" for item in chain[:4])
    for field in ("key", "data", "reference", "priority", "due_at"):
        assert all(item[field] == first[field] for item in chain)


@pytest.mark.parametrize(
    ("policy", "error", "retried"),
    [
        ({}, {"kind": "business"}, False),
        ({"failed": False}, {}, False),
        ({"only_codes": ["503"]}, {"code": "503"}, True),
        ({"only_codes": ["503"]}, {"code": 503}, True),
        ({"only_codes": ["503"]}, {"code": "401"}, False),
        ({"only_codes": ["503"]}, {}, False),
        ({"only_codes": ["503"], "never_codes": ["503"]}, {"code": "503"}, False),
        ({"never_codes": ["401"]}, {}, True),
    ],
)
async def test_what_is_retried(admin, policy, error, retried):
    await admin.queue(retry=policy)
    item = await admin.add()
    await admin.fail(await admin.claim(), **error)
    assert await statuses(admin, item) == (["retried", "new"] if retried else ["failed"])


@pytest.mark.parametrize(
    ("backoff", "waits"),
    [
        ({"kind": "fixed"}, [60, 60, 60]),
        ({"kind": "linear", "increment_seconds": 5}, [60, 65, 70]),
        ({"kind": "exponential", "max_seconds": 200}, [60, 120, 200]),
    ],
)
async def test_back_off(admin, backoff, waits):
    await admin.queue()
    first = await admin.add(retry={"max_retries": 3, "backoff": backoff})
    for wait in waits:
        await admin.fail(await admin.claim())
        failed, retry = (await admin.chain(first))[-2:]
        gap = datetime.fromisoformat(retry["defer_until"]) - datetime.fromisoformat(failed["finished_at"])
        assert gap.total_seconds() == wait
        await admin.ok("PATCH", f"/items/{retry['id']}", {"defer_until": None})


async def test_the_policy_in_force_at_the_failure_decides(admin):
    await admin.queue()
    early, late = await admin.add(), await admin.add()
    await admin.fail(await admin.claim())
    held = await admin.claim()
    await admin.ok("PATCH", "/queues/q", {"retry": {"max_retries": 1}})
    await admin.fail(held)
    assert (await statuses(admin, early), await statuses(admin, late)) == (["failed"], ["retried", "new"])


async def test_overlapping_repeats_make_one_retry(admin):
    await admin.queue(retry={"max_retries": 1})
    await admin.add()
    item = await admin.claim()
    await asyncio.gather(*(admin.fail(item) for _ in range(6)))
    await admin.refused(409, "POST", f"/items/{item['id']}/result", {"lease": item["lease"], "outcome": "successful"})
    await admin.fail(last := await admin.claim())
    replies = await asyncio.gather(*(admin.post(f"/items/{last['id']}/retry") for _ in range(6)))
    assert sorted(reply.status_code for reply in replies) == [201] + [409] * 5
    assert await statuses(admin, item) == ["retried", "retried", "new"]


async def test_a_chain_owns_its_reference_until_it_is_deleted(admin):
    await admin.queue(unique_references=True)
    fresh = {"data": {}, "reference": "A"}
    first = await admin.add(data={"centre": "?"}, reference="A")
    await admin.fail(await admin.claim())
    retry = await admin.ok("POST", f"/items/{first['id']}/retry", {"data": {"centre": "42"}})
    assert (retry["data"], (await admin.item(first))["data"]) == ({"centre": "42"}, {"centre": "?"})
    await admin.refused(409, "POST", "/queues/q/items", fresh)
    await admin.fail(await admin.claim())
    await admin.ok("DELETE", f"/items/{first['id']}")
    usurper = await admin.add(reference="A")
    assert (await admin.refused(409, "POST", f"/items/{retry['id']}/retry"))["item_id"] == usurper["id"]
    await admin.ok("DELETE", f"/items/{usurper['id']}")
    await admin.ok("POST", f"/items/{retry['id']}/retry")
    await admin.ok("DELETE", f"/items/{retry['id']}")
    await admin.refused(409, "POST", "/queues/q/items", fresh)


async def test_retries_wait_while_the_queue_is_paused(admin):
    await admin.queue()
    await admin.bulk([{"data": {}}] * 5)
    failed = (await admin.ask(limit=3))["items"]
    for item in failed:
        await admin.fail(item)
    await admin.ok("PATCH", "/queues/q", {"paused": True})
    for item in failed:
        await admin.ok("POST", f"/items/{item['id']}/retry")
    assert (await admin.ask(limit=9))["items"] == []
    await admin.ok("PATCH", "/queues/q", {"paused": False})
    assert len((await admin.ask(limit=9))["items"]) == 5


async def test_a_failure_is_recorded_whatever_it_carries(admin):
    await admin.queue(schemas={"output": {"required": ["number"]}})
    await admin.add()
    item = await admin.claim()
    error = {"code": "a\0", "reason": "bad\0byte \udc80 😀", "details": "start" + "x" * 2_000_000 + "end"}
    body = {"lease": item["lease"], "outcome": "failed", "error": error, "output": {}}
    assert (await admin.post(f"/items/{item['id']}/result", content=json.dumps(body))).status_code == 200
    stored = (await admin.item(item))["error"]
    assert (stored["code"], stored["reason"]) == (r"a\u0000", r"bad\u0000byte \udc80 😀")
    assert len(stored["details"]) < 101_000
    assert all(part in stored["details"] for part in ("start", "[cut", "end", "output was not kept"))


async def test_an_edit_merges_moves_the_item_and_tells_of_a_clash(admin):
    await admin.queue(schemas={"data": {"properties": {"n": {"type": "integer"}}}})
    await admin.add()
    item = (await admin.post("/queues/q/items", content=b'{"data":{"price":1.10,"n":1,"old":1}}')).json()
    path = f"/items/{item['id']}"
    edited = await admin.patch(path, json={"priority": "critical", "data": {"n": 2, "old": None}, "version": 1})
    assert b'"data":{"price":1.10,"n":2}' in edited.content
    assert (await admin.refused(409, "PATCH", path, {"priority": "low", "version": 1}))["code"] == "stale_edit"
    assert (await admin.refused(422, "PATCH", path, {"data": {"n": "x"}}))["field"] == "data.n"
    await admin.refused(422, "PATCH", path, {"status": "successful"})
    assert (await admin.claim())["id"] == item["id"]
    await admin.refused(409, "PATCH", path, {"priority": "low"})
    await admin.refused(409, "DELETE", path)


async def test_deleting_an_earlier_attempt_during_a_retry_leaves_the_reference_taken(service, admin):
    await admin.queue(unique_references=True, retry={})
    await admin.add(reference="A")
    for _ in range(2):
        await admin.fail(last := await admin.claim())
    first, _ = await admin.chain(last)
    async with service.db.transaction() as retrying:
        await retrying.execute("SELECT FROM retake_references($1)", [last["id"]])
        await retrying.execute("SELECT enqueue(add_successors($1, '{}', true), true)", [last["id"]])
        deleting = asyncio.create_task(admin.ok("DELETE", f"/items/{first['id']}"))
        await asyncio.wait([deleting], timeout=0.2)
    await deleting
    await admin.refused(409, "POST", "/queues/q/items", {"data": {}, "reference": "A"})
