import asyncio
import base64
import os
import stat
import zipfile

import pytest
from msgspec.structs import replace

from relevo.base.postgres_binaries import FETCHED_MAJOR, cache_path, find_binaries, major_version
from relevo.base.settings import Settings
from tests.conftest import MASTER_KEY
from tests.faults.make_sample import SAMPLES
from tests.faults.support import run_relevo
from tests.support.service import ADMIN_TOKEN, Api


async def test_an_encrypted_queue_is_restored_into_a_new_data_folder(admin, settings, start_server, tmp_path):
    await admin.queue(encrypted=True)
    await admin.bulk([{"data": {"iban": f"SECRET-{n}"}} for n in range(3)])
    await admin.report(await admin.claim(), output={"paid": "SECRET"})
    items, file = await admin.items(), tmp_path / "relevo.zip"
    said = await asyncio.to_thread(run_relevo, settings, "backup", file)
    assert "3 items" in said
    assert "The key is in the variable RELEVO_MASTER_KEY" in said
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with zipfile.ZipFile(file) as backup:
        contents = b"".join(map(backup.read, backup.namelist())).decode()
    for secret in "SECRET", MASTER_KEY, ADMIN_TOKEN:
        assert secret not in contents
        assert secret.encode().hex() not in contents
    assert "already exists" in run_relevo(settings, "backup", file, fails=True)
    assert "never overwrites" in run_relevo(settings, "restore", file, fails=True)

    new, key = Settings(data_dir=str(tmp_path / "new")), tmp_path / "key"
    assert "does not hold its master key" in run_relevo(new, "restore", file, fails=True)
    key.write_bytes(base64.b64encode(bytes(32)))
    assert "is not the master key" in run_relevo(new, "restore", file, "--key-file", key, fails=True)
    assert not new.data_path.exists()

    key.write_text(MASTER_KEY)
    damaged, whole = tmp_path / "damaged.zip", bytearray(file.read_bytes())
    whole[whole.index(b"tables/items") + 60] ^= 0xFF
    damaged.write_bytes(whole)
    assert "is damaged" in run_relevo(new, "restore", damaged, "--key-file", key, fails=True)
    assert f"The master key is in {new.master_key_path}" in run_relevo(new, "restore", file, "--key-file", key)
    async with Api(await asyncio.to_thread(start_server(new).ready), new.admin_token_path.read_text().strip()) as api:
        assert await api.items() == items
        assert (await api.claim())["data"] == {"iban": "SECRET-1"}
    assert f"The key is in {new.master_key_path}" in run_relevo(new, "backup", tmp_path / "while-running.zip")


async def test_the_embedded_database_moves_to_another_major_version(start_server, tmp_path):
    usual = major_version(find_binaries())
    other = FETCHED_MAJOR - (usual == FETCHED_MAJOR)
    if not (os.environ.get("CI") or (cache_path() / f"postgresql-{other}" / "done").exists()):
        pytest.skip(f"it would fetch PostgreSQL {other}")
    old = Settings(data_dir=str(tmp_path / "old"), master_key=MASTER_KEY, admin_token=ADMIN_TOKEN)
    new = replace(old, data_dir=str(tmp_path / "new"))
    run_relevo(old, "restore", max(SAMPLES.iterdir()) / "backup.zip", "--postgres", min(usual, other))
    run_relevo(old, "backup", tmp_path / "move.zip")  # With no service running.
    run_relevo(new, "restore", tmp_path / "move.zip", "--postgres", max(usual, other))
    assert int((new.postgres_path / "data/PG_VERSION").read_text()) == max(usual, other)
    async with Api(await asyncio.to_thread(start_server(new).ready), ADMIN_TOKEN) as admin:
        await admin.report(await admin.claim("sealed"))
        done = await admin.items("sealed", status="successful")
        assert [item["reference"] for item in done] == ["waiting", "done"]
