import asyncio
import subprocess

import pytest

from relevo.base.postgres_binaries import find_binaries

FIELDS = "data bulk edit progress checkpoint log step reason details correction output late stop".split()  # noqa: SIM905
NOW = "2027-01-01T00:00:00Z"


async def write_secrets_everywhere(service, admin):
    await admin.bulk([{"data": {"a": "SECRET-bulk"}, "priority": "low"}])
    added = await admin.add(data={"a": "SECRET-data"})
    await admin.ok("PATCH", f"/items/{added['id']}", {"data": {"b": "SECRET-edit"}})
    item = await admin.claim()
    step = {"name": "SECRET-step", "started_at": NOW, "finished_at": NOW}
    await admin.beat(
        item, progress="SECRET-progress", checkpoint="SECRET-checkpoint", logs=["SECRET-log"], steps=[step]
    )
    await admin.fail(item, reason="SECRET-reason", details="SECRET-details")
    await admin.ok("POST", f"/items/{item['id']}/retry", {"data": {"a": "SECRET-correction"}})
    await admin.report(await admin.claim(), output={"a": "SECRET-output"})
    item = await admin.claim()
    await admin.ok("POST", f"/items/{item['id']}/stop", {"reason": "SECRET-stop"})
    await service.expire(item)
    late = {"lease": item["lease"], "outcome": "successful", "output": {"a": "SECRET-late"}}
    await admin.refused(409, "POST", f"/items/{item['id']}/result", late)


@pytest.mark.parametrize(("encrypted", "readable"), [(True, []), (False, FIELDS)])
async def test_a_dump_shows_users_text_only_when_the_queue_is_not_encrypted(service, admin, capfd, encrypted, readable):
    await admin.queue(encrypted=encrypted)
    await write_secrets_everywhere(service, admin)
    dump = (await asyncio.to_thread(subprocess.check_output, [find_binaries() / "pg_dump", service.db.url])).decode()
    secrets = {field: f"SECRET-{field}" for field in FIELDS}
    assert [field for field, text in secrets.items() if text in dump or text.encode().hex() in dump] == readable
    assert "SECRET" not in "".join(capfd.readouterr())


async def test_a_sealed_value_does_not_open_in_another_chain(service, admin):
    await admin.queue(encrypted=True)
    victim, other = await admin.add(data={"iban": "1"}), await admin.add(data={"iban": "2"})
    await service.db.execute(
        "UPDATE items SET data = (SELECT data FROM items WHERE id = $2) WHERE id = $1", victim["id"], other["id"]
    )
    assert "iban" not in str(await admin.refused(500, "GET", f"/items/{victim['id']}"))
