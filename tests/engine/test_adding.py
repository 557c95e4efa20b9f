import asyncio
from datetime import datetime, timedelta

import pytest


@pytest.mark.parametrize("encrypted", [False, True])
async def test_data_comes_back_as_it_was_sent(admin, encrypted):
    await admin.queue(encrypted=encrypted)
    data = rb'{"z":1.10,"lines":[{"sku":"A","qty":2}],"p.o.#":"7","big":123456789012345678901234567890,"nul":"\u0000"}'
    added = await admin.post("/queues/q/items", content=b'{"data":%b}' % data)
    read = await admin.get(f"/items/{added.json()['id']}")
    claimed = await admin.post("/claims", json={"queues": ["q"]})
    assert added.status_code == 201
    assert added.json() == read.json()
    assert all(data in reply.content for reply in (added, read, claimed))


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        (b"{", 400, "JSON"),
        (b'{"data":{"a":"\xff"}}', 400, "UTF-8"),
        (rb'{"data":{"a":"\ud83d"}}', 400, "half a character"),
        (b"\xef\xbb\xbf{}", 422, "`data` is required"),
        (b"{}", 422, "data"),
        (b'{"data":[1]}', 422, "data"),
        (b'{"data":{},"priority":"urgent"}', 422, "priority"),
        (rb'{"data":{},"reference":"a\u0000"}', 422, "reference"),
        (b'{"data":{},"due_at":"2027-01-01T00:00:00"}', 422, "due_at"),
        (b'{"data":{},"due_at":"0001-01-01T00:00:00+05:00"}', 422, "due_at"),
        (b'{"data":{"a":%b%b}}' % (b"[" * 64, b"]" * 64), 422, "nested"),
        (b'{"data":{"a":%b%b}}' % (b"[" * 100_000, b"]" * 100_000), 422, "nested"),
        (b'{"data":{"a":"%b"}}' % (b"x" * 2**20), 413, "data"),
        (b'{"data":{"a":"%b"}}' % (b"x" * 2**23), 413, "limit"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_bad_item_is_refused_with_the_cause(admin, body, status, named):
    await admin.queue()
    reply = await admin.post("/queues/q/items", content=body)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert named in reply.json()["detail"]
    assert await admin.items() == []


async def test_brackets_inside_text_are_not_nesting(admin):
    await admin.queue()
    assert (await admin.add(data={"text": '\\"' + "[" * 200}))["status"] == "new"


async def test_twenty_clients_add_one_reference_once(admin):
    await admin.queue(unique_references=True)
    body = {"data": {}, "reference": "C"}
    replies = await asyncio.gather(*(admin.post("/queues/q/items", json=body) for _ in range(20)))
    (item,) = await admin.items()
    assert sorted(reply.status_code for reply in replies) == [201] + [409] * 19
    assert {reply.json()["item_id"] for reply in replies if reply.status_code == 409} == {item["id"]}


async def test_a_request_that_the_database_refuses_does_not_fail_its_neighbours(service, admin):
    await admin.queue()
    await service.db.execute("ALTER TABLE items ADD CHECK (reference <> 'bad')")
    references = [*map(str, range(15)), "bad", *map(str, range(15, 30))]
    replies = await asyncio.gather(
        *(admin.post("/queues/q/items", json={"data": {}, "reference": r}) for r in references)
    )
    assert [reply.status_code == 201 for reply in replies] == [reference != "bad" for reference in references]
    assert len(await admin.items()) == 30


@pytest.mark.parametrize("unique", [False, True])
async def test_repeats_of_an_add_get_the_first_item(admin, unique):
    await admin.queue(unique_references=unique)
    body, key = {"data": {"n": 1}, "reference": "A"}, {"Idempotency-Key": "k"}
    items = await asyncio.gather(*(admin.ok("POST", "/queues/q/items", body, headers=key) for _ in range(10)))
    assert {item["id"] for item in items} == {item["id"] for item in await admin.items()}
    assert len(await admin.items()) == 1
    problem = await admin.refused(422, "POST", "/queues/q/items", {**body, "reference": "B"}, headers=key)
    assert problem["code"] == "idempotency_key_reused"


async def test_an_sla_counts_from_when_the_item_may_be_worked(admin):
    await admin.queue(sla={"seconds": 100, "risk_seconds": 60})
    now = await admin.add()
    assert datetime.fromisoformat(now["due_at"]) - datetime.fromisoformat(now["created_at"]) == timedelta(seconds=100)
    later = await admin.add(defer_until="2090-01-01T01:00:00+01:00")
    assert (later["risk_at"], later["due_at"]) == ("2090-01-01T00:01:00Z", "2090-01-01T00:01:40Z")
    assert (await admin.add(due_at="2080-01-01T00:00:00Z"))["due_at"] == "2080-01-01T00:00:00Z"
    on_hold = {"data": {}, "defer_until": "9999-12-31T23:59:00Z"}
    assert (await admin.refused(422, "POST", "/queues/q/items", on_hold))["field"] == "defer_until"
    assert len(await admin.items()) == 3


async def test_priority_rules_apply_only_when_no_priority_is_given(admin):
    rules = [
        {"field": "order/type", "equals": "rush", "priority": "high"},
        {"field": "n", "equals": 1, "priority": "low"},
    ]
    await admin.queue(priority_rules=rules)
    rush = {"order": {"type": "rush"}}
    added = [await admin.add(data=data) for data in (rush, {"n": "1"}, {"n": True}, {"order": 5})]
    assert [item["priority"] for item in added] == ["high", "low", "normal", "normal"]
    assert (await admin.add(data=rush, priority="very_low"))["priority"] == "very_low"


ROWS = [{"data": {}, "reference": "A"}, {"data": {}, "reference": "B"}, {"data": {}, "reference": "A"}]
ROWS += [{"data": {}, "reference": "C"}, {"data": {}, "reference": "D", "priority": 9}]


@pytest.mark.parametrize(
    ("mode", "status", "stored", "bad_rows"),
    [
        ("all_or_nothing", 422, "", [3, 5]),
        ("independent", 200, "ABC", [3, 5]),
        ("stop_on_first_failure", 200, "AB", [3]),
    ],
)
async def test_bulk_modes(admin, mode, status, stored, bad_rows):
    await admin.queue(unique_references=True)
    reply = await admin.post("/queues/q/items/bulk", json={"items": ROWS, "mode": mode})
    report, items = reply.json(), await admin.items(order="oldest")
    assert (reply.status_code, report["added"], report["rejected"]) == (status, len(stored), len(bad_rows))
    assert [problem["row"] for problem in report["problems"]] == bad_rows
    assert "row 1" in report["problems"][0]["detail"]
    assert report["problems"][0].get("item_id") == (items[0]["id"] if items else None)
    assert [(item["reference"], item["batch_id"]) for item in items] == [(r, report["batch_id"]) for r in stored]


async def test_overlapping_repeats_of_a_bulk_add_make_one_batch(admin):
    await admin.queue(encrypted=True)
    body = {"items": [{"data": {"n": n}} for n in range(2500)]}
    send = lambda: admin.ok("POST", "/queues/q/items/bulk", body, headers={"Idempotency-Key": "k"})  # noqa: E731
    first, second = await asyncio.gather(send(), send())
    assert first == second
    claimed = [item["data"]["n"] for _ in range(4) for item in (await admin.ask(limit=1000))["items"]]
    assert claimed == list(range(2500))


@pytest.mark.parametrize("encrypted", [False, True])
async def test_a_key_does_not_outlive_its_queue(admin, encrypted):
    for _ in range(2):
        await admin.queue(encrypted=encrypted)
        for path, body in [("items", {"data": {}}), ("items/bulk", {"items": [{"data": {}}]})] * 2:
            await admin.ok("POST", f"/queues/q/{path}", body, headers={"Idempotency-Key": "k"})
        assert len(await admin.items()) == 2
        await admin.ok("DELETE", "/queues/q?force=true")


async def test_what_a_person_adds_is_audited_and_what_a_robot_adds_is_not(service, admin):
    await admin.queue()
    item = await admin.add()
    await (await service.robot()).add()
    (entry,) = (await admin.ok("GET", "/audit?filter=action eq 'item.add'"))["items"]
    assert (entry["account"], entry["target"], entry["detail"]["item_ids"]) == ("admin", "q", [item["id"]])
