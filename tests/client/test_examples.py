"""The examples in docs/robots.md, run as they are printed."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.client.support import ended, item_with, process
from tests.support.examples import save_examples


@pytest.fixture
def run(service, tmp_path):
    save_examples("docs/robots.md", tmp_path)
    return lambda name: process(service, sys.executable if name.endswith(".py") else "sh", name, cwd=tmp_path)


@pytest.mark.parametrize(("name", "checks_amount"), [("robot.py", True), ("async_robot.py", False), ("wrap.sh", True)])
async def test_robots(admin, run, name, checks_amount):
    await admin.queue("invoices")
    good, bad = [await admin.add("invoices", {"amount": amount}, reference="F") for amount in (5, 0)]
    async with run(name):
        assert (await item_with(admin, good, status="successful"))["output"]["posted"]
        if checks_amount:
            assert (await item_with(admin, bad, status="failed"))["error"]["kind"] == "business"


async def test_plain_http(admin, run, needs):
    needs(shutil.which("curl") and shutil.which("jq"), "curl or jq")
    await admin.queue("invoices")
    item = await admin.add("invoices")
    async with run("by-hand.sh") as robot:
        await ended(robot)
    assert (await admin.item(item))["output"] == {"posted": True}


async def test_producer(admin, run, tmp_path):
    (tmp_path / "march.csv").write_text("Reference,amount\nF-2,80\nF-3,15\n")
    async with run("producer.py") as producer:
        await ended(producer)
    assert [item["reference"] for item in await admin.items("invoices", order="oldest")] == ["F-1", "F-2", "F-3"]
    assert (tmp_path / "march-results.xlsx").read_bytes().startswith(b"PK")


async def test_a_command_works_through_a_file_written_for_orchestrator(service, admin, async_client):
    if not (samples := os.environ.get("RELEVO_SAMPLE_FILES")):
        pytest.skip("RELEVO_SAMPLE_FILES is not set")
    await admin.queue()
    await async_client.upload("q", Path(samples, "uipathorch/web-upload/queueitem_sample.csv"))
    async with process(service, "relevo-robot", "--until-idle", "q", "--", "cat") as robot:
        await ended(robot)
    items = sorted(await admin.items(), key=lambda item: item["started_at"])
    assert [item["output"]["data"]["OrderId"] for item in items] == ["A001", "A003", "A002"]
