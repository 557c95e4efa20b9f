import base64

import httpx
import pytest
from playwright.async_api import expect

from tests.support.browser import assert_accessible, session_of
from tests.support.sheets import rows_of

HOSTILE = "<img src=x onerror=alert(1)>\"'"
SCHEMA = {
    "type": "object",
    "required": ["amount"],
    "properties": {
        "amount": {"type": "number", "exclusiveMinimum": 0},
        "cost_centre": {"type": "string", "pattern": "^[0-9]+$"},
        "currency": {"enum": ["EUR", "USD"]},
    },
}
PIXEL = base64.b64decode("R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=")


async def press(scope, name):
    await scope.get_by_role("button", name=name, exact=True).click()


async def told(page, text):
    await expect(page.locator("#toasts")).to_contain_text(text)


async def failed(admin, reference, reason, data=None):
    await admin.add(data=data or {"amount": 5}, reference=reference)
    item = await admin.claim(reference=reference)
    await admin.fail(item, "business", reason=reason)
    return item


async def test_a_list_is_filtered_acted_on_and_exported(service, page):
    admin, dialog = service.admin, page.locator("#modal")
    await admin.queue(schemas={"data": SCHEMA})
    await admin.bulk([{"data": {"amount": n + 1}, "reference": f"A-{n}"} for n in range(55)])
    await failed(admin, HOSTILE, HOSTILE)
    await page.goto("/queues/q/items")
    await expect(page.get_by_role("link", name=HOSTILE)).to_be_visible()
    await assert_accessible(page)

    await page.get_by_label(f"Select {HOSTILE}").check()
    await page.get_by_label("Select A-54").check()
    await expect(page.locator("#live-state")).to_contain_text("paused")
    await press(page, "Retry")
    await expect(dialog.get_by_role("heading")).to_have_text("Retry 2 items")
    await press(dialog, "Retry")
    await expect(dialog).to_contain_text("1 item was left unchanged")
    await dialog.get_by_role("link", name="Done").click()
    await expect(page.get_by_text("Retry by hand")).to_be_visible()

    await page.get_by_text("Write a filter").click()
    await page.get_by_label("Filter on any field").fill("data/amount gt")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("filter")
    await page.get_by_label("Filter on any field").fill("data/amount gt 3")
    await page.get_by_label("Reference", exact=True).fill("A-*")
    await page.get_by_label("Added from").fill("2020-01-01")
    await press(page, "Filter")
    await expect(page.get_by_text("All 52 matching items")).to_be_visible()
    async with page.expect_download() as download:
        await page.get_by_role("link", name="CSV").click()
    assert len((await (await download.value).path()).read_text().splitlines()) == 53

    await press(page, "Priority")
    await expect(dialog).to_contain_text("52 items")
    await admin.add(data={"amount": 9}, reference="A-late")
    await press(dialog, "Change priority")
    await expect(dialog.get_by_role("alert")).to_contain_text("53 items are selected now, not 52")
    await press(dialog, "Cancel")
    await press(page, "Priority")
    await expect(dialog).to_contain_text("53 items")
    await press(dialog, "Change priority")
    await told(page, "Changed the priority of 53 items.")
    assert len(await admin.items(filter="priority eq 'critical'")) == 53


async def test_an_item_is_added_found_edited_cloned_and_stopped(service, page):
    admin, dialog = service.admin, page.locator("#modal")
    await admin.queue(schemas={"data": SCHEMA}, unique_references=True)
    await page.goto("/queues/q/items")
    await press(page, "Add an item")
    await dialog.get_by_label("Reference").fill("F-7")
    await dialog.get_by_label("Amount").fill("1.234")
    await press(dialog, "Add item")
    await expect(dialog.get_by_role("alert")).to_contain_text("Amount can be read in two ways")
    await assert_accessible(page)
    await dialog.get_by_label("Amount").fill("1.234,50")
    await dialog.get_by_label("Currency").select_option("EUR")
    await press(dialog, "Add a field")
    await dialog.get_by_label("Field name").fill("note")
    await dialog.get_by_label("Value").fill("007")
    await press(dialog, "Add item")
    await expect(page.get_by_text("No robot is asking")).to_be_visible()

    await page.goto("/search?q=F-")
    await page.get_by_role("link", name="Look for it inside references").click()
    await expect(page.get_by_role("link", name="F-7")).to_be_visible()
    await assert_accessible(page)
    await page.goto("/search?q=F-7")
    await press(page, "Edit")
    await dialog.get_by_label("Currency").select_option("")
    await dialog.get_by_label("Deadline").fill("2030-07-01T12:00")
    await press(dialog, "Save")
    await expect(page.locator(".timeline")).to_contain_text("Currency: EUR → empty")
    await press(page, "Clone")
    await dialog.get_by_label("Reference").fill("F-8")
    await dialog.get_by_label("Amount").fill("2")
    await press(dialog, "Add the clone")
    await told(page, "The clone is added.")
    assert [(item["data"], item["due_at"]) for item in await admin.items()] == [
        ({"amount": 2, "note": "007"}, None),
        ({"amount": 1234.5, "note": "007"}, "2030-07-01T10:00:00Z"),
    ]

    held = await admin.claim(reference="F-8")
    await press(page, "Stop")  # It appears with no reload.
    await press(dialog, "Stop")
    await told(page, "Asked 1 item to stop.")
    assert (await admin.beat(held))["stop_requested"]


