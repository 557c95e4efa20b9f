"""Batches, from the upload to the results."""

import asyncio
import io
import zipfile
import zlib
from datetime import date

import pytest

from relevo.items.feed import Change
from relevo.uploads.completion import mark_done_batches
from relevo.uploads.purging import purge_rows
from tests.support.commands import relevo
from tests.support.service import eventually
from tests.support.sheets import data_of, fetch, rows_of, send, workbook

FIELDS = {"amount": {"type": "number", "minimum": 0}, "issued": {"type": "string", "format": "date"}}
INVOICES = {"unique_references": True, "encrypted": True, "schemas": {"data": {"properties": FIELDS}}}
MIXED = "Reference,amount\nA,1\nB,2\nA,3\nC,x\nD,5\n"


def figures(report, names="ready invalid repeated already_in_queue"):
    return [report[name] for name in names.split()]


async def test_a_clerk_previews_mends_submits_and_gets_the_same_rows_back(service, admin):
    await admin.queue(**INVOICES)
    await admin.bulk([{"data": {}, "reference": reference} for reference in ("F-10", "F-1100")])
    for item in (await admin.ask(limit=2))["items"]:
        await admin.report(item)
    header = ["Reference", "Supplier", "Amount ", "Issued"]
    rows = [[f"F-{n}", "Peña e Hijos", n + 0.5, "03/04/2027"] for n in range(1197)]
    rows += [rows[5], rows[6], rows[1150]]
    broken = [[*row[:2], "n/a", row[3]] if 20 <= n < 27 else row for n, row in enumerate(rows)]
    first = workbook(Invoices=[header, *broken, *[[" "]] * 30])

    asked = await send(admin, first, status=422, dry_run=True)
    assert (asked["option"], asked["column"]) == ("date_order", "Issued")
    assert asked["choices"] == [{"value": "dmy", "label": "3 April 2027"}, {"value": "mdy", "label": "4 March 2027"}]
    assert asked["table"]["rows"][0] == {"row": 2, "cells": ["F-0", "Peña e Hijos", "0.5", "03/04/2027"]}
    last_ids = "SELECT (SELECT last_value FROM item_ids), (SELECT last_value FROM batches_id_seq)"
    before = await service.db.fetchrow(last_ids)
    report = await send(admin, first, dry_run=True, date_order="dmy")
    assert figures(report) == [1188, 7, 3, 2]
    assert report["preview"][0]["data"] == {"Supplier": "Peña e Hijos", "amount": 0.5, "issued": "2027-04-03"}
    assert await service.db.fetchrow(last_ids) == before

    options = {"on_duplicate": "skip", "date_order": "dmy", "filename": "Facturas nº 7.xlsx"}
    mended, key = workbook(Invoices=[header, *rows]), {"Idempotency-Key": "click"}
    one, two = await asyncio.gather(*(send(admin, mended, headers=key, **options) for _ in range(2)))
    assert one == two
    assert figures(one, "added skipped rejected") == [1195, 5, 0]
    reused = await send(admin, MIXED, status=422, headers=key, **options)
    assert reused["code"] == "idempotency_key_reused"
    windows = "".join(";".join(map(str, row)).replace(".", ",") + "\r\n" for row in [header, *rows])
    assert figures(await send(admin, windows.encode("cp1252"), **options), "added skipped") == [0, 1200]

    while items := (await admin.ask(limit=1000))["items"]:
        results = [
            {"id": i["id"], "lease": i["lease"], "outcome": "successful", "output": {"erp": i["reference"][2:]}}
            for i in items
        ]
        if items[0]["reference"] == "F-0":
            results[0] |= {"outcome": "failed", "error": {"kind": "business", "reason": "No such supplier"}}
            failed = items[0]
        await admin.ask(limit=0, results=results)
    await admin.ok("POST", f"/items/{failed['id']}/settle", {"resolution": "done", "reason": "Posted as 4711"})
    reply = await admin.get(f"/batches/{one['batch_id']}/results", params={"format": "xlsx"})
    assert reply.headers["content-disposition"].endswith("Facturas%20n%C2%BA%207-results.xlsx")
    titles, *back = rows_of(reply)
    assert titles == ["Reference", "Supplier", "Amount", "Issued", "Status", "Reason", "Attempts", "erp"]
    assert [row[:4] for row in back] == rows
    assert back[0][4:7] == ["done_by_hand", "Posted as 4711", 1]
    assert back[1196][4:] == ["successful", "", 1, "1196"]
    assert [n for n, row in enumerate(back) if row[4] == "skipped"] == [10, 1100, 1197, 1198, 1199]
    assert "also in row 1152" in back[-1][5]
    assert b"Facturas" not in await service.db.fetchval("SELECT source FROM batches WHERE id = $1", one["batch_id"])
    with pytest.raises(zlib.error):
        zlib.decompress(await service.db.fetchval("SELECT rows FROM batch_chunks WHERE number = 2"))


