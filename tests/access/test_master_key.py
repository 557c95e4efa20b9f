from types import SimpleNamespace

import msgspec
import pytest

from relevo.base.errors import StartupError
from relevo.base.keys import encode_master_key, new_key, unlock_service_key
from relevo.cli.commands import rotate_master_key
from relevo.cli.remote import Remote
from tests.support.commands import relevo


@pytest.fixture
def on_file(settings, monkeypatch):
    """The settings of a server whose key is in its data folder."""
    settings.data_path.mkdir(exist_ok=True)
    settings.master_key_path.write_text(settings.master_key)
    monkeypatch.setenv("RELEVO_DATA_DIR", settings.data_dir)
    monkeypatch.delenv("RELEVO_MASTER_KEY", raising=False)
    return msgspec.structs.replace(settings, master_key=None)


async def starts(service, settings):
    return (await unlock_service_key(service.db, settings)).digest(b"") == service.engine.cipher.digest(b"")


@pytest.mark.parametrize("cut", ["before the database", "after the database"])
async def test_an_interrupted_rotation_loses_nothing_and_is_finished_by_the_next(
    service, admin, settings, on_file, monkeypatch, cut
):
    await admin.queue(encrypted=True)
    await admin.add(data={"iban": "ES91"})
    held = await admin.claim()
    rotate = rotate_master_key._rotate

    def interrupted(*arguments):
        if cut == "after the database":
            rotate(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(rotate_master_key, "_rotate", interrupted)
        await relevo(service, "rotate-master-key", fails=True)
    assert await starts(service, on_file)

    assert "next start" in await relevo(service, "rotate-master-key")
    assert await starts(service, on_file)
    with pytest.raises(StartupError, match="rotated"):
        await starts(service, settings)
    (kept,) = settings.data_path.glob("master.key.until-*")
    assert kept.read_text().strip() == settings.master_key
    assert not (settings.data_path / "master.key.next").exists()
    await admin.report(held)
    assert (await admin.item(held))["data"] == {"iban": "ES91"}


async def test_a_key_from_the_environment_is_rotated_to_a_given_one(service, admin, settings, monkeypatch, tmp_path):
    new, file = encode_master_key(new_key()), tmp_path / "new.key"
    file.write_text(new + "\n")
    await admin.refused(422, "PUT", "/master-key", {"current_key": encode_master_key(new_key()), "new_key": new})
    await admin.refused(422, "PUT", "/master-key", {"current_key": settings.master_key, "new_key": "short"})
    monkeypatch.setenv("RELEVO_MASTER_KEY", settings.master_key)
    assert "--new-key-file" in await relevo(service, "rotate-master-key", fails=True)
    for _ in range(2):
        await relevo(service, "rotate-master-key", "--new-key-file", file)
    assert await starts(service, msgspec.structs.replace(settings, master_key=new))
    (entry,) = (await admin.ok("GET", "/audit"))["items"]
    assert (entry["action"], entry["detail"]) == ("master_key.rotate", {})


async def test_the_command_sends_no_key_to_another_machine_in_plain_text(on_file, monkeypatch):
    monkeypatch.setattr(Remote, "call", lambda *_: pytest.fail("it was sent"))
    elsewhere = SimpleNamespace(url="http://relevo.invalid")
    assert "plain text" in await relevo(elsewhere, "rotate-master-key", token="t", fails=True)