async def test_a_correction_touches_only_its_field_and_a_clash_is_told(service, browser, page, monkeypatch):
    admin = service.admin
    await admin.queue(schemas={"data": SCHEMA}, encrypted=True, record_failures=True)
    kept = '"amount":1.10,"a.b:c\\"":"\\n x\\r\\n\\u0000","big":12345678901234567890,"deep":{"n":null},"none":null'
    await admin.ok("POST", "/queues/q/items", content=f'{{"data":{{{kept}}}}}')
    item = await admin.claim()
    await admin.beat(item, logs=[{"level": "warning", "message": "No recording: there is no screen"}])
    shot = {"content": PIXEL, "headers": {"Content-Type": "image/gif"}}
    await admin.ok("POST", f"/items/{item['id']}/attachments?name=erp.gif", **shot)
    await admin.fail(item, "business", reason=HOSTILE, details=HOSTILE)
    clerk = await browser.page(await session_of(service, "ana", Shared="reviewer"))
    for tab in page, clerk:
        await tab.goto(f"/items/{item['id']}")
    await expect(clerk.get_by_role("img", name="erp.gif")).to_have_js_property("naturalWidth", 1)
    await expect(clerk.get_by_role("button", name="Delete")).to_have_count(0)
    await assert_accessible(clerk)
    await press(clerk, "Open recording")
    await expect(clerk.locator("#modal")).to_contain_text("could not record: there is no screen")
    await press(clerk, "Close")

    await page.get_by_label("Cost centre").fill("1")
    await press(page, "Save only")
    await told(page, "Saved.")
    await clerk.get_by_label("Cost centre").fill("42")
    await press(clerk, "Save and retry")
    await expect(clerk.get_by_role("alert")).to_contain_text("Someone else saved this item")
    await clerk.reload()
    await clerk.get_by_label("Cost centre").fill("42")
    await press(clerk, "Save and retry")
    await expect(clerk.get_by_text("Cost centre: 1 → 42")).to_be_visible()
    assert f'"data":{{{kept},"cost_centre":"42"}}' in (await admin.get("/queues/q/items?status=new")).text
    assert (await admin.ok("GET", f"/items/{item['id']}"))["data"]["cost_centre"] == "1"

    await clerk.get_by_label("Add a comment").fill(HOSTILE)
    await press(clerk, "Comment")
    await expect(clerk.locator("#comments p.as-typed")).to_have_text(HOSTILE)
    await press(clerk, "Attach")
    monkeypatch.delattr("tempfile.SpooledTemporaryFile.rollover")  # The file must not reach the disk unencrypted.
    large = {"name": "a.txt", "mimeType": "text/plain", "buffer": b"a" * 2_000_000}
    await clerk.locator("#attach input").set_input_files(large)
    await press(clerk.locator("#attach"), "Attach")
    await expect(clerk.get_by_role("link", name="a.txt")).to_be_visible()
    await assert_accessible(clerk)


async def test_a_viewer_plays_a_recording_from_the_list_and_can_change_nothing(service, browser, tmp_path):
    av = pytest.importorskip("av")
    with av.open(tmp_path / "a.webm", "w") as video:
        stream = video.add_stream("libvpx", rate=4, width=64, height=48)
        for frame in [av.VideoFrame(64, 48, "yuv420p") for _ in range(4)] + [None]:
            video.mux(stream.encode(frame))
    await service.admin.queue(record_failures=True)
    item = await failed(service.admin, "F-1", "No such supplier")
    film = {"content": (tmp_path / "a.webm").read_bytes(), "headers": {"Content-Type": "video/webm"}}
    await service.admin.ok("POST", f"/items/{item['id']}/attachments?name=a.webm&kind=recording", **film)
    page = await browser.page(await session_of(service, "vic", Shared="viewer"))
    await page.goto("/queues/q/items")
    await press(page, "Open recording")
    await expect(page.locator("video")).to_have_js_property("ended", True)
    await expect(page.locator("video")).to_have_js_property("videoWidth", 64)
    for path in "/queues/q/items", f"/items/{item['id']}", "/exceptions":
        await page.goto(path)
        await expect(page.locator("main")).to_contain_text("No such supplier")
        await expect(page.locator("main [hx-post]")).to_have_count(0)


