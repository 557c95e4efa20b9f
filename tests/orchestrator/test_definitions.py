from tests.orchestrator.door import ODATA, SVC, Door


async def test_a_queue_keeps_the_settings_that_orchestrator_lacks(door, admin):
    made = await door.queue(
        AcceptAutomaticallyRetry=True,
        MaxNumberOfRetries=2,
        SlaInMinutes=60,
        RiskSlaInMinutes=30,
        SpecificDataJsonSchema='{"required": ["a"]}',
        Tags=[{"Name": "ap"}, {"Name": "team", "Value": "north"}],
    )
    taken = await door.refused(409, "POST", "QueueDefinitions", {"Name": "Q"})
    assert (taken["errorCode"], taken["message"]) == (1001, "The name Q is already used.")
    ours = await admin.ok(
        "PATCH", "/queues/q", {"retry": {"backoff": {}}, "sla": {"seconds": 3601}, "lease_seconds": 9}
    )
    assert (ours["order"], ours["labels"], ours["properties"]) == ("deadline", ["ap"], {"team": "north"})

    path = f"QueueDefinitions({made['Id']})"
    read = await door.ok("GET", f"QueueDefinitions/{ODATA}GetByKey(identifier={made['Key']})")
    await door.ok("PUT", path, read | {"Description": "new"})
    assert await admin.ok("GET", "/queues/q") == ours | {"description": "new"}
    schema = await door.ok("GET", f"{path}/{SVC}GetJsonSchemaDefinition(jsonSchemaType='SpecificDataJsonSchema')")
    assert schema == {"required": ["a"]}
    assert "ReleaseId" in (await door.refused(400, "PUT", path, {"ReleaseId": 7}))["message"]
    await door.ok("PUT", path, {"MaxNumberOfRetries": 0, "SlaInMinutes": 0, "SpecificDataJsonSchema": None})
    off = await admin.ok("GET", "/queues/q")
    assert (off["retry"], off["sla"], off["schemas"]["data"], off["labels"]) == (None, None, None, ["ap"])

    retention = f"QueueRetention({made['Id']})"
    await door.ok("PUT", retention, {"Action": "Archive", "Period": 45})
    assert (await admin.ok("GET", "/queues/q"))["retention"] == {"days": 45, "action": "archive"}
    assert [entry["Period"] for entry in await door.list("QueueRetention", filter="Action eq 'Archive'")] == [45]
    await door.refused(400, "PUT", retention, {"Type": "Stale", "Action": "Delete", "Period": 180})
    await door.ok("DELETE", retention)
    assert (await door.ok("GET", retention))["Action"] == "None"


async def test_a_queue_is_shared_and_then_deleted_folder_by_folder(service, door):
    top = await door.ok("POST", "Folders", {"DisplayName": "Finance"})
    sub = await door.ok("POST", "Folders", {"DisplayName": "Payables", "ParentId": top["Id"]})
    await door.ok("PUT", f"Folders({sub['Id']})", sub | {"DisplayName": "AP"})
    (found,) = await door.list("Folders", filter="FullyQualifiedName eq 'finance/ap'")
    assert (found["Id"], found["ParentKey"]) == (sub["Id"], top["Key"])
    there, anywhere = Door(service.admin, service.url, "Finance/AP"), Door(service.admin, service.url, None)
    queue, item = await door.queue(), await door.add()
    path, share = f"QueueDefinitions({queue['Id']})", f"QueueDefinitions/{ODATA}ShareToFolders"
    await door.refused(404, "POST", share, {"QueueIds": [queue["Id"]], "ToAddFolderIds": [sub["Id"], 999]})
    assert await there.list("QueueDefinitions") == await there.list() == []
    await there.refused(404, "GET", f"QueueItems({item['Id']})")
    assert await there.ids(f"QueueDefinitions/{ODATA}GetQueuesAcrossFolders", filter="name eq 'Q'") == [queue["Id"]]

    await door.ok("POST", share, {"QueueIds": [queue["Id"]], "ToAddFolderIds": [sub["Id"]]})
    assert (await door.ok("GET", f"QueueDefinitions/{ODATA}GetFoldersForQueue(id={queue['Id']})"))[
        "TotalFoldersCount"
    ] == 2
    assert (await anywhere.refused(400, "DELETE", path))["errorCode"] == 1101
    await door.ok("DELETE", path)
    assert (await door.ids(), await there.ids()) == ([], [item["Id"]])
    await there.refused(409, "DELETE", path)
    await there.refused(409, "DELETE", f"Folders({sub['Id']})")
    await there.ok("DELETE", f"{path}?force=true")
    await door.ok("DELETE", f"Folders({sub['Id']})")
    assert (await there.refused(400, "GET", "QueueDefinitions"))["errorCode"] == 1100
