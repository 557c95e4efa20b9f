import asyncio
import base64
import gzip
import json

import pytest
from click.testing import CliRunner

from relevo.cli.main import main
from relevo.retention import removal
from relevo.retention.removal import remove_old_chains
from tests.support.commands import relevo
from tests.support.retention import age, run_retention
from tests.support.service import eventually

FILE = b"secret file " * 30_000
OTHER_KEY = base64.b64encode(bytes(32)).decode()


async def full_chain(admin):
    """Two items, with a row in every table that holds a part of a chain."""
    body = b'{"items": [{"reference": "A", "data": {"n":\n1.10, "x": "secret data"}}]}'
    assert (await admin.post("/queues/q/items/bulk", content=body)).is_success
    item = await admin.claim()
    step = {"name": "secret step", "started_at": "2027-01-01T00:00:00Z", "finished_at": "2027-01-01T00:00:01Z"}
    await admin.beat(item, logs=["secret log"], steps=[step])
    await admin.fail(item, reason="secret reason")
    await admin.ok("POST", f"/items/{item['id']}/attachments?name=../secret.txt", content=FILE)
    await admin.ok("POST", f"/items/{item['id']}/comments", {"text": "secret comment"})
    await admin.ok("POST", f"/items/{item['id']}/retry")
    await admin.report(await admin.claim(), output={"erp": "secret output"})
    return await admin.chain(item)


async def test_only_old_finished_chains_go_and_figures_and_references_stay(service, admin, monkeypatch):
    monkeypatch.setattr(removal, "STEP_CHAINS", 1)
    await admin.queue(unique_references=True, retention={"days": 7, "action": "delete"})
    await admin.queue("kept")
    await full_chain(admin)
    await admin.add("kept")
    await admin.report(await admin.claim("kept"))
    for reference in ("unknown", "live", "recent", "failed", "in review"):
        await admin.add(reference=reference)
    unknown, live, recent, failed, in_review = (await admin.ask(limit=5))["items"]
    await admin.beat(unknown, no_return=True)
    for item in (unknown, live, recent, failed, in_review):
        await admin.fail(item)
    await admin.ok("PATCH", f"/items/{in_review['id']}/review", {"status": "in_review"})
    last = await admin.ok("POST", f"/items/{recent['id']}/retry")
    await admin.report(await admin.claim())
    await admin.ok("POST", f"/items/{live['id']}/retry")
    await age(service, f"item_id <> {last['id']}")
    await run_retention(service)

    kept = sorted(item["reference"] for item in await admin.items())
    assert kept == ["in review", "live", "live", "recent", "recent", "unknown"]
    assert len(await admin.items("kept")) == 1
    counts = await admin.ok("GET", "/queues/q/counts")
    assert (counts["total"], counts["removed"]) == (6, {"successful": 1, "failed": 1, "retried": 1})
    assert sum(minute["added"] for minute in (await admin.ok("GET", "/queues/q/counts/minutes"))["items"]) == 9
    assert await service.db.fetchval("SELECT sum(n) FROM item_counts WHERE batch_id = 1 AND status = 'successful'") == 1
    await admin.refused(409, "POST", "/queues/q/items", {"data": {}, "reference": "A"})

    tables = await service.db.fetch(
        "SELECT table_name FROM information_schema.columns WHERE table_schema = 'public' AND column_name = 'item_id'"
    )
    left = [t for (t,) in tables if await service.db.fetchval(f"SELECT count(*) FROM {t} WHERE item_id IN (1, 2)")]
    assert set(left) - {"error_feed"} == {"item_references"}  # That holds only ids, and trims itself.
    assert not await service.db.fetch("SELECT FROM attachment_chunks")
    await eventually(lambda: service.db.fetchval("SELECT bool_and(purge_at IS NOT NULL) FROM batch_chunks"))

    await admin.ok("POST", f"/items/{unknown['id']}/settle", {"resolution": "done"})
    await admin.ok("PATCH", f"/items/{in_review['id']}/review", {"status": "verified"})
    await run_retention(service)
    assert {item["reference"] for item in await admin.items()} == {"live", "recent"}


async def test_a_chain_that_someone_is_retrying_is_left(service, admin):
    await admin.queue()
    await admin.add()
    await admin.fail(await admin.claim())
    await age(service)
    async with service.db.transaction() as retrying:
        await retrying.execute("SELECT lock_items('{1}')")
        edited = await admin.ok("PATCH", "/queues/q", {"retention": {"days": 7}})
        assert edited["retention"]["action"] == "archive"
        assert not await remove_old_chains(service.engine)
        await retrying.execute(
            "SELECT set_final_status('{1}', 'retried'), enqueue(add_successors('{1}', '{}', true), true)"
        )
    await run_retention(service)
    assert len(await admin.items()) == 2


@pytest.mark.parametrize("encrypted", [False, True])
async def test_an_archive_is_written_first_and_reads_back(service, admin, settings, tmp_path, encrypted):
    def read(path, *arguments, key=settings.master_key):
        environment = {"RELEVO_MASTER_KEY": key, "RELEVO_DATA_DIR": settings.data_dir}
        return CliRunner().invoke(main, ["archives", "read", str(path), *map(str, arguments)], env=environment)

    await admin.queue(encrypted=encrypted, retention={"days": 7, "action": "archive"})
    chain = await full_chain(admin)
    folder = settings.archive_path
    folder.parent.mkdir(exist_ok=True)
    folder.write_text("a file in the folder's way")
    await age(service)
    chain = await admin.chain(chain[0])
    assert not await remove_old_chains(service.engine)
    assert await admin.chain(chain[0]) == chain
    folder.unlink()
    await asyncio.gather(*(run_retention(service) for _ in range(3)))
    assert await admin.items() == []

    (file,) = folder.glob("*/*")
    assert (b"secret" in gzip.decompress(file.read_bytes())) != encrypted
    output = read(folder, "--attachments", tmp_path / "files").output
    assert [json.loads(line)["item"] for line in output.splitlines()[:2]] == chain
    assert "1.10" in output
    assert all(word in output for word in ("secret log", "secret step", "secret comment", "successor_id"))
    assert {path.name: path.read_bytes() for path in (tmp_path / "files").iterdir()} == {"1-1-.._secret.txt": FILE}
    assert ("is encrypted" in read(file, key=OTHER_KEY).output) == encrypted

    await admin.ok("PUT", "/master-key", {"current_key": settings.master_key, "new_key": OTHER_KEY})
    (tmp_path / "old.key").write_text(settings.master_key)
    assert read(file, "--key-file", tmp_path / "old.key", key=OTHER_KEY).output == output
    (settings.data_path / "master.key.until-2027").write_text(settings.master_key)
    assert read(file, key=OTHER_KEY).output == output

    (archive,) = await relevo(service, "archives", "list", "q", "--json")
    assert (folder / archive["file"], archive["items"], archive["size"]) == (file, 2, file.stat().st_size)
    assert (await relevo(service, "archives", "get", "q", archive["id"])).startswith(output)
    file.write_bytes(file.read_bytes()[:-9])
    assert "is damaged" in read(file).output
    file.unlink()
    assert (await admin.refused(409, "GET", f"/queues/q/archives/{archive['id']}"))["code"] == "archive_elsewhere"
