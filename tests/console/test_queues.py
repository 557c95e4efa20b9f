import asyncio
import json
import os
import shutil

from playwright.async_api import expect

from tests.access.people import folders
from tests.support.browser import assert_accessible, session_of
from tests.support.clicking import button, says
from tests.support.service import eventually

HOSTILE = "<img src=x onerror=alert(1)>"
SCHEMA = {"type": "object", "required": ["año"], "properties": {"año": {"type": "integer"}}}
EVERY_OPTION = {
    "description": HOSTILE,
    "unique_references": True,
    "encrypted": True,
    "retry": {"failed": False, "abandoned": True, "max_retries": 4, "only_codes": ["5,3"], "never_codes": ["a", "b"],
              "backoff": {"kind": "exponential", "delay_seconds": 0.5, "factor": 3, "max_seconds": 600}},
    "schemas": {"data": SCHEMA, "output": {}, "analytics": {"const": None}},
    "sla": {"seconds": 90_061, "risk_seconds": 60, "process": "poster"},
    "lease_seconds": 61,
    "timeout_seconds": 3_601,
    "order": "deadline",
    "aging": {"every_seconds": 7, "up_to": "high"},
    "priority_rules": [{"field": "a", "equals": each, "priority": "low"} for each in ("42", 42, False, None, "", " ")],
    "paused": True,
    "breaker": {"failures": 2, "probe_seconds": 9},
    "retention": {"days": 3, "action": "delete"},
    "record_failures": True,
    "labels": ["one, two", "três"],
    "properties": {"a.b": " x ", "7": ""},
}  # fmt: skip


async def test_a_first_queue_is_made_in_the_form_and_its_call_adds_an_item(service, admin, page, needs):
    needs(shutil.which("curl"), "curl")
    await page.goto("/")
    await assert_accessible(page)
    await page.get_by_role("link", name="New queue").click()
    await page.get_by_label("Name", exact=True).fill("Joe's $HOME 100%")
    await page.get_by_role("checkbox", name="Give items a deadline").check()
    await page.get_by_label("Due within").fill("8")
    await page.locator("summary", has_text="Data").click()
    schema_file = {"name": "s.json", "mimeType": "application/json", "buffer": json.dumps(SCHEMA).encode("utf-8-sig")}
    await page.get_by_label("Read the data schema").set_input_files(schema_file)
    await button(page, "Add a property").click()
    await page.get_by_label("Key", exact=True).fill("team")
    await page.get_by_label("Value", exact=True).fill("payables")
    await button(page, "Create queue").click()
    await expect(page.get_by_role("alert")).to_contain_text("Due within must be a length of time")
    await assert_accessible(page)
    await page.get_by_label("Due within").fill("8 h")
    await page.keyboard.press("Enter")

    call = await page.get_by_label("A call that adds an item").text_content()
    environment = {"PATH": os.environ["PATH"], "RELEVO_TOKEN": admin.token}
    shell = await asyncio.create_subprocess_shell(call, env=environment, stdout=asyncio.subprocess.PIPE)
    assert json.loads((await shell.communicate())[0])["data"] == {"año": 1}
    (queue,) = (await admin.ok("GET", "/queues"))["items"]
    assert (queue["sla"]["seconds"], queue["schemas"]["data"], queue["properties"]) == (
        28_800,
        SCHEMA,
        {"team": "payables"},
    )


async def test_saving_keeps_every_option_warns_of_a_rename_and_notices_another_edit(admin, page):
    before = await admin.queue(**EVERY_OPTION)
    await page.goto("/queues/q/settings")
    await assert_accessible(page)
    await page.get_by_label("Name", exact=True).fill("renamed")
    await button(page, "Save settings").click()
    await expect(page.locator("#confirm")).to_contain_text("Robots and scripts that ask for “q”")
    await button(page, "Rename").click()
    await says(page, "saved")
    assert await admin.ok("GET", "/queues/renamed") == before | {"name": "renamed"}

    await admin.ok("PATCH", "/queues/renamed", {"description": "theirs"})
    await button(page, "Save settings").click()
    await expect(page.get_by_role("alert")).to_contain_text("Someone changed this queue")
    await page.reload()
    await page.get_by_role("checkbox", name="Retry automatically").uncheck()
    await button(page, "Remove this label").first.click()
    await button(page, "Save settings").click()
    await says(page, "saved")
    after = await admin.ok("GET", "/queues/renamed")
    assert (after["description"], after["retry"], after["labels"]) == ("theirs", None, ["três"])


