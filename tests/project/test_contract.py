"""What programs rely on in every list."""

import json
from pathlib import Path

from tests.support.schedules import schedule

OPENAPI = json.loads((Path(__file__).parents[2] / "schemas/openapi.json").read_text())


async def test_every_list_takes_a_limit_and_a_filter(service, admin):
    await admin.queue("admin")
    await schedule(admin, "admin", queue="admin")
    await admin.ok("POST", "/folders", {"path": "Finance"})
    await admin.ok("PUT", "/queues/admin/folders/Finance")
    await admin.add("admin")
    await admin.fail(await admin.claim("admin"))
    await admin.ok("POST", "/items/1/retry")

    lists = []
    for path, methods in OPENAPI["paths"].items():
        if "/Page_" in json.dumps(methods.get("get", {}).get("responses", {}).get("200")):
            lists.append(url := service.url + path.format(name="admin", id=1))
            needed = {"key": "k"} if path.endswith("/values") else {}
            assert len((await admin.ok("GET", url, params={"limit": 1, **needed}))["items"]) <= 1
            assert "zzz" in (await admin.refused(400, "GET", url, params={"filter": "zzz eq 1", **needed}))["detail"]
    assert len(lists) > 30

    first = await admin.ok("GET", "/items/2/chain?limit=1")
    rest = await admin.ok("GET", "/items/2/chain", params={"cursor": first["next_cursor"]})
    assert [item["id"] for item in first["items"] + rest["items"]] == [1, 2]
