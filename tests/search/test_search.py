import random
from datetime import UTC, datetime, timedelta

import pytest

from relevo.items.finding import listing, spans
from relevo.items.finding.search import Search, find_ids, prepare_query
from relevo.items.finding.search_fields import ITEM_FIELDS
from relevo.items.model import Item


async def found(api, text, path="/queues/q/items", **query):
    page = await api.ok("GET", path, params={"filter": text, "order": "oldest", **query})
    return [item["id"] for item in page["items"]]


@pytest.fixture
async def mixed(service, admin):
    """1 successful, 2 failed, 3 abandoned, 4 retried by hand as 8, 5 in progress, 6 deleted, 7 and 8 new."""
    await admin.queue()
    robot = await service.robot("Bot")
    await admin.bulk([{"data": {"n": n}, "reference": f"F-{n}"} for n in range(1, 7)])
    one, two, three, four, five = (await robot.ask(limit=5))["items"]
    await robot.report(one, output={"erp": "A1"}, analytics={"amount": 12.5})
    await robot.fail(two, "business", code="E'1", reason="No cost centre", details="trace")
    await service.expire(three)
    await robot.fail(four)
    await robot.beat(five, progress="página 2", checkpoint={"page": 2}, no_return=True)
    await admin.ok("DELETE", "/items/6")
    odd = rb'{"data": {"n": 1e999999, "x": "\u0000"}, "priority": "high", "group": "g", "retry": {"max_retries": 3}}'
    assert (await admin.post("/queues/q/items", content=odd)).is_success
    await admin.ok("POST", "/items/4/retry")


async def test_every_field_can_be_searched_from_either_side(admin, mixed):
    retry = await admin.item({"id": 8})
    expected = {
        "status eq 'new'": [7, 8],
        "status ne 'successful' and id lt 6": [2, 3, 4, 5],
        "status eq 'in_progress' or status eq 'deleted'": [5, 6],
        "status in ('failed', 'abandoned') and data/n ge 3": [3],
        "data/n eq 4": [4, 8],
        "output/erp eq 'A1' and analytics/amount gt 12": [1],
        "error/kind eq 'business' and error/code eq 'E''1' and error/details eq 'trace'": [2],
        "contains(error/reason, 'lease ran out')": [3],
        "error eq null": [1, 5, 6, 7, 8],
        "robot eq 'bot' and started_at lt 2999-01-01": [1, 2, 3, 4, 5],
        "finished_at eq null": [5, 7, 8],
        "no_return and not stop_requested and lease_until gt 2020-01-01": [5],
        "progress eq 'página 2' and checkpoint/page eq 2": [5],
        "review_status eq 'retried'": [4],
        "priority gt 'normal' and group eq 'g' and retry/max_retries eq 3": [7],
        "startswith(reference, 'F-') and status eq 'new'": [8],
        f"key eq {retry['key']}": [4, 8],
        f"unique_key in ({retry['key']}, {retry['unique_key']})": [4, 8],
        "manual_ancestor_id in (4, 4.5)": [8],
        "ancestor_id eq 4": [],
        "batch_id eq 1": [1, 2, 3, 4, 5, 6, 8],
        "batch_id eq 99": [],
        "created_at lt 2020-01-01": [],
        "queue eq 'Q' and created_at gt 2020-01-01 and id gt 6": [7, 8],
    }
    assert {text: await found(admin, text) for text in expected} == expected
    # Naming an item's own column in the same condition drives the query from `items` instead.
    assert {text: await found(admin, f"({text}) or id eq 0") for text in expected} == expected
    assert set(Item.__struct_fields__) <= ITEM_FIELDS.keys()
    for name in ITEM_FIELDS:
        halves = await found(admin, f"{name} eq null") + await found(admin, f"{name} ne null")
        assert sorted(halves) == list(range(1, 9)), name


