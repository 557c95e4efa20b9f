"""Files that are too much, and uploads that do not finish."""

import asyncio

import httpx
import pytest

from relevo.uploads import upload
from tests.support.service import eventually
from tests.support.sheets import ods, ods_row, rewritten, send, workbook

MANY_ROWS = "Reference,note\n" + "".join(f"R{n},{'x' * 60}\n" for n in range(3_500))


def with_cell_at(place):
    return workbook(Sheet=lambda sheet, _: (sheet.write("A1", "a"), sheet.write(place, "b")))


@pytest.mark.parametrize(
    "make",
    [
        lambda: with_cell_at("XFD1048576"),
        lambda: with_cell_at("T1048576"),
        lambda: rewritten(
            with_cell_at("A2"), "xl/worksheets/sheet1.xml", b"<sheetData>", b"<sheetData>" + b" " * 2**26
        ),
        lambda: ods(ods_row("a") + ods_row("b", rows=1_000_000, columns=90)),
        lambda: ",".join(f"c{n}" for n in range(1_001)) + "\n1",
        lambda: "a\n" + "x" * 5 * 2**20,
    ],
    ids=["far cell", "too many cells", "zip ratio", "repeated ods rows", "too many columns", "endless row"],
)
async def test_a_file_past_a_limit_is_refused(admin, make):
    await admin.queue()
    assert (await send(admin, make(), status=413))["code"] == "too_large"


async def test_an_ods_file_of_endless_repeats_is_refused(admin):
    await admin.queue()
    assert "too many cells" in (await send(admin, ods(ods_row("b", 1_000_000, 16_000)), status=422))["detail"]


async def test_a_file_is_refused_as_soon_as_it_passes_its_size(admin, monkeypatch):
    await admin.queue()
    monkeypatch.setattr(upload, "MAX_WORKBOOK_BYTES", 1_000)
    assert "workbook is over the limit" in (await send(admin, with_cell_at("A2"), status=413))["detail"]


async def test_a_broken_or_interrupted_upload_stores_nothing(service, admin):
    await admin.queue(unique_references=True)
    assert (await send(admin, MANY_ROWS + 'last,"open', status=422))["row"] == 3_502

    async def cut_off():
        yield MANY_ROWS.encode()
        raise httpx.WriteError("the sender is gone")

    with pytest.raises(httpx.WriteError):
        await send(admin, cut_off())
    assert (await send(admin, MANY_ROWS))["added"] == 3_500
    assert await service.db.fetchval("SELECT count(DISTINCT batch_id) FROM batch_chunks") == 1


async def test_robots_and_previews_go_on_while_an_upload_is_under_way(service, admin):
    await admin.queue(unique_references=True)
    await admin.add(reference="earlier")
    async with service.db.transaction() as conn:  # Holds the upload up at its last row.
        await conn.execute("INSERT INTO item_references SELECT 0, id, 'R3499' FROM queues")
        uploading = asyncio.create_task(send(admin, MANY_ROWS, on_duplicate="skip"))
        await eventually(lambda: conn.fetchval("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)"))
        assert [item["reference"] for item in (await admin.ask(limit=10))["items"]] == ["earlier"]
        assert (await send(admin, MANY_ROWS, dry_run=True))["ready"] == 3_500
    assert (await uploading)["added"] == 3_499
