import asyncio
import csv
import io

from tests.access.people import folders, listed, person
from tests.support.commands import relevo
from tests.support.service import eventually


async def test_a_custom_role_reaches_subfolders_and_follows_its_edits(service, admin):
    await folders(admin, "Finance/AP", "Finance2")
    await admin.queue(folder="Finance/AP")
    await admin.queue("beside", folder="Finance2")
    ana = await person(service, "ana")
    await relevo(service, "roles", "create", "loader", "queues.view")
    await relevo(service, "roles", "grant", "loader", "ana", "--folder", "finance")
    assert await listed(ana, "/queues") == ["q"]
    await ana.refused(403, "POST", "/queues/q/items", {"data": {}})
    await relevo(service, "roles", "edit", "loader", "queues.view", "items.create")
    await ana.add()
    assert "ana has the role" in await relevo(service, "roles", "delete", "loader", fails=True)
    await relevo(service, "roles", "revoke", "loader", "ana", "--folder", "Finance")
    await ana.refused(404, "POST", "/queues/q/items", {"data": {}})
    await relevo(service, "roles", "delete", "loader")

    await admin.refused(409, "PATCH", "/roles/admin", {"permissions": []})
    await admin.refused(409, "POST", "/roles", {"name": "Admin", "permissions": []})
    await admin.refused(422, "POST", "/roles", {"name": "r", "permissions": ["queues.fly"]})
    await admin.refused(422, "POST", "/accounts/ana/grants", {"role": "admin"})
    await admin.refused(404, "POST", "/accounts/ana/grants", {"role": "admin", "folder": "/"})


async def test_the_last_admin_stays_even_when_two_remove_each_other(service, admin):
    await service.robot()
    await admin.ok("POST", "/accounts/robot/grants", {"role": "admin", "folder": None})
    assert (await admin.refused(409, "DELETE", "/people/admin"))["code"] == "last_admin"
    await admin.refused(409, "DELETE", "/accounts/admin/grants", params={"role": "admin"})

    ana, ben = await person(service, "ana", ("admin", None)), await person(service, "ben", ("admin", None))
    await ana.ok("DELETE", "/people/admin")
    assert (await admin.ok("GET", "/me"))["name"] == "ana"  # RELEVO_ADMIN_TOKEN still is an admin's.
    async with service.db.transaction() as conn:
        await conn.execute("SELECT FROM config_version FOR UPDATE")
        race = asyncio.gather(ana.delete("/people/ben"), ben.delete("/accounts/ana/grants", params={"role": "admin"}))
        waiting = "SELECT count(*) >= 2 FROM pg_locks WHERE NOT granted"
        await eventually(lambda: conn.fetchval(waiting))
    assert sorted(reply.status_code for reply in await race) == [204, 409]
    assert await service.db.fetchval("SELECT count(*) FROM admins") == 1


async def test_tokens_are_named_and_expire_and_are_revoked(service, admin):
    ana = await person(service, "ana", ("viewer", "Shared"))
    made = await relevo(service, "tokens", "create", "ci", "--expires-in", "2h", "--json", token=ana.token)
    brief = service.client(made["token"])
    await brief.refused(422, "POST", "/accounts/ana/tokens", {"name": "for ever"})
    await ana.refused(422, "POST", "/accounts/ana/tokens", {"name": "old", "expires_at": "2001-01-01T00:00:00Z"})
    listing = await relevo(service, "tokens", "list", "--account", "ana")
    assert "ci" in listing and made["token"] not in listing
    await ana.refused(404, "DELETE", "/accounts/ana/tokens/1")
    await ana.refused(404, "DELETE", f"/accounts/ana/tokens/{2**70}")
    await relevo(service, "tokens", "revoke", made["id"], token=ana.token)
    await brief.refused(401, "GET", "/me")
    await (await service.robot()).refused(403, "POST", "/accounts/robot/tokens", {"name": "spare"})


