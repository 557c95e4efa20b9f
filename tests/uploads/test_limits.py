"""Files that are too much, and uploads that do not finish."""

import asyncio
import io
import tempfile
from functools import partial
from types import SimpleNamespace

import httpx
import openpyxl
import pytest

from relevo.base.errors import TooLarge
from relevo.queues.catalog import queue_by_id
from relevo.uploads import spool, table, upload, xlsx_writer
from relevo.uploads.model import UploadOptions
from tests.support.service import eventually
from tests.support.sheets import ods, ods_row, rewritten, rows_of, send, workbook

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


async def test_a_form_must_hold_one_whole_file(admin):
    await admin.queue()
    part = '--x\r\nContent-Disposition: form-data; name="f"; filename="a.csv"\r\n\r\na\n1\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    for form in ("", part, part * 2 + "--x--", part.replace("filename", "other") + "--x--"):
        assert (await send(admin, form, status=422, headers=headers))["code"] == "invalid_form"
    assert (await send(admin, part, status=422, headers={"Content-Type": "multipart/form-data"}))["code"]
    assert await admin.items() == []
    assert (await send(admin, part + "--x--\r\n", headers=headers))["added"] == 1


async def test_files_in_transit_are_never_plain_on_disk(admin, monkeypatch, tmp_path):
    await admin.queue(encrypted=True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))  # Only the encrypted spool has somewhere to go.
    monkeypatch.setattr(spool, "tempfile", SimpleNamespace(TemporaryFile=partial(tempfile.TemporaryFile, dir=tmp_path)))
    monkeypatch.setattr(xlsx_writer, "SHEET_ROWS", 20)
    note = "a & <b> _x0041_ \x01 " + "x" * 30_000
    content = "Reference,note\n" + "".join(f"R{n},{note}\n" for n in range(50))
    report = (await admin.post("/queues/q/uploads", files={"file": ("big.csv", content.encode())})).json()
    reply = await admin.get(f"/batches/{report['batch_id']}/results", params={"format": "xlsx"})
    assert rows_of(reply)[1] == ["R0", note, "new", "", 0]
    sheets = openpyxl.load_workbook(io.BytesIO(reply.content)).worksheets
    assert [(sheet["A1"].font.bold, sheet["A2"].value, sheet.max_row) for sheet in sheets] == [
        (True, "R0", 20),
        (True, "R19", 20),
        (True, "R38", 13),
    ]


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


async def test_too_many_rows_are_refused_before_any_is_stored(service, admin, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 3)
    queue = await queue_by_id(service.engine, (await admin.queue())["id"])
    with spool.spooled() as file:
        file.append(b'a\n"1\n1"\n\n2\n3\n')
        assert len(list(table.read_table(file, queue, UploadOptions()))) == 3
        file.append(b"4\n")
        with pytest.raises(TooLarge):
            next(table.read_table(file, queue, UploadOptions()))
