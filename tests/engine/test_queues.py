import pytest

from tests.support.service import eventually


async def test_a_queue_needs_only_a_name_and_shows_its_defaults(admin):
    queue = await admin.queue("Facturas nº 1.0")
    assert (queue["folder"], queue["lease_seconds"], queue["order"], queue["retry"]) == (
        "Shared",
        86400,
        "priority",
        None,
    )
    assert await admin.ok("GET", "/queues/FACTURAS Nº 1.0") == queue
    assert (await admin.add("facturas nº 1.0"))["queue"] == "Facturas nº 1.0"


async def test_a_taken_name_is_refused_in_any_letter_case(admin):
    await admin.queue("Ñandú")
    await admin.queue("other")
    assert (await admin.refused(409, "POST", "/queues", {"name": "ñANDÚ"}))["code"] == "name_taken"
    assert (await admin.refused(409, "PATCH", "/queues/other", {"name": "ÑANDÚ"}))["code"] == "name_taken"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"name": "a/b"}, "name"),
        ({"name": "a\0"}, "name"),
        ({"name": "x" * 101}, "name"),
        ({"name": "q", "colour": "red"}, "colour"),
        ({"name": "q", "description": "a\0"}, "description"),
        ({"name": "q", "lease_seconds": "5"}, "lease_seconds"),
        ({"name": "q", "retry": {"max_retries": 51}}, "retry.max_retries"),
        ({"name": "q", "sla": {"seconds": 10, "risk_seconds": 10}}, "risk_seconds"),
        ({"name": "q", "schemas": {"data": {"type": "nope"}}}, "schemas.data"),
        ({"name": "q", "schemas": {"data": {"$ref": "file:///etc/hostname"}}}, "schemas.data"),
        ({"name": "q", "schemas": {"data": {"pattern": "(?=a)b"}}}, "schemas.data"),
        ({"name": "q", "schemas": {"data": {"items": {"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}}}}, "schemas.data"),
    ],
)
async def test_a_bad_queue_is_refused_with_the_field(admin, body, named):
    assert named in (await admin.refused(422, "POST", "/queues", body))["detail"]
    assert (await admin.ok("GET", "/queues"))["items"] == []


async def test_a_schema_that_doubles_with_each_reference_is_refused_but_a_tree_is_not(admin):
    levels = {f"l{n}": {"allOf": [{"$ref": f"#/$defs/l{n + 1}"}] * 2} for n in range(40)} | {"l40": {}}
    doubling = {"$ref": "#/$defs/l0", "$defs": levels}
    await admin.refused(422, "POST", "/queues", {"name": "q", "schemas": {"data": doubling}})
    tree = {"properties": {"n": {"type": "integer"}, "children": {"items": {"$ref": "#"}}}}
    await admin.queue(schemas={"data": tree})
    problem = await admin.refused(422, "POST", "/queues/q/items", {"data": {"children": [{"n": "x"}]}})
    assert problem["field"] == "data.children[0].n"


async def test_a_patch_merges_and_null_resets(admin):
    await admin.queue(retry={"max_retries": 3, "abandoned": True}, timeout_seconds=5)
    queue = await admin.ok("PATCH", "/queues/q", {"name": "r", "retry": {"max_retries": 4}, "timeout_seconds": None})
    assert (queue["retry"]["max_retries"], queue["retry"]["abandoned"], queue["timeout_seconds"]) == (4, True, None)
    await admin.refused(404, "POST", "/queues/q/items", {"data": {}})
    await admin.refused(422, "PATCH", "/queues/r", {"encrypted": True})


async def test_queues_are_listed_in_pages(admin):
    for name in "cAb":
        await admin.queue(name)
    first = await admin.ok("GET", "/queues", params={"limit": 2})
    rest = await admin.ok("GET", "/queues", params={"limit": 2, "cursor": first["next_cursor"]})
    assert [queue["name"] for queue in first["items"] + rest["items"]] == ["A", "b", "c"]
    assert rest["next_cursor"] is None
    await admin.refused(422, "GET", "/queues", params={"cursor": "?"})
    await admin.refused(422, "GET", "/queues", params={"limt": 2})


async def test_deleting_unfinished_work_needs_force_and_leaves_no_rows(service, admin):
    await admin.queue()
    item = await admin.add()
    assert (await admin.refused(409, "DELETE", "/queues/q"))["code"] == "queue_not_empty"
    await admin.ok("DELETE", "/queues/q", params={"force": "true"})
    await admin.refused(404, "GET", f"/items/{item['id']}")
    await admin.queue()
    assert await admin.items() == []
    await eventually(lambda: service.db.fetchval("SELECT count(*) = 1 FROM queues"))
    assert await service.db.fetchval("SELECT (SELECT count(*) FROM items) + (SELECT count(*) FROM waiting)") == 0


async def test_turning_unique_references_on_counts_the_items_already_there(admin):
    await admin.queue()
    earlier = [await admin.add(reference="A") for _ in range(2)]
    await admin.ok("PATCH", "/queues/q", {"unique_references": True})
    for owner in earlier:
        problem = await admin.refused(409, "POST", "/queues/q/items", {"data": {}, "reference": "A"})
        assert problem["item_id"] == owner["id"]
        await admin.ok("DELETE", f"/items/{owner['id']}")
    await admin.add(reference="A")


async def test_a_change_made_through_another_server_holds_for_the_next_add(service, admin):
    await admin.queue()
    await admin.add()
    await service.db.execute(
        """UPDATE queues SET settings = (settings::jsonb || '{"unique_references": true}')::json"""
    )
    assert (await admin.refused(422, "POST", "/queues/q/items", {"data": {}}))["code"] == "reference_required"


async def test_a_robot_works_only_in_its_folders_and_changes_nothing(service, admin):
    await admin.ok("POST", "/folders", {"path": "Finance/AP"})
    await admin.queue(folder="Finance/AP")
    await admin.queue("elsewhere")
    hidden = await admin.add("elsewhere")
    robot = await service.robot(folders=["Finance"])
    item = await robot.add()
    await robot.fail(await robot.claim())
    assert (await robot.item(item))["robot"] == "robot"
    await robot.refused(404, "POST", "/claims", {"queues": ["elsewhere"]})
    await robot.refused(404, "GET", f"/items/{hidden['id']}")
    await robot.refused(403, "POST", f"/items/{item['id']}/retry")
    await robot.refused(403, "PATCH", "/queues/q", {"paused": True})
    await robot.refused(403, "POST", "/robots", {"name": "another"})
    await service.db.execute("UPDATE tokens SET revoked_at = now() WHERE name = 'first'")
    await robot.refused(401, "POST", "/claims", {"queues": ["q"]})
    await service.client(None).refused(401, "GET", "/queues")
