import asyncio

from msgspec import Raw

from relevo.base.documents import has_more_entries
from relevo.items.tokenless.work import TokenlessWork
from tests.orchestrator.door import SVC, Door

FUTURE = "2099-01-01T00:00:00Z"
BULK = f"Queues/{SVC}BulkAddQueueItems"


async def test_an_item_added_through_one_door_is_finished_through_the_other(door, admin, monkeypatch):
    monkeypatch.delattr("relevo.items.tokenless.work.read_dossier")  # A first claim needs no second look at the item.
    await door.queue()
    added = await admin.add(data={"n": 1}, priority="critical", due_at=FUTURE, reference="r")
    claimed = await door.start()
    assert (claimed["Id"], claimed["Priority"]) == (added["id"], "High")
    assert claimed == await door.item(claimed)
    await door.finish(claimed, IsSuccessful=True, Output={"ok": 1})
    assert (await admin.item(added))["output"] == {"ok": 1}

    theirs = await door.add(SpecificContent={"n": 2})
    assert theirs == await door.item(theirs)
    await admin.report(await admin.claim())
    assert (await door.item(theirs))["Status"] == "Successful"


async def test_only_the_claimant_reports_and_repeats_are_safe(service, door, litestar_app):
    await door.queue(AcceptAutomaticallyRetry=True, MaxNumberOfRetries=3)
    other = Door(await service.robot(), service.url)
    waiting = await door.add()
    assert (await door.finish(waiting, 400, IsSuccessful=True))["errorCode"] == 1852
    item = await door.start()
    assert (await other.finish(item, 409, IsSuccessful=True))["code"] == "not_the_claimant"
    progress = f"QueueItems({item['Id']})/{SVC}SetTransactionProgress"
    await other.refused(409, "POST", progress, {"progress": "mine"})

    await service.db.execute("UPDATE leases SET until = now() + interval '1 hour'")
    await door.ok("POST", progress, {"progress": "half"})
    assert await service.db.fetchval("SELECT until > now() + interval '23 hours' FROM leases")
    await asyncio.gather(*(door.finish(item, IsSuccessful=False) for _ in range(3)))
    await door.finish(item, 409, IsSuccessful=True)
    assert (await door.refused(409, "POST", progress, {"progress": "late"}))["errorCode"] == 1851
    assert [entry["Status"] for entry in await door.list()] == ["Retried", "New"]

    retry = await door.start()
    litestar_app.state.tokenless = TokenlessWork(service.engine)  # As on another server.
    for _ in range(2):
        await door.finish(retry, IsSuccessful=True)
    assert (await door.item(retry))["Status"] == "Successful"


async def test_a_remembered_lease_that_has_ended_is_not_trusted(service, door, admin):
    await door.queue()
    await door.add()
    item = await door.start()
    lease = await service.db.fetchval("SELECT encode(token, 'base64') FROM leases")
    await admin.report({"id": item["Id"], "lease": lease}, "postponed", defer_until="2020-01-01T00:00:00Z")
    await admin.claim()
    await door.finish(item, IsSuccessful=True)
    assert (await door.item(item))["Status"] == "Successful"

    await door.add()
    late = await door.start()
    await service.expire({"id": late["Id"]})
    assert (await door.finish(late, 409, IsSuccessful=True))["code"] == "lease_lost"
    assert (await admin.item({"id": late["Id"]}))["outcome_unknown"]


async def test_starting_narrows_creates_and_postpones(door, admin):
    await door.queue(EnforceUniqueReference=True)
    await door.add(Reference="plain", Priority="High")
    await door.add(Reference="due", Priority="Low", DueDate=FUTURE)
    await door.add(Reference="INV-1")
    made = await door.start(Reference="mine", SpecificContent={"a": 1}, ParentOperationId="op")
    assert (made["Status"], made["Reference"], made["ParentOperationId"]) == ("InProgress", "mine", "op")
    start = f"Queues/{SVC}StartTransaction"
    for status, code, fields in (
        (409, 1016, {"Reference": "mine"}),
        (400, 1850, {}),
        (409, 1000, {"Reference": "later", "DeferDate": FUTURE}),
    ):
        body = {"transactionData": {"Name": "q", "SpecificContent": {}, **fields}}
        assert (await door.refused(status, "POST", start, body))["errorCode"] == code
    await door.refused(400, "POST", f"{start}?$select=Nope", {"transactionData": {"Name": "q"}})
    assert len(await door.list(filter="Status eq 'New'")) == 3

    assert await door.start(Reference="INV") is None
    assert (await door.start(Reference="INV", ReferenceFilterOption="StartsWith"))["Reference"] == "INV-1"
    due = await door.start()
    assert due["Reference"] == "due"
    await door.finish(due, IsSuccessful=True, DeferDate=FUTURE, Progress="waits", Output={"so_far": 1})
    assert (await door.item(due)).items() >= {"Status": "New", "DeferDate": FUTURE, "Progress": "waits"}.items()
    timeline = (await admin.ok("GET", f"/items/{due['Id']}/timeline"))["items"]
    assert {"output": {"so_far": 1}} in [entry["detail"] for entry in timeline]
    await door.finish(made, 400)
    await door.finish(made, IsSuccessful=True, DeferDate="2020-01-01T00:00:00Z", OperationId="done")
    assert (await door.item(made)).items() >= {"Status": "Successful", "OperationId": "done"}.items()


