import pytest

from relevo.review import bulk
from tests.access.people import person
from tests.support.commands import relevo


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(bulk, "STEP", 2)


def act(api, action, **body):
    return api.ok("POST", "/items/actions", {"action": action, **body})


def verdicts(report):
    return {verdict["id"]: verdict.get("code") or verdict.get("new_id", True) for verdict in report["results"]}


async def test_a_filter_is_counted_then_retried_with_a_field_corrected(admin):
    await admin.queue(schemas={"data": {"properties": {"n": {"maximum": 4}}}})
    await admin.bulk([{"data": {"n": n}, "reference": f"F-{n}"} for n in range(1, 5)])
    for item in (await admin.ask(limit=3))["items"]:
        await admin.fail(item, "business")
    chosen = {"queue": "q", "filter": "data/n ge 1"}

    assert await act(admin, "retry", **chosen, dry_run=True) == {"count": 4, "done": 0, "refused": 0, "results": []}
    await admin.refused(409, "POST", "/items/actions", {"action": "retry", **chosen, "expected_count": 3})
    assert (await act(admin, "retry", **chosen, set_data={"n": 9}))["refused"] == 4
    report = await act(admin, "retry", **chosen, expected_count=4, set_data={"centre": "42"})
    assert verdicts(report) == {1: 5, 2: 6, 3: 7, 4: "wrong_status"}
    assert [(item["reference"], item["data"]) for item in await admin.items(filter="id gt 5")] == [
        ("F-3", {"n": 3, "centre": "42"}),
        ("F-2", {"n": 2, "centre": "42"}),
    ]

    await act(admin, "prioritize", ids=[7, 6], priority="critical")
    await act(admin, "defer", ids=[6], defer_until="2999-01-01T00:00:00Z")
    await act(admin, "edit", filter="id eq 7", set_data={"centre": None})
    assert (await admin.claim())["data"] == {"n": 3}
    assert verdicts(await act(admin, "delete", ids=[4, 4, 7, 99])) == {4: True, 7: "wrong_status", 99: "item_not_found"}
    assert [item["id"] for item in (await admin.ask(limit=9))["items"]] == [5]


async def test_an_item_that_stops_matching_is_left_alone(admin, monkeypatch):
    await admin.queue()
    await admin.bulk([{"data": {}}] * 3)
    select = bulk._select

    async def select_then_lose_the_race(*arguments):
        selected = await select(*arguments)
        await admin.report(await admin.claim())
        return selected

    monkeypatch.setattr(bulk, "_select", select_then_lose_the_race)
    assert verdicts(await act(admin, "delete", filter="status eq 'new'")) == {1: "no_longer_matches", 2: True, 3: True}
    assert (await admin.item({"id": 1}))["status"] == "successful"


async def test_a_vague_forbidden_or_oversized_request_changes_nothing(service, admin, monkeypatch):
    await admin.queue()
    await admin.bulk([{"data": {}}] * 3)
    for body in ({}, {"queue": "q"}, {"filter": " "}, {"ids": [1], "filter": "true"}, {"ids": [1], "priority": "low"}):
        await admin.refused(422, "POST", "/items/actions", {"action": "delete", **body})
    await admin.refused(422, "POST", "/items/actions", {"action": "edit", "ids": [1], "set_data": 7})
    ana = await person(service, "ana", ("reviewer", "Shared"))
    await ana.refused(403, "POST", "/items/actions", {"action": "delete", "queue": "q", "filter": "true"})
    assert set(verdicts(await act(ana, "delete", filter="true")).values()) == {"forbidden"}
    monkeypatch.setattr(bulk, "MAX_ITEMS", 2)
    await admin.refused(413, "POST", "/items/actions", {"action": "delete", "filter": "true"})
    assert len(await admin.items(status="new", filter="version eq 1")) == 3


async def test_the_commands_cover_a_day_of_review(service, admin, tmp_path):
    def run(line, *more, **options):
        return relevo(service, *line.split(), *more, **options)

    await admin.queue()
    assert '{"amount":1.10,"code":"007"}' in await run("items add q --set code=007 --data", '{"amount": 1.10}')
    await run("items add q --data - --reference B --due-at +2h", input='{"n": 2}')
    assert (await run("items clone 2 --reference C --json"))["data"] == {"n": 2}
    assert (await run("items edit 2 --unset due_at --set a=b --version 1 --json"))["due_at"] is None
    assert "Someone else" in await run("items edit 2 --priority low --version 1", fails=True)
    stopped = await admin.claim()
    assert "1 asked to stop" in await run("items stop", stopped["id"])
    await admin.fail(stopped)
    for item in (await admin.ask(limit=2))["items"]:
        await admin.beat(item, logs=["hello"])
        await admin.fail(item, "business", reason="No cost centre")

    assert "2 in q (business): No cost centre" in await run("review exceptions")
    group = (await run("review exceptions q --json"))[0]["filter"]
    assert "2 selected" in await run("items retry --filter", group, input="n\n", fails=True)
    assert "2 retried" in await run("items retry --set centre=42 --filter", group, input="y\n")
    assert [item["id"] for item in await run("items list --filter", "data/centre eq 42", "--json")] == [5, 4]
    assert "0 retried; 1 refused" in await run("items retry 2", fails=True)
    assert await run("items count q --filter", "status eq 'new'") == "2\n"
    await run("items prioritize 4 --to high")
    await run("items defer 4 --until 2999-01-01")
    await run("items set 4 --set x=y")
    await run("items delete --queue q --yes --filter", "priority eq 'high' and data/x eq 'y' and defer_until ne null")
    assert [item["status"] for item in await run("items chain 2 --json")] == ["retried", "deleted"]

    await run("review assign 1 --to admin")
    await run("review mark 1 --as in_review")
    assert [item["review_status"] for item in await run("review mine --json")] == ["in_review"]
    await run("review comment 1 Done")
    await run("review edit-comment 1 Paid")
    assert "Paid" in await run("review comments 1")
    await run("items settle 1 --done")
    assert (await run("items show 1 --json"))["resolution"] == "done"
    (tmp_path / "shot.png").write_bytes(b"\x89PNG")
    assert (await run("attachments add 1 --json", tmp_path / "shot.png"))["content_type"] == "image/png"
    await run("attachments download 1", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == b"\x89PNG"
    for line, shown in {
        "attachments list 1": "shot.png",
        "items timeline 1": "settle",
        "items logs 2": "hello",
        "items list q --status failed": "it broke",
        "items count": "In progress",
        "items minutes q": "Claimed",
        "review reviewers q": "admin",
        "review unknown": "No items",
    }.items():
        assert shown in await run(line)
