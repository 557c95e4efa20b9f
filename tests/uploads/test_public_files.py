"""Files that other projects publish, from the folder that RELEVO_SAMPLE_FILES names."""

import json
import os
from pathlib import Path

import pytest

from tests.client.support import ended, process
from tests.support.sheets import data_of, send

FILES = Path(os.environ.get("RELEVO_SAMPLE_FILES", ""))
WEB = FILES / "uipathorch/web-upload"

pytestmark = pytest.mark.skipif("RELEVO_SAMPLE_FILES" not in os.environ, reason="RELEVO_SAMPLE_FILES is not set")


def content_of(name):
    return next(FILES.rglob(name)).read_bytes()


def load(path):
    return json.loads(path.read_bytes())


async def test_csv_spectrum(admin):
    await admin.queue()
    paths = list(FILES.glob("csv-spectrum/csvs/*.csv"))
    assert len(paths) == 11
    for path in paths:
        assert await data_of(admin, path.read_bytes()) == load(FILES / f"csv-spectrum/json/{path.stem}.json"), path.name


async def test_typed_files_give_what_orchestrators_page_sent(admin):
    for name in ("kitchensink", "kitchensink_empty", "tdq_multiline", "tdq_triangle"):
        await admin.queue(name, schemas={"data": load(WEB / f"{name.removesuffix('_empty')}_schema.json")})
        await send(admin, (WEB / f"{name}_sample.csv").read_bytes(), name)
        stored = [item["data"] for item in await admin.items(name, order="oldest")]
        assert json.dumps(stored) == json.dumps(load(WEB / f"{name}_web_golden.json")["items"])


async def test_a_work_queues_file_gives_the_captured_items_and_a_robot_works_them(service, admin):
    await admin.queue()
    batch_id = (await send(admin, (WEB / "queueitem_sample.csv").read_bytes()))["batch_id"]
    captured = load(WEB / "queueitem_web_golden.json")["queueItems"]
    assert [
        {"Priority": item["priority"].title(), "SpecificContent": item["data"], "Reference": item["reference"]}
        for item in await admin.items(order="oldest")
    ] == captured
    async with process(service, "relevo-robot", "--until-idle", "q", "--", "cat") as robot:
        await ended(robot)
    assert [item["output"]["data"] for item in await admin.items(order="oldest")] == [
        item["SpecificContent"] for item in captured
    ]
    assert (await admin.ok("GET", f"/batches/{batch_id}"))["counts"]["successful"] == 3


async def test_workbooks_and_debris_load_or_are_refused_with_the_row_and_cause(admin):
    await admin.queue()
    for name, ready, bad_rows in [
        ("orders.xlsx", 9, []),
        ("formulas.xlsx", 5, []),
        ("spaces.xlsx", 2, []),
        ("queueitem.csv", 8, []),
        ("queueitem3.csv", 18, []),
        ("queueitem4.csv", 50, [8]),
        ("queueitem5.csv", 50, [8]),
        ("queueitem6.csv", 2, []),
    ]:
        report = await send(admin, content_of(name), dry_run=True)
        assert (report["ready"], [problem["row"] for problem in report["problems"]]) == (ready, bad_rows), name
    for name, cause in [
        ("invalid.csv", "Row 3 has a quote"),
        ("one-row.xlsx", "no rows below its header"),
        ("wrong_extension.xlsx", "`First` or `Second`"),
    ]:
        assert cause in (await send(admin, content_of(name), status=422))["detail"]
    assert await data_of(admin, content_of("wrong_extension.xlsx"), sheet="first")
