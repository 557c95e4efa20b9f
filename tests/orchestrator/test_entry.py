import base64
import re

from relevo.access.passwords import hash_password
from relevo.orchestrator.door import ROUTES
from tests.access.people import person
from tests.orchestrator.door import Door


async def test_every_prefix_and_folder_header_reaches_the_door_and_nothing_else_does(service, admin):
    folder = await admin.ok("POST", "/folders", {"path": "Año/AP"})
    await admin.queue("odata", folder="Año/AP")
    await admin.queue("shared")

    def encoded(path):
        return {"X-UIPATH-FolderPath-Encoded": base64.b64encode(path.encode("utf-16-le"))}

    for prefix, headers in (
        ("", {"X-UIPATH-OrganizationUnitId": str(folder["id"])}),
        ("/o/t", {"X-UIPATH-FolderKey": folder["key"]}),
        ("/o/t/orchestrator_", {"X-UIPATH-FolderPath": "año/ap".encode(), "X-UIPATH-OrganizationUnitId": "1"}),
        ("/queues/t/orchestrator_", encoded("/Año/AP")),
        ("", encoded("../Año/AP") | {"X-UIPATH-OrganizationUnitId": "1"}),
    ):
        reply = await admin.get(f"{service.url}{prefix}/odata/QueueDefinitions", headers=headers)
        assert ([queue["Name"] for queue in reply.json()["value"]], reply.headers["odata-version"]) == (
            ["odata"],
            "4.0",
        )
    for headers in {"X-UIPATH-FolderKey": "x"}, {"X-UIPATH-OrganizationUnitId": "9" * 30}, encoded("\0"):
        assert (await admin.refused(400, "GET", f"{service.url}/odata/QueueItems", headers=headers))[
            "errorCode"
        ] == 1100
    assert await admin.items("odata") == []
    assert "odata-version" not in (await admin.get(f"{service.url}/static/x/odata/QueueItems")).headers
    for path in "Webhooks", "Jobs(1)", "QueueDefinitions(1)/UiPathODataSvc.Export", "$metadata", "QueueItems(x)":
        assert "does not serve" in (await admin.refused(404, "GET", f"{service.url}/odata/{path}"))["message"]
    await service.client(None).ok("GET", f"{service.url}/o/t/api/Status/Get")
    assert (await admin.ok("GET", f"{service.url}/api/Folders/GetAllForCurrentUser?take=1&skip=2"))["PageItems"][0][
        "Id"
    ] == folder["id"]


async def test_both_logins_give_a_token_that_works(service):
    robot, stranger = await service.robot(), service.client(None)
    form = {
        "grant_type": "client_credentials",
        "client_id": "robot",
        "client_secret": robot.token,
        "scope": "OR.Queues",
    }
    for path in "/identity_", "/org/identity_", "/identity":
        reply = await stranger.ok("POST", f"{service.url}{path}/connect/token", data=form)
        assert await Door(service.client(reply["access_token"]), service.url).list() == []
    url = f"{service.url}/identity_/connect/token"
    await stranger.ok("POST", url, data={"grant_type": "client_credentials"}, auth=("robot", robot.token))
    for wrong in {"client_id": "admin"}, {"client_secret": "no"}:
        assert (await stranger.refused(400, "POST", url, data=form | wrong))["error"] == "invalid_client"

    password = "a long enough password"
    await service.db.execute(
        "UPDATE accounts SET password_hash = $1 WHERE name = 'admin'", await hash_password(password, "")
    )
    url, login = f"{service.url}/api/Account/Authenticate", {"TenancyName": "t", "UsernameOrEmailAddress": "admin"}
    token = (await stranger.ok("POST", url, login | {"Password": password}))["result"]
    assert (await service.client(token).ok("GET", "/me"))["name"] == "admin"
    assert (await stranger.refused(400, "POST", url, login | {"Password": "wrong"}))["errorCode"] == 1000


async def test_no_route_gives_a_stranger_anything_or_lets_a_viewer_write(service, door, admin):
    await admin.ok("POST", "/folders", {"path": "Elsewhere"})
    await door.queue("secret", SpecificDataJsonSchema='{"title": "secret"}')
    item = await door.failed("secret")
    await door.add("secret", Reference="secret")
    await door.ok("POST", "QueueItemComments", {"QueueItemId": item["Id"], "Text": "secret"})
    viewer = await person(service, "viewer", ("viewer", "Shared"))
    foreigner = await person(service, "foreigner", ("admin", "Elsewhere"))
    ids = {"queueItems": [{"Id": 1}]}
    bodies = {
        "AddQueueItem$": {"itemData": {"Name": "secret"}},
        "BulkAddQueueItems": {"queueName": "secret", "queueItems": [{}]},
        "StartTransaction": {"transactionData": {"Name": "secret"}},
        "SetTransactionResult": {"transactionResult": {"IsSuccessful": True}},
        "SetTransactionProgress": {"progress": "x"},
        "DeleteBulk|UnsetItemReviewer": ids,
        "SetItemReviewStatus": ids | {"status": "Retried"},
        "SetItemReviewer": ids | {"userId": 1},
        "Comments": {"QueueItemId": 1, "Text": "x"},
        "ShareToFolders": {"QueueIds": [1], "ToAddFolderIds": [2]},
        "QueueDefinitions": {"Id": 1, "Name": "x"},
        "Folders": {"DisplayName": "x"},
        "": {},
    }
    values = {"key": item["Key"], "identifier": item["Key"], "jsonSchemaType": "0", "retentionType": "Final"}
    for route in (route for route in ROUTES.values() if not route.is_public):
        method, path = route.call.replace("()", "(1)").split()
        url = f"{service.url}/{path}" if path.startswith("api/") else door.root + path
        query = {name: values.get(name, 1) for name in route.options if name[0] != "$" and name != "force"}
        body = None if method == "GET" else next(body for names, body in bodies.items() if re.search(names, path))
        await service.client(None).refused(401, method, url, body, params=query)
        for api in (foreigner,) if method == "GET" else (foreigner, viewer):
            reply = await api.request(method, url, json=body, params=query)
            if reply.is_success and method == "GET":
                assert (
                    "secret" not in reply.text
                    and "Shared" not in reply.text
                    and "Queue" not in str(reply.json().get("value"))
                ), path
            elif reply.is_success:
                assert reply.json()["FailedItems"] == [1], path
            else:
                assert reply.status_code in (403, 404) or reply.json()["errorCode"] == 1853, (path, reply.text)
        for junk in b"", b"[]", b"\xff", b'{"a":' * 5000:
            assert method != "POST" or (await admin.post(url, content=junk)).status_code == 400, path


async def test_a_body_of_countless_keys_is_refused_before_it_is_taken_apart(door):
    await door.queue()
    keys, bulk = dict.fromkeys(map(str, range(20_000)), 0), "Queues/UiPathODataSvc.BulkAddQueueItems"
    assert "over 1,000 fields" in (await door.refused(413, "POST", bulk, keys))["message"]
    items = [{"specificcontent": keys, "@odata.type": "x"}, keys]
    reply = await door.ok(
        "POST", bulk, {"QueueName": "q", "queueItems": items, "commitType": "ProcessAllIndependently"}
    )
    assert [(bad["Ordinal"], "over 1,000 fields" in bad["ErrorMessage"]) for bad in reply["FailedItems"]] == [(2, True)]
    tagged = {"name": "t", "tags": [{}] * 20_001}
    assert "over 20,000 entries" in (await door.refused(400, "POST", "QueueDefinitions", tagged))["message"]