async def test_exceptions_are_dealt_with_by_cause(service, browser):
    admin = service.admin
    await admin.queue(schemas={"data": SCHEMA})
    for n in range(5):
        await failed(admin, f"F-{n}", f"Invoice {n} has no cost centre" if n < 3 else "Unknown supplier")
    await admin.add(data={"amount": 1}, reference="F-lost")
    lost = await admin.claim()
    await admin.beat(lost, no_return=True)
    await service.expire(lost)
    page = await browser.page(await session_of(service, "ana", Shared="reviewer"))
    dialog, groups = page.locator("#modal"), page.locator(".causes li")
    await page.goto("/queues/q/items?filter=true")
    await press(page, "Done by hand")
    await expect(dialog.get_by_role("heading")).to_have_text("Mark 5 items as done by hand")  # Not the lost one.
    await page.goto("/exceptions")
    await expect(groups.locator(".tally strong")).to_have_text(["3", "2", "1"])
    await assert_accessible(page)

    await press(groups.first, "Correct and retry")
    await dialog.get_by_label("Cost centre").fill("forty")
    await press(dialog, "Retry")
    await expect(dialog.get_by_role("alert")).to_contain_text("Cost centre does not match")
    await assert_accessible(page)
    await dialog.get_by_label("Cost centre").fill("042")
    await press(dialog, "Retry")
    await told(page, "Retried 3 items.")
    assert [item["data"] for item in await admin.items(status="new")] == [{"amount": 5, "cost_centre": "042"}] * 3

    await page.get_by_role("link", name="Unknown supplier").click()
    await expect(page.locator("tbody th")).to_have_text(["F-4", "F-3"])
    await page.go_back()
    await press(groups.first, "Assign")
    await dialog.get_by_label("Reviewer").select_option("ana")
    await press(dialog, "Save")
    await page.get_by_role("link", name="My reviews 2").click()
    await assert_accessible(page)
    await press(page, "Done by hand")
    await press(dialog, "Mark as done")
    await expect(page.get_by_text("Nothing waits for your review")).to_be_visible()

    await page.get_by_role("link", name="Unknown outcomes 1").click()
    await assert_accessible(page)
    await press(page, "It was done")
    await press(dialog, "Mark as done")
    await expect(page.get_by_text("Every outcome is known")).to_be_visible()
    assert len(await admin.items(filter="resolution eq 'done'")) == 3


async def test_odd_addresses_are_refused_in_words(service):
    await service.admin.queue()
    await service.admin.add(reference="a")
    client = service.client(None)
    client.cookies.set("relevo_session", service.admin.token)
    for query in "status=odd", "from=9999-99-99", "to=9999-12-31", "batch=x", "priority=%00", "cursor=x", "cause=)":
        reply = await client.get(f"{service.url}/queues/q/items?{query}")
        assert (reply.status_code, 'role="alert"' in reply.text) == (200, True), query
    assert (await client.get(f"{service.url}/search?q={'9' * 19}")).status_code == 200
    assert len(rows_of(await client.get(f"{service.url}/queues/q/items/export"))) == 2


async def test_a_search_inside_references_goes_back_a_stretch_at_a_time(service, monkeypatch):
    monkeypatch.setattr("relevo.console.item_lists.IDS_PER_SCAN", 2)
    await service.admin.queue()
    for number in range(3):
        await service.admin.add(reference=f"F-{number}")
    async with httpx.AsyncClient(base_url=service.url, cookies={"relevo_session": await session_of(service)}) as client:
        first, second = [(await client.get(f"/search?q=F-&partly=true{more}")).text for more in ("", "&up_to=1")]
        assert (await client.get(f"/search?q=F&partly=true&up_to={10**30}")).status_code < 500
    assert [text in first for text in ("F-0", "F-1", "F-2", "up_to=1")] == [False, True, True, True]
    assert [text in second for text in ("F-0", "F-1", "Search older")] == [True, False, False]


async def test_odd_data_and_histories_are_shown(service):
    admin = service.admin
    await admin.queue()
    odd = '{"data":{"":1e999,"7":[],"nul\\u0000":"\\ud83d\\ude00","priority":true}}'
    item = await admin.ok("POST", "/queues/q/items", content=odd)
    await admin.report(await admin.claim(), "postponed", defer_until="2020-01-01T00:00:00Z")
    held = await admin.claim()
    await admin.beat(held, checkpoint=[1, 2])
    await service.expire(held)
    await admin.refused(409, "POST", f"/items/{item['id']}/result", {"lease": held["lease"], "outcome": "successful"})
    await admin.ok("PATCH", f"/items/{item['id']}/review", {"reviewer": None, "status": "in_review"})
    await admin.ok("PATCH", f"/items/{item['id']}", {"due_at": "2030-01-01T00:00:00Z", "priority": "very_low"})
    await admin.post("/queues/q/items", content='{"data":{"half":"\\ud800"}}')
    client = service.client(None)
    client.cookies.set("relevo_session", admin.token)
    assert "😀" in (await client.get(f"{service.url}/queues/q/items")).text
    shown = (await client.get(f"{service.url}/items/{item['id']}")).text
    for words in "1e999", "Postponed", "came too late", "No reviewer", "Very low", "Nobody knows":
        assert words in shown
