"""`relevo demo`, as a real process."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
from playwright.async_api import expect

from relevo.demo.robots import PROCESSES
from tests.support.browser import CHROMIUM, open_browser


@contextmanager
def demo(folder, *arguments):
    (folder / "tmp").mkdir()
    mine = {"RELEVO_DATA_DIR": str(folder / "mine"), "RELEVO_DATABASE_URL": "not for the demo"}
    with subprocess.Popen(
        [sys.executable, "-m", "relevo", "demo", "--port", "0", *arguments],
        env=os.environ | mine | {"TMPDIR": str(folder / "tmp")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as running:
        try:
            yield running
        finally:
            running.kill()


def read_until(running, text):
    said = ""
    while text not in said:
        line = running.stdout.readline()
        assert line, said
        said += line
    return said


def test_it_works_through_the_upload_and_leaves_nothing(tmp_path):
    with demo(tmp_path, "--once") as running:
        said = running.communicate(timeout=180)[0]
    assert running.returncode == 0, said
    assert re.search(r"retry chain +INV-1003 +#\d+ 503 -> #\d+ 503 -> #\d+ successful", said)
    assert re.search(r"business failure +INV-1026 +The amount needs a manager's approval", said)
    assert re.search(r"unknown outcome +INV-1040", said)
    assert re.search(r"upload done +60 of 60 invoices: 52 posted, 8 for a person", said)
    assert "\x1b" not in said and "Traceback" not in said and "application failure" not in said
    assert [path.name for path in tmp_path.rglob("*")] == ["tmp"]


async def test_its_link_opens_a_console_with_a_past_and_ctrl_c_cleans_up(tmp_path, needs):
    needs(CHROMIUM, "Chromium")
    with demo(tmp_path) as running:
        link, url = re.search(r"Open the console: ((\S+)/sign-in\S+)", read_until(running, "Uploaded")).groups()
        async with open_browser(url) as browser:
            page = await browser.page()
            await page.goto(link)
            await expect(page.get_by_role("button", name="Sign out")).to_be_visible()
            assert page.url == f"{url}/"
            await expect(page.get_by_role("main")).to_contain_text("Failed runs in stock-count")
            await page.get_by_role("link", name="Planner").first.click()
            await expect(page.locator(".gantt rect.overlap").first).to_be_visible()
            await expect(page.get_by_role("row", name="Free gaps")).to_contain_text("in all")
            await expect(page.get_by_role("row", name="stock-count").first).to_contain_text("on average")
        assert browser.errors == []
        running.send_signal(signal.SIGINT)
        assert running.wait(60) == 0
    assert list((tmp_path / "tmp").iterdir()) == []


def test_its_printed_token_works_and_even_a_kill_cleans_up(tmp_path):
    with demo(tmp_path) as running:
        url, token = re.search(r"RELEVO_URL=(\S+) RELEVO_TOKEN=(\S+)", read_until(running, "Uploaded")).groups()
        reply = httpx.get(f"{url}/api/v1/queues", headers={"Authorization": f"Bearer {token}"}, trust_env=False)
        assert {"invoices", "refunds"} <= {queue["name"] for queue in reply.json()["items"]}
        schedules = httpx.get(f"{url}/api/v1/schedules", headers=reply.request.headers, trust_env=False).json()["items"]
        assert {schedule["queue"] for schedule in schedules} == set(PROCESSES)
    deadline = time.monotonic() + 60
    while any((tmp_path / "tmp").iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
