from tests.access.people import person
from tests.orchestrator.door import ODATA, SVC


async def test_items_are_filtered_sorted_paged_and_shaped(door, admin):
    queue = await door.queue()
    a, b, c = [
        (await admin.add(reference=f"R-{level}", priority=level))["id"] for level in ("very_low", "normal", "critical")
    ]
    started = await door.start()
    for text, wanted in {
        f"((queueDefinitionId eq {queue['Id']}) and (Status eq '0'))": [a, b],
        "Priority eq 'High'": [c],
        "Priority eq '2' or endswith(Reference,'mal')": [a, b],
        f"Key eq {started['Key']}": [c],
        f"Robot/Id eq {started['RobotId']}L": [c],
        f"Id in ({a},{c}) and ReviewStatus eq 'None' and ProcessingExceptionType eq null": [a, c],
        "CreationTime ge 2020-03-01T00:00:00 and CreationTime lt 2099-03-01T00:00:00 01:00": [a, b, c],
        "Reference eq '2020-03-01T00:00:00'": [],
    }.items():
        assert await door.ids(filter=text) == wanted, text
    assert await door.ids(orderby="Priority") == await door.ids(orderby="CreationTime desc") == [c, b, a]
    page = await door.ok(
        "GET", "QueueItems?%24top=1&%24skip=1&$count=True&$select=id,Status&$expand=Robot&$orderby=Id+asc"
    )
    assert (page["@odata.count"], page["value"]) == (3, [{"Id": b, "Status": "New", "Robot": None}])
    for query in "$top=1001", "$skip=-1", "$apply=x", "$orderby=Nope", "$orderby=Progress", "$expand=Job", "$filter=Id":
        assert (await door.refused(400, "GET", f"QueueItems?{query}"))["errorCode"] == 1000

    await admin.bulk([{"data": {}}] * 999)
    rest = await admin.ok("GET", (await door.ok("GET", "QueueItems?$select=Id"))["@odata.nextLink"])
    assert (len(rest["value"]), "@odata.nextLink" in rest) == (2, False)


async def test_an_item_is_edited_unless_its_row_version_is_stale(door, admin):
    await door.queue()
    added = await admin.add(priority="critical", reference="r", due_at="2099-01-01T00:00:00Z")
    path = f"QueueItems({added['id']})"
    read = await door.ok("GET", path)
    await door.ok("PUT", path, read | {"SpecificContent": {"a": 1}, "DueDate": None, "Progress": "fixed"})
    expected = {"data": {"a": 1}, "due_at": None, "progress": "fixed", "priority": "critical"}
    assert (await admin.item(added)).items() >= expected.items()
    assert (await door.refused(409, "PUT", path, read))["errorCode"] == 1020
    await door.ok("PUT", path, {"Progress": ""})
    assert (await door.ok("GET", path))["Progress"] is None
    await door.refused(400, "GET", "QueueItems?$filter=Id eq 0&$select=Nope")
    await door.refused(400, "PUT", path, {"Reference": "other"})
    stale = {"queueItems": [{"Id": read["Id"], "RowVersion": read["RowVersion"]}, {"Id": 10**30}]}
    assert (await door.ok("POST", f"QueueItems/{SVC}DeleteBulk", stale))["FailedItems"] == [read["Id"], 10**30]
    await door.ok("DELETE", path)
    assert (await door.ok("GET", path))["Status"] == "Deleted"


