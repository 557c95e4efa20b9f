"""The accounts clerks, who use nothing but the console."""

from collections import Counter

import httpx
from playwright.async_api import expect

from tests.story import invoices
from tests.story.day import QUEUE, download, find, go_to
from tests.support.clicking import button, says
from tests.support.commands import relevo
from tests.support.sheets import rows_of


async def _table(page, link):
    return rows_of(httpx.Response(200, content=await download(page, link)))


async def _open_the_upload_page(page):
    await go_to(page, "Upload")
    await page.get_by_label("Queue").select_option(QUEUE)
    await page.wait_for_url(f"**/upload?queue={QUEUE}")


async def _preview(page, file):
    """Ready, invalid, repeated and already in the queue."""
    await page.locator("input[type=file]").set_input_files(file)
    await expect(page.get_by_role("heading", name="Which date is 03/04/2027?")).to_be_visible()
    await button(page, "3 April 2027").click()
    return page.locator(".stat .value")


async def signs_in(day, name):
    page = await day.tab_from_link(
        await relevo(day, "people", "invite", name, "--role", "reviewer", "--folder", "Finance")
    )
    await expect(page.locator("#busiest tbody th a")).to_have_count(2)
    await expect(page.locator("main")).not_to_contain_text("salaries")
    return page


async def uploads_a_workbook(day, page):
    before = await day.counts()
    await _open_the_upload_page(page)
    assert (await _table(page, "Excel template"))[0][:3] == ["Reference", "supplier", "amount"]
    await expect(await _preview(page, invoices.as_workbook(mended=False))).to_have_text(["1,188", "7", "3", "2"])
    assert await day.counts() == before

    await expect(await _preview(page, invoices.as_workbook(mended=True))).to_have_text(["1,195", "0", "3", "2"])
    await page.get_by_label("Skip 5 duplicates").check()
    await button(page, f"Add 1,195 items to {QUEUE}").dblclick()
    await expect(page.get_by_text("0 of 1,195 items finished")).to_be_visible()
    (batch,) = (await day.admin.ok("GET", f"/queues/{QUEUE}/batches"))["items"]
    (item,) = await day.attempts("INV-0002")
    assert item["data"] == {"supplier": "Muñoz & Hijos", "amount": 12.5, "issued": "2027-04-03", "cost_centre": "0042"}
    return batch


async def uploads_the_same_as_csv(day, page):
    await _open_the_upload_page(page)
    await expect((await _preview(page, invoices.as_windows_csv())).first).to_have_text("0")
    await expect(page.get_by_text("There is nothing new to add.")).to_be_visible()
    assert (await day.counts())["new"] == 1195


async def hurries_an_invoice(page):
    await find(page, invoices.reference(invoices.URGENT))
    await button(page, "Change priority").click()
    await page.locator("#modal").get_by_label("Priority").select_option("Critical")
    await button(page.locator("#modal"), "Change priority").click()
    await expect(page.get_by_text("It is number 1 in line.")).to_be_visible()


async def clears_the_exceptions(day, page, colleague):
    dialog, groups = page.locator("#modal"), page.locator(".causes li")
    await go_to(page, "Exceptions")
    await expect(groups.locator(".tally strong")).to_have_text(["31", "6", "3"])
    await button(groups.filter(has_text="cost centre"), "Correct and retry").click()
    await dialog.get_by_label("Cost centre").fill("0077")
    await button(dialog, "Retry").click()
    await says(page, "Retried 31 items.")
    await button(groups.filter(has_text="blocked"), "Done by hand").click()
    await button(dialog, "Mark as done").click()
    await expect(groups.locator(".tally strong")).to_have_text(["3"])

    first, *others = map(invoices.reference, invoices.TOO_MUCH)
    await find(colleague, first)
    for reference in first, *others:
        await find(page, reference)
        await expect(page.get_by_role("img", name="erp.gif")).to_have_js_property("naturalWidth", 1)
        await page.get_by_label("Amount").fill("900")
        await button(page, "Save and retry").click()
        await expect(page.get_by_text(".5 → 900")).to_be_visible()
    await colleague.get_by_label("Amount").fill("800")
    await button(colleague, "Save and retry").click()
    await expect(colleague.get_by_role("alert")).to_contain_text("your changes are not saved")
    assert (await day.latest(first, "successful"))["data"]["amount"] == 900


async def downloads_the_results(day, page, batch, settled):
    await page.goto(f"/batches/{batch['id']}")
    await expect(page.get_by_text("1,195 of 1,195 items finished")).to_be_visible()
    header, *rows = await _table(page, "Download the results")
    assert [row[0] for row in rows] == [row[0] for row in invoices.rows()]
    results = [dict(zip(header, row, strict=True)) for row in rows]
    assert Counter(row["Status"] for row in results) == {"successful": 1188, "done_by_hand": 7, "skipped": 5}
    for row in results:
        if row["Status"] == "successful":
            assert row["erp_number"] == day.erp.number_of(row["Reference"])
        else:
            assert row["Reason"], row
    assert next(row["Status"] for row in results if row["Reference"] == settled) == "done_by_hand"
    notices = await day.alerts("batch_done", at_least=2)
    assert [notice["title"].partition(": ")[2] for notice in notices] == ["batch needs review", "batch done"]
