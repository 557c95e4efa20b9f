from playwright.async_api import expect

from tests.support.browser import assert_accessible, session_of

SCHEMA = {"properties": {"amount": {"type": "number"}, "day": {"type": "string", "format": "date"}}}
FILE = "Invoice;Amount;Day\nF-1;10,50;03/04/2027\nF-2;<b>ten</b>;03/04/2027\nF-1;1;\nF-0;1;\nF-3;7;05/04/2027\n"
DRAGGED = "text => { const held = new DataTransfer(); held.items.add(new File([text], 'April.csv')); return held }"


async def downloaded(page, control):
    async with page.expect_download() as download:
        await control.click()
    return (await (await download.value).path()).read_text("utf-8-sig").splitlines()


async def test_a_clerk_answers_questions_submits_once_and_gets_the_results(service, browser):
    admin = service.admin
    await admin.queue(unique_references=True, schemas={"data": SCHEMA})
    await admin.add(reference="F-0")
    page = await browser.page(await session_of(service, "ana", Shared="reviewer"))
    await page.goto("/upload")
    await assert_accessible(page)
    assert (await downloaded(page, page.get_by_role("link", name="CSV template")))[0].startswith("Reference,amount,day")

    chooser = page.locator("input[type=file]")
    await chooser.set_input_files({"name": "twice.csv", "mimeType": "text/csv", "buffer": b"a,a\n1,2\n"})
    await expect(page.get_by_role("alert")).to_contain_text("repeats A1")
    czech = "Reference;Name\nF-1;Dvořák".encode("cp1250")
    await chooser.set_input_files({"name": "czech.csv", "mimeType": "text/csv", "buffer": czech})
    await page.get_by_role("button", name="Central European: Dvořák").click()
    await expect(page.get_by_text("Row 1 is taken as the headers")).to_contain_text("Reference, Name")
    await page.get_by_label("Numbers").select_option(",")  # Reading it again keeps the answer.
    await expect(page.get_by_role("cell", name="Dvořák")).to_be_visible()
    dragged = await page.evaluate_handle(DRAGGED, FILE)
    await page.dispatch_event(".drop", "drop", {"dataTransfer": dragged})
    await page.get_by_role("button", name="Invoice").click()
    await expect(page.get_by_role("heading", name="Which date is 03/04/2027?")).to_be_visible()
    await expect(page.get_by_role("row", name="F-3")).to_contain_text("05/04/2027")
    await assert_accessible(page)
    await page.get_by_role("button", name="3 April").click()
    await expect(page.locator(".stat .value")).to_have_text(["2", "1", "1", "1"])
    await expect(page.get_by_text("<b>ten</b>")).to_be_visible()
    await assert_accessible(page)
    rejected = await downloaded(page, page.get_by_role("button", name="Download the invalid rows"))
    assert [line[:3] for line in rejected] == ["Inv", "F-2"]

    submit = page.get_by_role("button", name="Add 2 items to q")
    await submit.click()  # Rows are left out only on the clerk's word.
    assert len(await admin.items()) == 1
    await page.get_by_label("Leave out 1 invalid row").check()
    await page.get_by_label("Skip 2 duplicates").check()

    async def lose_the_reply(route):
        await route.fetch(post_data=FILE)
        await route.fulfill(status=204)

    await page.route("**/uploads?*", lose_the_reply, times=1)
    await submit.click()
    await expect(page.get_by_role("alert")).to_contain_text("safe to try again")
    await submit.dblclick()
    await expect(page.get_by_text("0 of 2 items finished")).to_be_visible()
    assert len((await admin.ok("GET", "/queues/q/batches"))["items"]) == 1

    for reference in "F-1", "F-3":
        await admin.report(item := await admin.claim(reference=reference), output={"erp": 4711})
    assert item["data"] == {"amount": 7, "day": "2027-04-05"}
    await expect(page.get_by_text("2 of 2 items finished")).to_be_visible()
    await assert_accessible(page)
    results = await downloaded(page, page.get_by_role("link", name="As CSV"))
    assert ["4711" in line for line in results[1:]] == [True, False, False, False, True]
    await page.get_by_role("link", name="Batches").click()
    await expect(page.get_by_role("row", name="April.csv")).to_contain_text("Done")
    await assert_accessible(page)
