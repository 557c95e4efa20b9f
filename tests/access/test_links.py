import asyncio

from tests.access.people import folders, listed, person
from tests.support.commands import relevo


async def test_a_linked_queue_is_one_queue_and_is_deleted_only_from_its_last_folder(service, admin):
    await folders(admin, "A", "B/C")
    await admin.queue(sla={"seconds": 60})
    await admin.queue("r")
    await admin.refused(404, "POST", "/links", {"folder": "A", "queues": ["q", "missing"]})
    await relevo(service, "queues", "link", "q", "r", "--folder", "B/C")
    assert await listed(admin, "/queues", folder="b/c") == ["q", "r"]
    assert await listed(admin, "/queues", folder="A") == []
    item = await admin.add()
    robot = await service.robot(folders=["B"])
    assert (await robot.claim())["id"] == item["id"]
    assert await listed(robot, "/queues/q/folders", "path") == ["B/C"]

    assert (await admin.refused(409, "DELETE", "/queues/r"))["code"] == "queue_linked"
    assert "SLA" in await relevo(service, "queues", "unlink", "q", "--folder", "Shared", fails=True)
    await admin.refused(409, "PUT", "/queues/q/folders", {"folders": ["A"]})
    assert await listed(admin, "/queues/q/folders", "path") == ["B/C", "Shared"]
    moved = await relevo(service, "queues", "folders", "r", "--set", "A", "--set", "B/C", "--json")
    assert [folder["path"] for folder in moved] == ["A", "B/C"]

    await admin.refused(404, "DELETE", "/queues/r", params={"folder": "Shared"})
    await admin.ok("DELETE", "/queues/r", params={"folder": "A"})
    assert (await admin.refused(409, "DELETE", "/queues/r/folders/B/C"))["code"] == "last_folder"
    await admin.ok("DELETE", "/queues/r", params={"folder": "B/C"})
    await admin.refused(404, "GET", "/queues/r")


async def test_two_unlinks_at_once_leave_one_folder(admin):
    await folders(admin, "A")
    await admin.queue()
    await admin.ok("PUT", "/queues/q/folders/A")
    replies = await asyncio.gather(*(admin.delete(f"/queues/q/folders/{path}") for path in ("A", "Shared")))
    assert sorted(reply.status_code for reply in replies) == [204, 409]


async def test_a_link_gives_the_linker_no_new_right_and_hidden_links_stay(service, admin):
    await folders(admin, "Mine", "Hidden")
    await admin.queue()
    await admin.ok("PUT", "/queues/q/folders/Hidden")
    ana = await person(service, "ana", ("viewer", "Shared"), ("admin", "Mine"))
    assert (await ana.refused(403, "PUT", "/queues/q/folders/Mine"))["code"] == "link_would_grant"
    await ana.refused(403, "PUT", "/queues/q/folders", {"folders": ["Shared", "Mine"]})

    await admin.ok("POST", "/roles", {"name": "linker", "permissions": ["queues.view", "queues.create"]})
    ben = await person(service, "ben", ("viewer", "Shared"), ("linker", "Mine"))
    for more in (["monitoring.edit"], ["tags.delete"], []):
        await admin.ok("PATCH", "/roles/linker", {"permissions": ["queues.view", "queues.create", *more]})
        reply = await ben.put("/queues/q/folders", json={"folders": ["Shared", "Mine"]})
        assert reply.is_success == (not more), more
    assert await listed(admin, "/queues/q/folders", "path") == ["Hidden", "Mine", "Shared"]
    await ana.refused(403, "DELETE", "/queues/q/folders/Shared")
    await ana.refused(404, "DELETE", "/queues/q/folders/Hidden")