async def test_pages_counts_streams_and_sorts_agree(service, admin, mixed, monkeypatch):
    text, seen, cursor = "status ne 'deleted'", [], ""
    while cursor is not None:
        page = await admin.ok("GET", "/items", params={"filter": text, "limit": 3, "cursor": cursor})
        seen, cursor = seen + [item["id"] for item in page["items"]], page["next_cursor"]
    assert seen == [8, 7, 5, 4, 3, 2, 1]
    assert await admin.ok("GET", "/items/count", params={"filter": text}) == {"count": 7, "exact": True}

    search = Search([1], [text])
    assert await listing.count_items(service.engine, search, 6) == listing.Count(6, False)
    monkeypatch.setattr(listing, "STREAM_PAGE", 2)
    monkeypatch.setattr(listing, "STREAM_WINDOW", 2)
    assert [item.id async for page in listing.stream_items(service.engine, search) for item in page] == seen[::-1]
    async with service.db.connection() as conn:
        query = await prepare_query(conn, search)
        assert await find_ids(conn, query, 3, sort=[(ITEM_FIELDS["priority"], True)]) == [7, 8, 5]
        assert await find_ids(conn, await prepare_query(conn, search), 2, skip=2) == [5, 4]


async def test_a_search_keeps_to_visible_queues_and_refuses_what_is_sealed(service, admin):
    await admin.ok("POST", "/folders", {"path": "HR"})
    await admin.queue()
    await admin.queue("pay", folder="HR", encrypted=True)
    for queue in ("q", "pay"):
        await admin.add(queue, {"a": 1}, reference="R")
        await admin.report(await admin.claim(queue), output={"b": 1}, analytics={"c": 1})
    robot = await service.robot()
    assert await found(admin, "analytics/c eq 1", "/items", reference="R") == [1, 2]
    assert await found(robot, "data/a eq 1 or queue eq 'pay'", "/items") == [1]
    await robot.refused(404, "GET", "/items/count", params={"queue": "pay"})
    for path in ("/items", "/queues/pay/items"):
        for text in ("data/a eq 1", "id eq 1 or output/b eq 1", "contains(error/reason, 'x')"):
            assert "`pay` is encrypted" in (await admin.refused(400, "GET", path, params={"filter": text}))["detail"]
    assert await found(admin, "data/a eq 1 and output/b eq 1 and encrypted eq false", "/items") == [1]


async def test_dates_are_found_through_spans_even_when_ids_are_out_of_order(service, admin, monkeypatch):
    monkeypatch.setattr(spans, "SPAN", 3)
    await admin.queue()
    days = [1, 2, 3, 4, 9, 6, 7, 1, 9, 10, 2]
    async with service.db.transaction() as conn:
        await conn.execute(
            "INSERT INTO items (id, key, queue_id, priority, data, created_at) "
            "SELECT nextval('item_ids'), gen_random_uuid(), 1, 2, '{}', at FROM unnest($1::timestamptz[]) AS at",
            [datetime(2026, 1, day, tzinfo=UTC) for day in days],
        )
        assert not await spans.note_spans(service.engine)  # The ids are taken, but their items cannot be seen yet.
    await spans.note_spans(service.engine)
    assert await service.db.fetchval("SELECT max(last_id) FROM item_spans") == 9
    assert tuple(await service.db.fetchrow("SELECT * FROM ids_created('2026-01-05Z', '2026-01-01Z')")) == (4, 9)
    for day in range(1, 12):
        for sign, holds in {"eq": day.__eq__, "ge": day.__le__, "lt": day.__gt__}.items():
            wanted = [id for id, created in enumerate(days, 1) if holds(created)]
            assert await found(admin, f"created_at {sign} 2026-01-{day:02}") == wanted

    await service.db.execute(
        "INSERT INTO waiting (item_id, due, since, queue_id, state, rank) VALUES (5, 'infinity', now(), 1, 'held', 2);"
        "INSERT INTO results (item_id, queue_id, status, started_at, finished_at) "
        "SELECT id, 1, 'successful', created_at, created_at FROM items WHERE id <> 5"
    )
    await spans.close_spans(service.engine)
    assert await service.db.fetchval("SELECT array_agg(last_id) FROM item_spans WHERE finished_by IS NULL") == [6]
    assert await service.db.fetchval("SELECT low FROM ids_worked('2026-01-07Z', NULL, '{1}')") == 7
    for day in range(1, 12):
        wanted = [id for id, created in enumerate(days, 1) if created == day and id != 5]
        for name in ("started_at", "finished_at"):
            assert await found(admin, f"{name} eq 2026-01-{day:02}") == wanted


