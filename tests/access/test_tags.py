from relevo.queues import tags
from tests.access.people import folders, listed, person
from tests.support.commands import relevo


async def test_one_tag_changes_without_resending_the_rest(service, admin):
    await admin.queue(labels=["b", "a"], properties={"team": "AP", "a/b": "x=y"})
    await admin.queue("r", labels=["a"], properties={"team": "AR"})
    options = ["--label", "Ñu", "--remove-label", "b", "--property", "site=", "--remove-property", "nothing"]
    queue = await relevo(service, "queues", "tag", "q", *options, "--json")
    assert (queue["labels"], queue["properties"]) == (["a", "Ñu"], {"a/b": "x=y", "site": "", "team": "AP"})

    assert await listed(admin, "/queues", label="a") == ["q", "r"]
    assert await listed(admin, "/queues", label=["a", "Ñu"], property="a/b=x=y") == ["q"]
    assert await listed(admin, "/queues", property="team=AR") == ["r"]
    assert await listed(admin, "/queues", property="team", filter="name ne 'Q'") == ["r"]
    assert await listed(admin, "/tags", prefix="ñ") == ["Ñu"]
    first = await admin.ok("GET", "/tags", params={"limit": 3})
    assert await listed(admin, "/tags", cursor=first["next_cursor"]) == ["a/b", "site", "team"]
    assert await relevo(service, "tags", "values", "team", "--prefix", "a", "--json") == ["AP", "AR"]

    await relevo(service, "tags", "rename", "property", "team", "unit")
    await relevo(service, "tags", "delete", "label", "a", "--yes")
    queue = await admin.ok("GET", "/queues/r")
    assert (queue["labels"], queue["properties"]) == ([], {"unit": "AR"})


async def test_bad_tags_store_nothing(admin):
    for label in [*(f"a{sign}b" for sign in "<>%&\\?/:\0"), "x" * 257, "", " a"]:
        assert (
            "labels" in (await admin.refused(422, "POST", "/queues", {"name": "q", "labels": ["ok", label]}))["detail"]
        )
    await admin.refused(422, "POST", "/queues", {"name": "q", "properties": {"k": "x" * 257}})
    assert await listed(admin, "/tags") == await listed(admin, "/queues") == []
    await admin.queue(labels=["😀" * 256], properties={"😀" * 256: "😀" * 256})


async def test_many_properties_are_paged_and_survive_edits(admin, monkeypatch):
    keys = [f"k{number:03}" for number in range(250)]
    queue = await admin.queue(properties=dict.fromkeys(keys, "v"))
    assert (list(queue["properties"]), queue["more_properties"]) == (keys[:100], True)
    await admin.ok("PATCH", "/queues/q", {"paused": True, "properties": {"k000": None, "k249": None, "k200": "w"}})
    assert await listed(admin, "/queues/q/properties", "key", limit=1000) == keys[1:-1]
    assert await listed(admin, "/queues/q/properties", "key", filter="value eq 'w'") == ["k200"]
    monkeypatch.setitem(tags.LIMITS, "property", 248)
    assert (await admin.refused(422, "PATCH", "/queues/q/tags", {"properties": {"z": ""}}))["code"] == "too_many_tags"
    assert (await admin.ok("PATCH", "/queues/q", {"properties": None}))["properties"] == {}


async def test_tagging_needs_tag_view_and_a_new_name_needs_tag_create(service, admin):
    await folders(admin, "HR")
    await admin.queue()
    await admin.queue("salaries", folder="HR", labels=["known"], properties={"owner": "confidential"})
    await admin.ok("POST", "/roles", {"name": "editor", "permissions": ["queues.edit"]})
    ana = await person(service, "ana", ("editor", "Shared"))
    await ana.refused(403, "PATCH", "/queues/q", {"labels": ["known"]})
    await admin.ok("PATCH", "/roles/editor", {"permissions": ["queues.edit", "tags.view", "tags.delete"]})
    await ana.ok("PATCH", "/queues/q", {"labels": ["known"]})
    await ana.refused(403, "PATCH", "/queues/q/tags", {"add_labels": ["new"]})
    assert await listed(ana, "/tags") == ["known", "owner"]
    assert (await ana.ok("GET", "/tags/values", params={"key": "owner"}))["items"] == []
    await ana.refused(403, "DELETE", "/tags", params={"kind": "label", "name": "known"})