async def test_a_review_leaves_events_comments_and_a_chain(service, door):
    await door.queue(Encrypted=True)
    await person(service, "ana", ("reviewer", "Shared"))
    item = await door.failed()
    (ana,) = await door.ids(f"QueueItems/{ODATA}GetReviewers()", filter="UserName eq 'Ana'")
    ids = {"queueItems": [{"Id": item["Id"], "RowVersion": item["RowVersion"]}]}
    assert (await door.refused(400, "POST", f"QueueItems/{SVC}SetItemReviewer", ids | {"userId": 99}))[
        "errorCode"
    ] == 1853
    for action, more in ("SetItemReviewer", {"userId": ana}), ("SetItemReviewStatus", {"status": "InReview"}):
        assert (await door.ok("POST", f"QueueItems/{SVC}{action}", ids | more))["Success"]
    (assigned,) = await door.list(filter=f"ReviewerUserId eq {ana}", expand="ReviewerUser")
    assert assigned["ReviewerUser"]["UserName"] == "ana"
    for action, more in ("UnsetItemReviewer", {}), ("SetItemReviewStatus", {"status": "Retried"}):
        assert (await door.ok("POST", f"QueueItems/{SVC}{action}", ids | more))["Success"]
    retry = await door.ok("GET", f"QueueItems({item['Id']})/{ODATA}GetItemLastRetry")
    assert (retry["ManualAncestorId"], retry["ManualRetryNumber"]) == (item["Id"], 1)
    assert await door.ok("GET", f"QueueItems/{SVC}GetItemLastRetryByKey(key={item['Key']})") == retry
    assert await door.ids(f"QueueItems({retry['Id']})/{SVC}GetItemProcessingHistory()") == [item["Id"], retry["Id"]]

    events = await door.list(f"QueueItemEvents/{ODATA}GetQueueItemEventsHistory(queueItemId={retry['Id']})")
    assert [(e["Action"], e["Status"], e["ReviewStatus"], e["ReviewerUserId"]) for e in events] == [
        ("Create", "New", "None", None),
        ("Status", "InProgress", "None", None),
        ("Status", "Failed", "None", None),
        ("Edit", "Failed", "None", ana),
        ("Edit", "Failed", "InReview", ana),
        ("Edit", "Failed", "InReview", None),
        ("Retry", "Retried", "Retried", None),
        ("Create", "New", "None", None),
    ]
    assert (await door.ok("GET", f"QueueItemEvents({events[4]['Id']})")).items() >= events[4].items()
    assert await door.list("QueueItemEvents", filter="Action eq 'Retry' and Status eq '5'") == [events[6]]

    comment = await door.ok("POST", "QueueItemComments", {"QueueItemId": item["Id"], "Text": "Wrong IBAN"})
    path = f"QueueItemComments({comment['Id']})"
    await door.ok("PUT", path, comment | {"Text": "Right IBAN"})
    (found,) = await door.list(f"QueueItemComments/{ODATA}GetQueueItemCommentsHistory(queueItemId={retry['Id']})")
    assert (found["Text"], found["UserName"]) == ("Right IBAN", "admin")
    assert "encrypted" in (await door.refused(400, "GET", "QueueItemComments?$filter=Text eq 'x'"))["message"]
    await door.ok("DELETE", path)
    assert (await door.ok("GET", "QueueItemComments")).items() >= {"@odata.count": 0, "value": []}.items()


async def test_a_verified_item_is_not_retried(door):
    await door.queue()
    ids = {"queueItems": [{"Id": (await door.failed())["Id"]}]}
    for status, succeeds in ("Verified", True), ("Retried", False), ("InReview", True), ("Retried", True):
        reply = await door.ok("POST", f"QueueItems/{SVC}SetItemReviewStatus", ids | {"status": status})
        assert (reply["Success"], "is Verified" in (reply["Message"] or "")) == (succeeds, not succeeds)
    assert len(await door.list()) == 2


async def test_processing_records_count_each_kind_of_ending(service, door):
    idle, busy = await door.queue("idle"), await door.queue(AcceptAutomaticallyRetry=True)
    await door.failed()
    for is_successful in (True, False):
        item = await door.start(SpecificContent={})
        await service.db.execute("UPDATE leases SET started_at = now() - interval '100 seconds'")
        await door.finish(item, IsSuccessful=is_successful)
    await door.add()
    retry = await door.start()
    assert 100 <= retry["SecondsInPreviousAttempts"] < 130
    status, empty = await door.list(
        f"QueueProcessingRecords/{SVC}RetrieveQueuesProcessingStatus()", orderby="ItemsToProcess desc"
    )
    assert (empty["Id"], empty["TotalNumberOfTransactions"], empty["LastProcessed"]) == (idle["Id"], 0, None)
    counts = "ItemsToProcess ItemsInProgress SuccessfulTransactionsNo ApplicationExceptionsNo BusinessExceptionsNo"
    assert [status[name] for name in counts.split()] == [1] * 5
    assert 100 <= status["ProcessingMeanTime"] < 130
    assert status["BusinessExceptionsProcessingTime"] < 30
    days = await door.list(
        f"QueueProcessingRecords/{SVC}RetrieveLastDaysProcessingRecords(daysNo=2,queueDefinitionId={busy['Id']})"
    )
    assert [sum(day[name] for day in days) for name in ("TotalNumberOfTransactions", "NumberOfRetriedItems")] == [3, 1]
    assert days[-1]["NumberOfRemainingTransactions"] == 1