async def test_input_is_read_leniently_and_data_is_kept_exactly(door):
    await door.queue()
    body = b"""{"ItemData": {"@odata.type": "x", "name": "Q",
        "PRIORITY": "low", "dueDate": "2099-01-01T00:00:00.1234567",
        "DeferDate": null, "specificContent": {"Total": 1.10, "total": "1", "total@odata.type": "#String"}}}"""
    reply = await door.api.post(f"{door.root}Queues/{SVC}AddQueueItem", content=body)
    assert reply.status_code == 201
    assert '"SpecificContent":{"Total":1.10,"total":"1"}' in reply.text
    assert reply.json()["SpecificData"] == '{"DynamicProperties":{"Total":1.10,"total":"1"}}'
    assert (reply.json()["Priority"], reply.json()["DueDate"]) == ("Low", "2099-01-01T00:00:00.123456Z")
    assert (await door.api.get(reply.headers["location"])).json() == reply.json()

    item = await door.start()
    half = rb'{"transactionResult": {"ProcessingException": {"Reason": "a\ud800\u0000"}}}'
    await door.ok("POST", f"Queues({item['Id']})/{SVC}SetTransactionResult", content=half)
    assert (await door.item(item))["ProcessingException"]["Reason"] == r"a\ud800\u0000"
    for fields, named in ({"Colour": 1}, "Colour"), ({"Priority": "Top"}, "Priority"), ({"DueDate": "1/2"}, "DueDate"):
        body = {"itemData": {"Name": "q", **fields}}
        assert named in (await door.refused(400, "POST", f"Queues/{SVC}AddQueueItem", body))["message"]
    missing = await door.refused(404, "POST", f"Queues/{SVC}AddQueueItem", {"itemData": {"Name": "nope"}})
    assert (missing["errorCode"], missing["message"]) == (1002, "nope does not exist.")


async def test_a_bulk_add_past_the_limit_is_refused_before_its_list_is_built(door, admin):
    await door.queue()
    for path, field in ("/queues/q/items/bulk", "items"), (door.root + BULK, "queueItems"):
        body = {field: [0] * 100_001} | ({"queueName": "q"} if field == "queueItems" else {})
        assert f"`{field}` has too many" in (await admin.refused(413, "POST", path, body))["detail"]
    assert not has_more_entries(Raw(b"[[1], [2], [3]]"), 3)
    assert has_more_entries(Raw(b'[1,2,3,""]'), 3)
    await door.refused(400, "POST", BULK, {"queueName": "q", "queueItems": {}})


async def test_bulk_adds_follow_their_commit_type(door):
    items = [{"Reference": "A", "Progress": "p", "ParentOperationId": "op"}, {"Reference": "A"}, {"Priority": "Top"}]
    for commit, stored, ordinals in (
        ("AllOrNothing", [], [2, 3]),
        ("StopOnFirstFailure", ["A"], [2]),
        ("ProcessAllIndependently", ["A", "D"], [2, 3]),
    ):
        await door.queue(commit, EnforceUniqueReference=True)
        body = {"queueName": commit, "commitType": commit, "queueItems": [*items, {"Reference": "D"}]}
        reply = await door.ok("POST", BULK, body)
        assert (reply["Success"], [bad["Ordinal"] for bad in reply["FailedItems"]]) == (False, ordinals)
        assert reply["FailedItems"][0]["ErrorCode"] == "DuplicateReference"
        found = await door.list(filter=f"QueueDefinitionName eq '{commit}'")
        assert [item["Reference"] for item in found] == stored
    assert "`Priority` is `Top`" in reply["FailedItems"][1]["ErrorMessage"]
    assert (found[0]["Progress"], found[0]["ParentOperationId"]) == ("p", "op")


async def test_output_on_a_postponement_keeps_to_the_limits_and_cannot_spoil_a_list(door, admin):
    await door.queue()
    item = await door.start(SpecificContent={})
    await door.finish(item, 413, DeferDate=FUTURE, Output={"a": "x" * 2**20})
    body = b'{"transactionResult": {"DeferDate": "2020-01-01", "OperationId": "op", "Output": {"n": 1e999999}}}'
    await door.ok("POST", f"Queues({item['Id']})/{SVC}SetTransactionResult", content=body)
    assert [entry["OperationId"] for entry in await door.list()] == ["op"]
    assert "1e999999" in (await admin.get(f"/items/{item['Id']}/timeline")).text
    await door.finish(await door.start(), IsSuccessful=True, ProcessingException={"Reason": "", "Details": ""})
    assert (await door.item(item))["Status"] == "Successful"
