import asyncio
import base64
import os
import stat
import zipfile

import asyncpg
import pytest
from msgspec.structs import replace

from relevo.base import backups
from relevo.base.postgres_binaries import FETCHED_MAJOR, cache_path, find_binaries, major_version
from relevo.base.settings import Settings
from tests.conftest import MASTER_KEY
from tests.faults.make_sample import SAMPLES
from tests.faults.support import run_relevo
from tests.support.service import ADMIN_TOKEN, Api, eventually


@pytest.fixture
async def empty(postgres, settings, tmp_path):
    """Settings for a database with nothing in it."""
    name = f"empty_{tmp_path.name}"
    await postgres.execute(f"CREATE DATABASE {name}")
    return replace(settings, database_url=postgres.url_of(name), data_dir=str(tmp_path / "empty"))


async def test_an_encrypted_queue_is_restored_into_a_new_data_folder(admin, settings, start_server, tmp_path):
    await admin.queue(encrypted=True)
    await admin.bulk([{"data": {"iban": f"SECRET-{n}"}} for n in range(3)])
    await admin.report(await admin.claim(), output={"paid": "SECRET"})
    items, file = await admin.items(), tmp_path / "relevo.zip"
    said = await run_relevo(settings, "backup", file)
    assert "3 items" in said
    assert "The key is in the variable RELEVO_MASTER_KEY" in said
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with zipfile.ZipFile(file) as backup:
        contents = b"".join(map(backup.read, backup.namelist())).decode()
    for secret in "SECRET", MASTER_KEY, ADMIN_TOKEN:
        assert secret not in contents
        assert secret.encode().hex() not in contents
    assert "already exists" in await run_relevo(settings, "backup", file, fails=True)
    assert "never overwrites" in await run_relevo(settings, "restore", file, fails=True)

    new, key = Settings(data_dir=str(tmp_path / "new")), tmp_path / "key"
    assert "does not hold its master key" in await run_relevo(new, "restore", file, fails=True)
    key.write_bytes(base64.b64encode(bytes(32)))
    assert "is not the master key" in await run_relevo(new, "restore", file, "--key-file", key, fails=True)
    assert not new.data_path.exists()

    key.write_text(MASTER_KEY)
    damaged, whole = tmp_path / "damaged.zip", bytearray(file.read_bytes())
    whole[whole.index(b"tables/items") + 60] ^= 0xFF
    damaged.write_bytes(whole)
    assert "is damaged" in await run_relevo(new, "restore", damaged, "--key-file", key, fails=True)
    refusal = await run_relevo(new, "restore", file, "--key-file", key, "--postgres", 99, fails=True)
    assert "already has PostgreSQL" in refusal
    assert f"The master key is in {new.master_key_path}" in await run_relevo(new, "restore", file, "--key-file", key)
    async with Api(await asyncio.to_thread(start_server(new).ready), new.admin_token_path.read_text().strip()) as api:
        assert await api.items() == items
        assert (await api.ask())["items"] == []  # It may have been done since the backup.
        await api.ok("PATCH", "/queues/q", {"paused": False})
        assert (await api.claim())["data"] == {"iban": "SECRET-1"}
    assert f"The key is in {new.master_key_path}" in await run_relevo(new, "backup", tmp_path / "while-running.zip")


async def test_a_backup_is_of_one_moment_while_a_robot_works(admin, settings, empty, serve, monkeypatch, tmp_path):
    await admin.queue()
    await admin.bulk([{"data": {}}] * 3)
    await admin.report(await admin.claim())
    held, items, copy_out = await admin.claim(), await admin.items(), backups._copy_out

    async def work_then_copy(conn, backup, table, columns):
        if table in ("items", "leases", "results", "waiting"):
            await admin.add()
            await admin.report(await admin.claim())
        return await copy_out(conn, backup, table, columns)

    monkeypatch.setattr(backups, "_copy_out", work_then_copy)
    await backups.write_backup(settings.database_url, settings.archive_path, tmp_path / "busy.zip")
    await run_relevo(empty, "restore", tmp_path / "busy.zip", "--no-pause")
    async with serve(empty) as restored:
        assert await restored.admin.items() == items
        await restored.admin.report(held)
        assert [item["id"] for item in (await restored.admin.ask(limit=9))["items"]] == [items[0]["id"]]


async def test_a_backup_that_meets_an_upgrade_misses_no_rows(settings, tmp_path):
    upgrade = await asyncpg.connect(settings.database_url)
    database = await upgrade.fetchval("SELECT current_database()")
    await upgrade.execute(f"ALTER DATABASE {database} SET lock_timeout = '1ms'")  # A backup lifts such limits.
    await upgrade.execute("BEGIN; ALTER TABLE folders ADD COLUMN rewritten float DEFAULT random()")
    backup = asyncio.create_task(backups.write_backup(settings.database_url, settings.archive_path, tmp_path / "b.zip"))
    await eventually(lambda: upgrade.fetchval("SELECT count(*) FROM pg_locks WHERE NOT granted"))
    await upgrade.execute("COMMIT")
    await upgrade.close()
    assert (await backup).rows["folders"] == 1


async def test_a_restore_that_fails_at_its_last_step_can_be_run_again(settings, empty, tmp_path):
    file, key, link = tmp_path / "b.zip", tmp_path / "key", tmp_path / "unmounted"
    await run_relevo(settings, "backup", file)
    key.write_text(MASTER_KEY)
    link.symlink_to(tmp_path / "secrets")
    new = replace(empty, master_key=None, master_key_file=str(link / "master.key"))
    assert "The restore failed" in await run_relevo(new, "restore", file, "--key-file", key, fails=True)
    (tmp_path / "secrets").mkdir()
    await run_relevo(new, "restore", file, "--key-file", key)
    assert new.master_key_path.read_text().strip() == MASTER_KEY


async def test_the_embedded_database_moves_to_another_major_version(empty, start_server, tmp_path):
    usual = major_version(find_binaries())
    other = FETCHED_MAJOR - (usual == FETCHED_MAJOR)
    if not (os.environ.get("CI") or (cache_path() / f"postgresql-{other}" / "done").exists()):
        pytest.skip(f"it would fetch PostgreSQL {other}")
    new = replace(empty, database_url=None, data_dir=str(tmp_path / "new"))
    await run_relevo(empty, "restore", max(SAMPLES.iterdir()) / "backup.zip", "--no-pause")
    await run_relevo(empty, "backup", tmp_path / "move.zip")
    await run_relevo(new, "restore", tmp_path / "move.zip", "--postgres", other, "--no-pause")
    assert int((new.postgres_path / "data/PG_VERSION").read_text()) == other
    await run_relevo(new, "backup", tmp_path / "stopped.zip")  # With no service running.
    async with Api(await asyncio.to_thread(start_server(new).ready), ADMIN_TOKEN) as admin:
        await admin.report(await admin.claim("sealed"))
        done = await admin.items("sealed", status="successful")
        assert [item["reference"] for item in done] == ["waiting", "done"]
