from functools import partial

from tests.access import people
from tests.access.people import person

listed = partial(people.listed, field="id")


async def test_a_review_goes_from_assignment_to_verdict(service, admin):
    await admin.ok("POST", "/folders", {"path": "HR"})
    await admin.queue()
    ana, _, _ = (
        await person(service, "Ana", ("reviewer", "Shared")),
        await person(service, "viewer", ("viewer", "Shared")),
        await person(service, "far", ("reviewer", "HR")),
    )
    robot = await service.robot()
    await admin.bulk([{"data": {}}] * 5)
    claimed = (await robot.ask(limit=4))["items"]
    await robot.beat(claimed[2], no_return=True)
    for item in claimed:
        await robot.fail(item)

    assert await listed(ana, "/queues/q/reviewers", field="name") == ["admin", "Ana"]
    for name in ("viewer", "far", "robot", "nobody"):
        refusal = await admin.refused(422, "PATCH", "/items/1/review", {"reviewer": name})
        assert refusal["code"] == "reviewer_not_eligible"
    await robot.refused(403, "PATCH", "/items/1/review", {"status": "verified"})
    await admin.refused(409, "PATCH", "/items/5/review", {"reviewer": "ana"})
    await admin.ok("POST", "/items/actions", {"action": "assign", "reviewer": "ana", "ids": [1, 2, 3, 4]})
    assert (await listed(ana, "/review-requests"), await listed(admin, "/review-requests")) == ([1, 2, 3, 4], [])

    item = await ana.ok("PATCH", "/items/1/review", {"status": "verified"})
    assert (item["reviewer"], item["review_status"]) == ("Ana", "verified")
    await ana.ok("POST", "/items/2/retry")
    assert (await ana.refused(409, "PATCH", "/items/3/review", {"status": "verified"}))["code"] == "outcome_unknown"
    await ana.ok("PATCH", "/items/3/review", {"status": "in_review"})
    assert (await admin.ok("PATCH", "/items/4/review", {"reviewer": None}))["reviewer"] is None
    assert await listed(ana, "/review-requests") == [3]
    await admin.ok("DELETE", "/queues/q?force=true")
    assert await listed(ana, "/review-requests") == []


async def test_only_its_author_changes_a_comment(service, admin):
    await admin.ok("POST", "/folders", {"path": "HR"})
    await admin.queue(encrypted=True)
    ana, far = await person(service, "ana", ("reviewer", "Shared")), await person(service, "far", ("reviewer", "HR"))
    await admin.add()
    await admin.fail(await admin.claim())
    await ana.ok("POST", "/items/1/comments", {"text": "Asked the supplier"})
    for text in (" ", "a\0"):
        await ana.refused(422, "POST", "/items/1/comments", {"text": text})
    await admin.refused(403, "PATCH", "/comments/1", {"text": "x"})
    await admin.refused(403, "DELETE", "/comments/1")
    assert (await far.refused(404, "DELETE", "/comments/1"))["code"] == "comment_not_found"
    assert (await ana.ok("PATCH", "/comments/1", {"text": "The supplier agrees"}))["edited_at"]
    await admin.ok("POST", "/items/1/retry")
    assert await listed(admin, "/items/2/comments", field="text", filter="author eq 'ANA'") == ["The supplier agrees"]
    assert b"supplier" not in await service.db.fetchval("SELECT text FROM item_comments")
    await ana.ok("DELETE", "/comments/1")
    assert await listed(admin, "/items/1/comments") == []


async def test_exceptions_are_grouped_by_cause_and_each_filter_selects_its_group(service, admin):
    await admin.queue(encrypted=True)
    await admin.bulk([{"data": {}}] * 10)
    items = (await admin.ask(limit=10))["items"]
    for item in items[:5]:
        await admin.fail(item, "business", reason=f"No cost centre {item['id']}")
    for item in items[5:7]:
        await admin.fail(item, code="it's 503", reason="ERP is down")
    await admin.beat(items[7], no_return=True)
    await admin.fail(items[7], code="it's 503", reason="ERP is down")
    await service.expire(items[8])
    await admin.ok("POST", "/items/5/settle", {"resolution": "done"})

    first = await admin.ok("GET", "/queues/q/exceptions", params={"limit": 3})
    groups = first["items"] + (await admin.ok("GET", "/exceptions", params={"cursor": first["next_cursor"]}))["items"]
    assert [(group["count"], group["code"], group["outcome_unknown"]) for group in groups] == [
        (4, None, False),
        (2, "it's 503", False),
        (1, "lease_expired", False),
        (1, "it's 503", True),
    ]
    assert groups[0]["reason"] == "No cost centre 4"
    assert [await listed(admin, "/items", filter=group["filter"]) for group in groups] == [
        [4, 3, 2, 1],
        [7, 6],
        [9],
        [8],
    ]
    (narrowed,) = await listed(admin, "/exceptions", field="filter", filter="id eq 1 or id eq 2")
    assert await listed(admin, "/items", filter=narrowed) == [2, 1]