async def test_a_queue_is_found_paused_linked_unlinked_and_deleted(admin, page):
    await folders(admin, "Finance", "Sales")
    await admin.queue("Invoices", labels=["money"])
    await admin.queue("other")
    await admin.add("Invoices")
    await page.goto("/queues?name=INVO")
    await expect(page.get_by_role("rowheader")).to_have_count(1)
    await button(page, "Pause Invoices").click()
    await expect(page.get_by_role("rowheader")).to_contain_text("Paused")
    await assert_accessible(page)

    await page.goto("/queues?folder=Finance")
    await button(page, "Link from other folders").click()
    await page.get_by_role("checkbox", name="Invoices now in Shared").check()
    await button(page, "Link").click()
    await button(page, "Confirm").click()
    await expect(page.get_by_role("img", name="Linked")).to_be_visible()

    await page.goto("/queues/Invoices/settings")
    await button(page, "Manage links").click()
    await page.get_by_role("checkbox", name="Sales").check()
    await page.get_by_role("checkbox", name="Shared").uncheck()
    await button(page, "Save links").click()
    await expect(page.locator("#confirm")).to_contain_text("Links to add: Sales. Links to remove: Shared.")
    await button(page, "Confirm").click()
    await says(page, "saved")
    assert (await admin.ok("GET", "/queues/Invoices"))["folders"] == ["Finance", "Sales"]

    await page.goto("/queues?folder=Sales&label=money")
    await button(page, "Remove Invoices from this folder").click()
    await button(page, "Remove the link").click()
    await says(page, "no longer in Sales")
    await page.goto("/queues/Invoices/settings")
    await button(page, "Delete").click()
    await page.get_by_label("Also delete 1 unfinished item").check()
    await page.get_by_label("The queue's name").fill("other")
    await button(page, "Delete the queue").click()
    await expect(page.get_by_role("alert")).to_contain_text("does not match")
    await page.get_by_label("The queue's name").fill("invoices")
    await button(page, "Delete the queue").click()
    await says(page, "deleted")
    await admin.refused(404, "GET", "/queues/Invoices")


async def test_trouble_shows_at_home_and_on_the_queue_and_a_viewer_can_only_look(service, admin, browser, page):
    await admin.queue(breaker={"failures": 1, "probe_seconds": 3_600}, sla={"seconds": 3_600})
    await admin.bulk([{"data": {}, "reference": f"{HOSTILE}{n}"} for n in range(14)])
    robot = await service.robot()
    first, second, last, *rest = (await robot.ask(limit=13))["items"]
    for item in rest:
        await robot.report(item)
    for item, kind in ((first, "business"), (second, "business"), (last, "application")):
        await robot.fail(item, kind, reason=HOSTILE)

    async def noticed():
        errors, status = await admin.ok("GET", "/queues/q/errors"), await admin.ok("GET", "/queues/q/status")
        return len(errors["items"]) >= 2 and status["breaker"]

    await eventually(noticed)
    viewer = await browser.page(await session_of(service, "vera", Shared="viewer"))
    for path in ("/queues", "/queues/q", "/queues/q/settings"):
        await viewer.goto(path)
        offered = await viewer.get_by_role("main").get_by_role("button").all_inner_texts()
        assert set(offered) <= {"Filter"}, path
    await expect(viewer.get_by_label("Due within")).to_be_visible()
    await expect(viewer.get_by_label("Due within")).to_be_disabled()

    await page.goto("/")
    await expect(page.locator("#concerns")).to_contain_text("Paused itself after 1 failure")
    await assert_accessible(page)
    await page.get_by_role("link", name="Open q").click()
    await expect(page.locator("#errors")).to_contain_text(HOSTILE)
    await expect(page.locator(".history-key")).to_contain_text("Successful 10")
    await expect(page.locator("#robots")).to_contain_text("robot")
    await expect(page.locator("#standing .label")).to_have_text(
        ["New", "In progress", "Successful", "Failed", "Abandoned"]
    )
    await page.get_by_label("What if").fill("3")
    await expect(page.locator("#forecast")).to_contain_text("if it had 3 robots")
    await assert_accessible(page)
    await button(page, f"Dismiss the error of item {first['id']}").click()
    await says(page, "1 error dismissed")
    await button(page, "Dismiss all").click()
    await button(page, "Dismiss").click()
    await expect(page.locator("#errors")).to_contain_text("No errors")
    await button(page, "Resume now").click()
    await says(page, "resumed")
    assert (await admin.ok("GET", "/queues/q/status"))["breaker"] is None


async def test_odd_addresses_get_a_page_or_a_refusal(service, admin):
    await admin.queue()
    paths = [
        *(f"/queues?{name}=%00'" for name in ("name", "folder", "label", "property", "cursor")),
        *(f"/queues/q/forecast?robots={count}" for count in ("x", "0", "1e3", "9" * 30)),
        *(f"/admin/audit?{query}" for query in ("first_day=x", "first_day=0001-01-01", "last_day=9999-12-31")),
        *("/queues/q?period=year", "/property-values?key=%00", "/admin/audit?target=%00", "/admin/deliveries?status=x"),
    ]
    cookie = {"Cookie": f"relevo_session={admin.token}; relevo_timezone=Asia/Tokyo"}
    statuses = {path: (await admin.get(service.url + path, headers=cookie)).status_code for path in paths}
    assert {path: status for path, status in statuses.items() if status not in (200, 400, 404, 422)} == {}


async def test_a_property_beyond_the_first_hundred_is_found_and_removed(admin, page):
    await admin.queue(properties={f"k{number:03}": "v" for number in range(102)})
    await page.goto("/queues/q/settings")
    await page.get_by_role("link", name="See them all").click()
    await page.get_by_label("Find a key").fill("k101")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("rowheader")).to_have_text(["k101"])
    await button(page, "Remove").click()
    await button(page.get_by_role("dialog"), "Remove").click()
    await expect(page.get_by_text("No property matches")).to_be_visible()
    assert len((await admin.ok("GET", "/queues/q/properties?limit=1000"))["items"]) == 101
