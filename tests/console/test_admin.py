from datetime import datetime
from zoneinfo import ZoneInfo

import httpx
from playwright.async_api import expect

from tests.support.browser import PASSWORD, assert_accessible, session_of
from tests.support.clicking import button, says


async def submit(page, opener, submitter, **values):
    """Opens a dialog and fills its fields, by their labels."""
    await button(page, opener).click()
    dialog = page.get_by_role("dialog")
    for label, value in values.items():
        control = dialog.get_by_label(label.replace("_", " ")).locator("visible=true")
        if value is True:
            await control.check()
        elif await control.evaluate("control => control.matches('select')"):
            await control.select_option(value)
        else:
            await control.fill(value)
    await button(dialog, submitter).click()


async def downloaded(page, link):
    async with page.expect_download() as download:
        await page.get_by_role("link", name=link).click()
    return (await (await download.value).path()).read_text("utf-8-sig")


async def test_a_person_is_invited_to_a_new_folder_and_manages_their_account(service, admin, browser, page):
    await page.goto("/admin/folders")
    await submit(page, "New folder", "Create folder", Path="Finance/R&D")
    await says(page, "created")
    await assert_accessible(page)
    await page.get_by_role("link", name="Roles").click()
    await submit(page, "New role", "Create role", Name="clerk", View_queues=True)
    await says(page, "created")
    await assert_accessible(page)
    await page.get_by_role("link", name="People").click()
    await submit(page, "Invite a person", "Invite", Name="ana@example.com", Role="clerk", Folder="Finance/R&D")
    link = await page.get_by_label("One-time link").text_content()
    await assert_accessible(page)
    await page.keyboard.press("Escape")
    await page.get_by_role("link", name="ana@example.com").click()

    ana = await browser.page()
    await ana.goto(link)
    await ana.get_by_label("Password").fill(PASSWORD)
    await ana.keyboard.press("Enter")
    await ana.get_by_role("link", name="ana@example.com").click()
    await ana.get_by_label("Current password").fill(PASSWORD)
    await ana.get_by_label("New password").fill(f"{PASSWORD} more")
    await ana.keyboard.press("Enter")
    await says(ana, "changed")
    await assert_accessible(ana)
    await submit(ana, "New token", "Create token", What_it_is_for="script")
    script = service.client(await ana.get_by_label("Token", exact=True).text_content())
    assert (await script.ok("GET", "/me"))["permissions"] == {"Finance/R&D": ["queues.view"]}

    await button(page, "Take away clerk in Finance/R&D").click()
    await button(page, "Take away").click()
    await says(page, "taken away")
    assert (await script.ok("GET", "/me"))["grants"] == []
    await assert_accessible(page)
    await button(page, "Revoke script").click()
    await button(page, "Revoke").click()
    await says(page, "revoked")
    await script.refused(401, "GET", "/me")

    await page.goto("/admin/robots")
    await submit(page, "New robot", "Create robot", Name="poster")
    robot = service.client(await page.get_by_label("Token", exact=True).text_content())
    await expect(page.locator("dialog[open]")).to_have_count(1)
    assert (await robot.ok("GET", "/me"))["folders"] == ["Shared"]
    await page.goto("/admin/robots/Poster")
    await expect(page.get_by_role("main")).to_contain_text("It has not asked for work lately.")