@pytest.mark.parametrize(
    ("mode", "statuses"),
    [
        ("all_or_nothing", None),
        ("independent", ["new", "new", "rejected", "rejected", "new"]),
        ("stop_on_first_failure", ["new", "new", "rejected", "not_added", "not_added"]),
    ],
)
async def test_a_dry_run_foretells_each_mode(admin, mode, statuses):
    await admin.queue(**INVOICES)
    foretold = await send(admin, MIXED, mode=mode, dry_run=True)
    report = await send(admin, MIXED, mode=mode, status=200 if statuses else 422)
    names = "added skipped rejected ready invalid repeated"
    assert figures(foretold, names) == figures(report, names)
    assert [p["row"] for p in foretold["problems"]] == [p["row"] for p in report["problems"]]
    assert len(await admin.items()) == report["added"] == (statuses or []).count("new")
    if statuses:
        assert [row[2] for row in await fetch(admin, f"/batches/{report['batch_id']}/results")][1:] == statuses


async def test_a_batch_counts_chains_and_is_done_until_a_retry_reopens_it(service, admin):
    await admin.queue(retry={"max_retries": 1})
    other = await admin.bulk([{"data": {"n": 1}, "reference": "X", "priority": "low"}, {"data": 7}], mode="independent")
    report = await send(admin, "Status,n\na,1\nb,2\nc,3", filename="a.csv")
    path = f"/batches/{report['batch_id']}"

    async def done_at_is_set(expected):
        listed = await admin.ok("GET", "/queues/q/batches", params={"filter": "done eq true"})
        return bool(listed["items"]) == expected

    await admin.fail(await admin.claim())
    running = await admin.claim()
    batch = await admin.ok("GET", path)
    assert (batch["counts"]["new"], batch["counts"]["in_progress"], batch["filename"]) == (2, 1, "a.csv")
    batch = await admin.ok("POST", f"{path}/cancel")
    assert (batch["counts"]["deleted"], batch["counts"]["in_progress"], batch["done"]) == (2, 1, False)
    await admin.fail(running, "business")
    assert (await admin.ok("GET", path))["done"]
    await eventually(lambda: done_at_is_set(True))
    await admin.ok("POST", f"/items/{running['id']}/retry", {})
    await eventually(lambda: done_at_is_set(False))
    await admin.report(await admin.claim(), output={"n": 1.5, "lines": [1]})
    assert await fetch(admin, f"{path}/results") == [
        ["Status", "n", "Status (2)", "Reason", "Attempts", "n (2)", "lines"],
        ["a", "1", "deleted", "", "1", "", ""],
        ["b", "2", "successful", "", "2", "1.5", "[1]"],
        ["c", "3", "deleted", "", "0", "", ""],
    ]
    bulk = await fetch(admin, f"/batches/{other['batch_id']}/results")
    assert [row[:4] for row in bulk[1:]] == [["1", "X", '{"n":1}', "new"], ["2", "", "", "rejected"]]

    await admin.ok("POST", "/folders", {"path": "Other"})
    robot, stranger = await service.robot(), await service.robot("stranger", folders=["Other"])
    await robot.refused(403, "POST", f"{path}/cancel")
    for hidden in (path, f"{path}/results", "/queues/q/batches", "/queues/q/template", "/items/export?queue=q"):
        await stranger.refused(404, "GET", hidden)
    await send(stranger, MIXED, status=404)
    assert len(await fetch(stranger, "/items/export")) == 1


