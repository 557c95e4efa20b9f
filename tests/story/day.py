"""What the people of the story share: one service, one browser, the ERP and the alerts' receiver."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

from playwright.async_api import expect

from tests.client.support import ended, process
from tests.support.browser import PASSWORD
from tests.support.service import Service, eventually

HERE = Path(__file__).parent
QUEUE = "supplier-invoices"


class Day(Service):
    """`db` is only for moving time, so that nobody waits for a lease or an hour to pass."""

    def __init__(self, url, db, *, server, folder, browser, erp, receiver):
        super().__init__(url, SimpleNamespace(db=db))
        self.server, self.folder, self.browser, self.erp, self.receiver = server, folder, browser, erp, receiver
        self.data_dir = folder / "data"
        self.environment = {"RELEVO_DATA_DIR": str(self.data_dir), "RELEVO_TOKEN": ""}  # As on the server's machine.

    async def run_on_the_server(self, *command):
        async with process(self, *command, env=self.environment, cwd=self.folder) as running:
            return (await ended(running))[0]

    async def start_robot(self, stack, name):
        token = (await self.robot(name, folders=["Finance"])).token
        robot = process(self, sys.executable, HERE / "robot.py", self.erp.url, env={"RELEVO_TOKEN": token})
        return await stack.enter_async_context(robot)

    async def tab_from_link(self, printed):
        """Follows the one-time link in a command's output."""
        page = await self.browser.page()
        await page.goto(re.search(r"http\S+/setup\?\S+", printed)[0])
        await page.get_by_label("Password").fill(PASSWORD)
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("status")).to_contain_text("Your password is set.")
        return page

    async def attempts(self, reference):
        return await self.admin.items(QUEUE, reference=reference, order="oldest")

    async def latest(self, reference, status):
        """The reference's last attempt, once it has this status."""

        async def arrived():
            return next((item for item in (await self.attempts(reference))[-1:] if item["status"] == status), None)

        return await eventually(arrived, 60)

    async def counts(self):
        return await self.admin.ok("GET", f"/queues/{QUEUE}/counts")

    async def posted(self, count):
        async def reached():
            return len(self.erp.postings) >= count

        await eventually(reached, 300)

    async def alerts(self, when, at_least=0):
        async def received():
            alerts = [request.json for request in self.receiver.requests if request.json["when"] == when]
            return len(alerts) >= at_least and [alerts]

        return (await eventually(received, 60))[0]


async def go_to(page, section):
    await page.get_by_role("navigation", name="Main").get_by_role("link", name=section).click()
    await expect(page.locator("nav[aria-label=Main] [aria-current]")).to_have_text(section)
    await page.wait_for_load_state()


async def find(page, reference):
    await page.get_by_role("searchbox", name="Find an item").fill(reference)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_contain_text(reference)
    await page.wait_for_load_state()


async def download(page, link):
    async with page.expect_download() as started:
        await page.get_by_role("link", name=link).click()
    return (await (await started.value).path()).read_bytes()
