import json

from playwright.async_api import expect

from tests.support.browser import assert_accessible
from tests.support.retention import age, run_retention


async def test_an_archive_is_listed_and_downloads_as_plain_text(service, admin, page):
    await admin.queue(encrypted=True, retention={"days": 7, "action": "archive"})
    await admin.add(data={"iban": "ES12"})
    await admin.report(await admin.claim())
    await page.goto("/queues/q")
    await page.get_by_role("link", name="Archives").click()
    await expect(page.get_by_text("No archives yet")).to_be_visible()

    await age(service)
    await run_retention(service)
    await page.reload()
    await assert_accessible(page)
    async with page.expect_download() as started:
        await page.get_by_role("link", name="Archive 1").click()
    download = await started.value
    assert download.suggested_filename == "q-archive-1.jsonl"
    assert json.loads((await download.path()).read_text())["item"]["data"] == {"iban": "ES12"}