async def test_a_destination_keeps_its_secrets_and_a_rule_is_tested(service, admin, page):
    await admin.queue()
    await page.goto("/admin/destinations")
    refusing_url = f"{service.url}/health/live"
    hook = {"Channel": "webhook", "Name": "hook", "URL": refusing_url, "Signing secret": "s" * 16}
    await submit(page, "New destination", "Add destination", **hook)
    await says(page, "added")
    await submit(page, "Edit hook", "Save", Name="ops")
    await says(page, "Saved")
    assert sorted((await admin.ok("GET", "/destinations/ops"))["secrets_set"]) == ["secret", "url"]
    assert refusing_url not in await page.content()
    await assert_accessible(page)

    await page.goto("/admin/new-alert?queue=q")
    await page.get_by_label("Name").fill("pile")
    await page.get_by_label("Tell me when").select_option("repeated_failures")
    await page.get_by_label("Within").fill("2 h")
    await page.get_by_label("ops (Webhook)").check()
    await assert_accessible(page)
    await button(page, "Create rule").click()
    await page.get_by_role("link", name="pile").click()
    assert (await admin.ok("GET", "/alert-rules/pile"))["seconds"] == 7_200
    await page.get_by_label("Tell me when").select_option("success")
    await button(page, "Save").click()
    await page.get_by_role("link", name="pile").click()
    assert (await admin.ok("GET", "/alert-rules/pile"))["seconds"] is None
    await button(page, "Send a test").click()
    await expect(page.get_by_role("dialog")).to_contain_text("405")
    await page.goto("/admin/deliveries?status=failed&rule=pile")
    await expect(page.get_by_role("table")).to_contain_text("405")
    await assert_accessible(page)


async def test_buttons_follow_the_folder_of_what_they_change(service, admin):
    await admin.ok("POST", "/folders", {"path": "Other"})
    hook = {"name": "hook", "channel": "webhook", "url": f"{service.url}/health/live", "secret": "s" * 16}
    await admin.ok("POST", "/destinations", hook)
    for name, folder in ("mine", "Shared"), ("theirs", "Other"):
        await admin.ok("POST", "/queues", {"name": name, "folder": folder, "labels": [name]})
        await admin.ok(
            "POST", "/alert-rules", {"name": name, "queue": name, "when": "success", "destinations": ["hook"]}
        )
        await admin.ok("POST", f"/alert-rules/{name}/test")
    cookies = {"relevo_session": await session_of(service, "ana", Shared="admin", Other="viewer")}
    async with httpx.AsyncClient(base_url=service.url, cookies=cookies, trust_env=False) as ana:
        for name, shown in ("mine", True), ("theirs", False):
            for path, *controls in (
                (f"/admin/alerts/{name}", "Send a test", f"{name}/delete"),
                (f"/admin/deliveries?rule={name}", "Try again"),
                ("/admin/tags", f"Edit {name}", f"Delete {name}"),
            ):
                text = (await ana.get(path)).raise_for_status().text
                assert [control in text for control in controls] == [shown] * len(controls), path


async def test_a_configuration_is_previewed_applied_exported_and_audited(admin, page):
    await admin.queue(description="old")
    await page.goto("/admin/configuration")
    await page.get_by_label("The file's text").fill("queues:\n  - name: it's\n    lables: [x]")
    await button(page, "Preview the changes").click()
    await expect(page.get_by_role("alert")).to_contain_text("lables")
    await page.get_by_label("The file's text").fill(
        "queues:\n  - name: it's\n    labels: [x]\n  - {name: q, description: new}"
    )
    await button(page, "Preview the changes").click()
    await expect(page.get_by_role("dialog")).to_contain_text("Description: old → new")
    await assert_accessible(page)
    await admin.refused(404, "GET", "/queues/it's")
    await button(page, "Apply").click()
    await says(page, "2 changes applied")
    assert "it's" in await downloaded(page, "Export")

    await page.goto("/admin/tags")
    await submit(page, "Edit x", "Rename", Name="y")
    await says(page, "Renamed")
    assert (await admin.ok("GET", "/queues/it's"))["labels"] == ["y"]

    today = datetime.now(ZoneInfo("Europe/Madrid")).date()
    await page.goto(f"/admin/audit?account=Admin&action=Create&target=it's&first_day=2000-01-01&last_day={today}")
    await expect(page.locator("tbody tr")).to_have_count(1)
    await assert_accessible(page)
    _, row = (await downloaded(page, "Export as CSV")).splitlines()
    assert "queue.create" in row