async def test_a_retry_that_ends_before_the_feed_is_read_makes_its_batch_done_anew(service, admin):
    await admin.queue()
    batch_id = (await admin.bulk([{"data": {}}]))["batch_id"]
    await admin.fail(await admin.claim(), "business")
    await eventually(lambda: service.db.fetchval("SELECT done_at FROM batches"))
    queue_id, first = await service.db.fetchrow("SELECT queue_id, done_at FROM batches")
    for became, is_anew in ("deleted", False), ("new", True):
        change = Change(first, queue_id, batch_id, None, None, became, 1, None, None, None, None)
        async with service.db.transaction() as conn:
            await mark_done_batches(service.engine, conn, [change])
        assert (await service.db.fetchval("SELECT done_at FROM batches") > first) == is_anew


async def test_a_cell_too_long_for_a_workbook_is_not_cut(admin):
    await admin.queue()
    for reference, text in ("fits", "x" * 32_767), ("long", "😀" * 16_384):
        await admin.add(data={"text": text}, reference=reference)
        assert (await fetch(admin, "/items/export", filter=f"reference eq '{reference}'"))[1][-1] == text
    assert len((await fetch(admin, "/items/export", format="xlsx", filter="reference eq 'fits'"))[1][-1]) == 32_767
    refusal = await admin.refused(422, "GET", "/items/export?format=xlsx")
    assert (refusal["code"], "`data.text` in row 3" in refusal["detail"]) == ("cell_too_long", True)


async def test_results_that_are_sent_back_lose_their_guards(admin):
    await admin.queue()
    batch_id = (await send(admin, "name,phone\nAna,+34 600"))["batch_id"]
    results = (await admin.get(f"/batches/{batch_id}/results")).content
    assert b"'+34" in results
    assert (await data_of(admin, results))[0]["phone"] == "+34 600"


async def test_all_rejected_rows_come_as_a_file_that_can_be_mended_and_sent(admin):
    await admin.queue(**INVOICES)
    content = "Reference;amount;phone\n" + "".join(f"R{n};{'x' if n else 1};+34 {n}\n" for n in range(1201))
    assert len((await send(admin, content, status=422))["problems"]) == 1000
    reply = await admin.post("/queues/q/uploads", content=content, params={"rejected_as": "csv"})
    titles, *rows = rows_of(reply, ";")
    assert (titles[3:], len(rows)) == (["Upload row", "Upload problem"], 1200)
    assert rows[-1] == ["R1200", "x", "'+34 1200", "1202", "`x` in `amount` (B1202) is not a number."]
    assert (await send(admin, reply.content.replace(b";x;", b";2,5;")))["added"] == 1200
    assert (await admin.items())[0]["data"] == {"amount": 2.5, "phone": "+34 1200"}


async def test_text_stays_text_in_an_export(admin):
    await admin.queue(encrypted=True)
    texts = ["=1+1", "@SUM(A1)", "-2+3", "\t=1", "<r><t>a</t></r></is></c><c><f>1</f></c><c><is><r></r>", "00731"]
    await admin.bulk([{"data": {"=a": text, "big": 10**19}, "reference": "in"} for text in texts] + [{"data": {}}])
    query = {"queue": "q", "filter": "reference eq 'in'"}
    titles, *rows = await fetch(admin, "/items/export", **query)
    assert titles[-2:] == ["data.=a", "data.big"]
    assert [row[-2] for row in rows] == [f"'{text}" for text in texts[:4]] + texts[4:]
    reply = await admin.get("/items/export", params=query | {"format": "xlsx"})
    assert [row[-2:] for row in rows_of(reply)[1:]] == [[text, str(10**19)] for text in texts]
    assert b"<f>" not in zipfile.ZipFile(io.BytesIO(reply.content)).read("xl/worksheets/sheet1.xml")
    refusal = await admin.refused(400, "GET", "/items/export", params={"queue": "q", "filter": "data/a eq 1"})
    assert refusal["code"] == "field_not_searchable"