async def test_deadlines_are_found_through_spans_even_after_they_moved(service, admin):
    def on(day):
        return day and f"2090-01-{day:02}T00:00:00Z"

    await admin.queue()
    days = [1, None, 3, 3, 5, 6, None, None, 4]
    await admin.bulk([{"data": {}, "due_at": on(day)} for day in days])
    await service.db.execute("SELECT note_item_spans(8, 2)")
    assert tuple(await service.db.fetchrow("SELECT * FROM ids_due('2090-01-05Z', NULL, '{1}')")) == (5, 6)
    await admin.report(await admin.claim(), outcome="postponed", defer_until=on(1), due_at=on(8))
    await admin.ok("PATCH", "/items/7", {"due_at": on(2), "risk_at": on(1)})
    days[0], days[6] = 8, 2
    for day in range(1, 10):
        for sign, holds in {"eq": day.__eq__, "ge": day.__le__, "lt": day.__gt__}.items():
            wanted = [id for id, due in enumerate(days, 1) if due and holds(due)]
            assert await found(admin, f"due_at {sign} {on(day)}") == wanted
    assert (await found(admin, f"risk_at le {on(1)}"), await found(admin, "due_at eq null")) == ([7], [2, 8])


async def test_dates_are_found_after_the_clock_was_set_back(service, admin):
    """Item 1 started, and item 2 was added, while the clock was five hours fast."""
    await admin.queue()
    await admin.bulk([{"data": {}}] * 2)
    for item in (await admin.ask(limit=2))["items"]:
        await admin.report(item)
    await service.db.execute(
        "UPDATE results SET started_at = started_at + interval '5 hours' WHERE item_id = 1;"
        "UPDATE items SET created_at = created_at + interval '5 hours' WHERE id = 2;"
        "UPDATE clock_watch SET seen_at = now() + interval '5 hours'; SELECT note_item_spans(2, 1)"
    )
    await spans.close_spans(service.engine)
    soon, late = [(datetime.now(UTC) + timedelta(hours=hours)).isoformat() for hours in (1, 4)]
    for _ in ("before the duty has noticed", "after"):
        assert await found(admin, f"finished_at lt {soon}") == [1, 2]
        assert await found(admin, f"started_at gt {late}") == [1]
        await spans.watch_clock(service.engine)


async def test_no_filter_fails_the_service(admin, mixed):
    values = ["null", "true", "0", "-1", "1.5", "1e999", "9" * 20, "''", "'new'", "'%'", "'ñ'"]
    values += ["0001-01-01", "9999-12-31T23:59:59Z"]
    shapes = [f"{{0}} {sign} {{1}}" for sign in ("eq", "ne", "lt", "ge")]
    shapes += ["{0} in ({1}, {2})", "contains(tolower({0}), {1})", "not ({1} gt {0})", "{0}", "{0}/{1} eq {2}"]
    choose = random.Random(1).choice
    statuses = set()
    for name in [*ITEM_FIELDS, "data/n", "data/x"] * 2:
        text = choose(shapes).format(name, choose(values), choose(values))
        reply = await admin.get(choose(["/items", "/items/count", "/exceptions"]), params={"filter": text})
        assert reply.status_code in (200, 400), f"{text}: {reply.text}"
        statuses.add(reply.status_code)
    assert statuses == {200, 400}