async def test_a_clone_is_new_work(admin):
    await admin.queue(unique_references=True)
    source = await admin.add(data={"a": 1, "b": 2}, reference="A", priority="high", due_at="2020-01-01T00:00:00Z")
    assert (await admin.refused(409, "POST", "/items/1/clone"))["code"] == "duplicate_reference"
    change, key = {"reference": "B", "data": {"b": None}}, {"Idempotency-Key": "k"}
    clone = await admin.ok("POST", "/items/1/clone", change, headers=key)
    assert await admin.ok("POST", "/items/1/clone", change, headers=key) == clone
    assert (clone["data"], clone["priority"], clone["due_at"]) == ({"a": 1}, "high", None)
    assert clone["key"] != source["key"]
    assert await listed(admin, "/items/1/timeline", field="detail") == [None, {"clone_id": clone["id"]}]

    await admin.beat(running := await admin.claim(), no_return=True)
    await admin.fail(running)
    assert (await admin.refused(409, "POST", "/items/1/clone", {"reference": "C"}))["code"] == "outcome_unknown"


async def test_the_timeline_logs_and_steps_tell_a_chains_story(service, admin):
    await admin.queue(encrypted=True, breaker={"failures": 1})
    robot = await service.robot()
    await admin.add(data={"n": 1})
    item = await robot.claim()
    step = {"name": "post", "started_at": "2027-01-01T00:00:00Z", "finished_at": "2027-01-01T00:00:01Z"}
    await robot.beat(item, logs=["opened", {"message": "no ERP", "level": "error"}], steps=[step, step | {"name": "b"}])
    await robot.fail(item, reason="ERP is down")
    await admin.ok("POST", "/items/1/comments", {"text": "On it"})
    await admin.ok("POST", "/items/1/retry", {"data": {"n": 2}})
    await service.db.execute("UPDATE breakers SET probe_at = now()")
    await robot.fail(await robot.claim(wait_seconds=10), reason="Still down")
    await admin.ok("PATCH", "/items/2", {"priority": "low"})
    await admin.ok("POST", "/items/2/attachments?name=a.txt", content=b"x")
    await admin.ok("DELETE", "/items/2")

    first = await admin.ok("GET", "/items/2/timeline", params={"limit": 5})
    rest = await admin.ok("GET", "/items/1/timeline", params={"cursor": first["next_cursor"]})
    assert [(e["item_id"], e["kind"], e["by"], e["detail"]) for e in first["items"] + rest["items"]] == [
        (1, "created", None, None),
        (1, "started", "robot", None),
        (1, "failed", "robot", {"kind": "application", "code": None, "reason": "ERP is down", "details": None}),
        (1, "comment", "admin", {"id": 1, "text": "On it"}),
        (1, "retry", "admin", {"successor_id": 2, "before": {"data": {"n": 1}}, "after": {"data": {"n": 2}}}),
        (2, "created", None, None),
        (2, "outage", "robot", {"reason": "Still down", "details": None}),
        (2, "edit", "admin", {"before": {"priority": "normal"}, "after": {"priority": "low"}}),
        (2, "attachment", "admin", {"id": 1, "name": "a.txt"}),
        (2, "delete", "admin", None),
    ]
    assert await listed(admin, "/items/1/logs", field="message") == ["opened", "no ERP"]
    assert await listed(admin, "/items/1/logs", field="message", filter="level ge 'warning'") == ["no ERP"]
    await admin.refused(400, "GET", "/items/1/logs", params={"filter": "contains(message, 'ERP')"})
    one = await admin.ok("GET", "/items/1/steps", params={"limit": 1})
    other = await listed(admin, "/items/1/steps", field="name", cursor=one["next_cursor"])
    assert sorted([one["items"][0]["name"], *other]) == ["b", "post"]


async def test_a_reviewer_may_have_the_permissions_from_two_roles(service, admin):
    await admin.queue()
    await admin.ok("POST", "/roles", {"name": "editor", "permissions": ["items.edit"]})
    await person(service, "both", ("viewer", "Shared"), ("editor", "Shared"))
    await person(service, "blind", ("editor", "Shared"))
    assert await listed(admin, "/queues/q/reviewers", field="name") == ["admin", "both"]