async def test_a_template_can_be_filled_in_and_sent(admin):
    await admin.queue(schemas={"data": {"properties": FIELDS | {"priority": {"type": "integer"}}}})
    (titles,) = await fetch(admin, "/queues/q/template", format="xlsx")
    assert [titles] == await fetch(admin, "/queues/q/template")
    assert titles == ["Reference", "amount", "issued", "data.priority", "Priority", "Deadline", "Postpone"]
    await send(admin, workbook(Sheet=[titles, ["00731", 1.087, date(2027, 3, 4), 9, "High"]]))
    (item,) = await admin.items()
    assert (item["reference"], item["priority"]) == ("00731", "high")
    assert item["data"] == {"amount": 1.087, "issued": "2027-03-04", "priority": 9}


async def test_kept_rows_go_when_their_items_do(service, admin):
    await admin.queue(**INVOICES)
    batch_id = (await send(admin, MIXED, mode="independent"))["batch_id"]

    async def remove(*references):
        await service.db.execute("DELETE FROM items WHERE reference = ANY($1)", references)
        await service.db.execute(
            "INSERT INTO feed (queue_id, batch_id, was, n) SELECT queue_id, id, 'new', 1 FROM batches"
        )
        await eventually(
            lambda: service.db.fetchval(
                "UPDATE batch_chunks SET purge_at = now() WHERE purge_at IS NOT NULL RETURNING 1"
            )
        )
        await purge_rows(service.engine)

    await remove("B")
    rows = await fetch(admin, f"/batches/{batch_id}/results")
    assert [row[:3] for row in rows[1:4]] == [["A", "1", "new"], ["", "", "removed"], ["A", "3", "rejected"]]
    await remove("A", "D")
    assert (await admin.refused(404, "GET", f"/batches/{batch_id}/results"))["code"] == "results_removed"


async def test_the_commands(service, admin, tmp_path):
    await admin.queue(**INVOICES)
    file, rejected, saved = tmp_path / "in.csv", tmp_path / "bad.xlsx", tmp_path / "out.csv"
    file.write_text(MIXED.replace("Reference", "No"))
    upload = ("upload", "q", file, "--column", "No=reference")
    shown = await relevo(service, *upload, "--dry-run", fails=True)
    assert (
        "3 ready, 1 invalid, 1 repeated in the file" in shown and '{"amount":5}' in shown and "also in row 2" in shown
    )
    shown = await relevo(service, *upload, fails=True)
    assert "Nothing was added" in shown and "The headers are row 1: No, amount" in shown
    assert "3 added" in await relevo(service, *upload, "--mode", "independent", "--rejected", rejected, fails=True)
    assert [
        row["row"]
        for row in (await send(admin, rejected.read_bytes(), dry_run=True, columns='{"No": "reference"}'))["problems"]
    ] == [2, 3]
    (batch,) = await relevo(service, "batches", "list", "q", "--json")
    assert "in.csv" in await relevo(service, "batches", "list", "q")
    assert (await relevo(service, "batches", "cancel", batch["id"], "--yes", "--json"))["counts"]["deleted"] == 3
    assert "deleted" in await relevo(service, "batches", "show", batch["id"])
    for arguments, lines in [(("results", batch["id"]), 6), (("items", "--queue", "q"), 4), (("template", "q"), 1)]:
        await relevo(service, "download", *arguments, saved)
        assert len(saved.read_text().splitlines()) == lines