async def test_robots_are_listed_edited_and_removed(service, admin):
    await folders(admin, "HR")
    await admin.queue()
    robot = service.client((await relevo(service, "robots", "create", "r2", "--json"))["token"])
    await robot.ask()
    await relevo(service, "robots", "edit", "r2", "--folder", "HR", "--strategy", "fair")
    await robot.refused(404, "POST", "/claims", {"queues": ["q"]})
    (shown,) = await relevo(service, "robots", "list", "--json")
    assert (shown["folders"], shown["strategy"]) == (["HR"], "fair")
    assert "robot in HR" in await relevo(service, "whoami", token=robot.token)
    await admin.refused(409, "PATCH", "/robots/r2", {"name": "ADMIN"})
    await admin.refused(404, "DELETE", "/robots/admin")
    await relevo(service, "robots", "remove", "r2", "--yes")
    await robot.refused(401, "GET", "/me")
    await service.robot("r2")


async def test_a_folder_moves_with_all_that_it_holds_and_is_deleted_only_when_empty(service, admin):
    await folders(admin, "Finance/AP")
    await admin.queue(folder="Finance/AP", sla={"seconds": 60})
    robot = await service.robot(folders=["Finance"])
    await admin.refused(422, "PATCH", "/folders/Finance", {"path": "finance/AP/below"})
    await admin.refused(409, "PATCH", "/folders/Finance", {"path": "shared"})
    await admin.refused(422, "PATCH", "/folders/Finance", {"path": "/".join("abcdefghij")})
    await relevo(service, "folders", "move", "finance", "España/Cuentas 1.0")
    assert await listed(admin, "/folders", "path", filter="contains(path, 'cuentas')") == [
        "España/Cuentas 1.0",
        "España/Cuentas 1.0/AP",
    ]
    await robot.add()
    queue = await admin.ok("PATCH", "/queues/q", {"paused": True})
    assert queue["folder"] == queue["sla"]["folder"] == "España/Cuentas 1.0/AP"

    assert "holds folders" in await relevo(service, "folders", "delete", "España", fails=True)
    assert "holds queues" in await relevo(service, "folders", "delete", queue["folder"], fails=True)
    await admin.refused(409, "DELETE", "/folders/Shared")
    await relevo(service, "queues", "delete", "q", "--force", "--yes")
    await relevo(service, "folders", "delete", queue["folder"])


async def test_the_audit_log_is_filtered_and_exported_as_text(service, admin):
    ana = await person(service, "ana", ("admin", "Shared"))
    await ana.queue("=1+1")
    await ana.ok("PATCH", "/queues/=1+1", {"lease_seconds": 5})
    edit, creation = await relevo(service, "audit", "list", "--filter", "account eq 'ANA'", "--json")
    assert (creation["action"], edit["detail"]) == ("queue.create", {"lease_seconds": {"before": 86400, "after": 5}})
    assert await listed(admin, "/audit", "id", filter="detail/lease_seconds/after eq 5") == [edit["id"]]

    await service.db.execute(
        "INSERT INTO audit (account_id, action, target, detail) "
        "SELECT 1, 'queue.edit', n, '{}' FROM generate_series(1, 1500) AS n"
    )
    text = await relevo(service, "audit", "export", "--filter", "action eq 'queue.edit'")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert (len(rows), rows[-1]["target"]) == (1501, "'=1+1")
    await admin.refused(400, "GET", "/audit/export", params={"filter": "who eq 1"})


async def test_editing_gives_no_way_to_read_or_delete_items(service, admin):
    await admin.queue(retention={"days": 30})
    await admin.add(data={"iban": "ES91"})
    await admin.ok("POST", "/roles", {"name": "editor", "permissions": ["items.edit", "queues.view", "queues.edit"]})
    ana = await person(service, "ana", ("editor", "Shared"))
    assert "items.view" in (await ana.refused(403, "PATCH", "/items/1", {}))["detail"]
    assert "items.delete" in (await ana.refused(403, "PATCH", "/queues/q", {"retention": {"days": 1}}))["detail"]
    await ana.ok("PATCH", "/queues/q", {"paused": True})
    await ana.ok("PATCH", "/queues/q", {"retention": None})
