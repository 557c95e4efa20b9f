"""Batches and attachments, through both clients."""

import asyncio

import pytest

from relevo_client import BatchRefused, RelevoError

NAME = "Albarán nº 7 – 見本.pdf"


async def test_refusals_carry_their_code_or_report(admin, async_client, tmp_path):
    await admin.queue("año 100%?", unique_references=True)
    first = await async_client.add("año 100%?", {}, reference="F-1", idempotency_key="clé 1")
    assert await async_client.add("año 100%?", {}, reference="F-1", idempotency_key="clé 1") == first
    with pytest.raises(RelevoError) as refusal:
        await async_client.add("año 100%?", {}, reference="F-1")
    assert (refusal.value.status, refusal.value.code) == (409, "duplicate_reference")

    (file := tmp_path / "más.csv").write_text("Reference,n\nF-2,1\nF-1,2\n")
    with pytest.raises(BatchRefused, match="Row 3") as refusal:
        await async_client.upload("año 100%?", file)
    assert refusal.value.report["rejected"] == 1
    report = await async_client.upload("año 100%?", file, on_duplicate="skip", columns={"Reference": "reference"})
    assert "F-2" in (await async_client.download_results(report["batch_id"], file)).read_text()

    kept = file.read_bytes()
    with pytest.raises(RelevoError):
        await async_client.download_results(999, file)
    assert (file.read_bytes(), list(tmp_path.glob(".*.part"))) == (kept, [])


async def test_an_attachment_keeps_its_name_and_bytes(admin, client, tmp_path):
    await admin.queue(encrypted=True)
    item, content = await admin.add(), bytes(range(256)) * 3_000
    (tmp_path / NAME).write_bytes(content)
    await asyncio.to_thread(client.work, "q", lambda item: item.attach(tmp_path / NAME), max_items=1)
    (attachment,) = (await admin.ok("GET", f"/items/{item['id']}/attachments"))["items"]
    assert (attachment["name"], attachment["content_type"]) == (NAME, "application/pdf")
    copy = await asyncio.to_thread(client.download_attachment, attachment["id"], tmp_path / "copy")
    assert copy.read_bytes() == content
