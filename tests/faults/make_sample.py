"""Writes the sample of stored data that each later release must open: `python -m tests.faults.make_sample`.

Run it once for each release, before tagging. Samples of earlier releases stay as they are.
"""

import asyncio
import hashlib
import json
import tempfile
from importlib.metadata import version
from pathlib import Path

from relevo.app import create_litestar, prepare_database
from relevo.base.backups import write_backup
from relevo.base.embedded_postgres import embedded_postgres
from relevo.base.migrate import released_migrations
from relevo.retention.removal import remove_old_chains
from tests.conftest import settings_for
from tests.support.schedules import at, fire, schedule
from tests.support.service import eventually, running_service

SAMPLES = Path(__file__).parent / "samples"
PASSWORD = "the sample's own password"
ODD_DATA = b'{"data": {"z": 1.10, "a": 12345678901234567890, "text": "\\u0000\\t\xc3\xb1\\\\"}, "reference": "done"}'


def migration_digests():
    return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in sorted(released_migrations().items())}


async def fill(service):
    """Gives the paths that show what was stored, and what a robot that is at work holds."""
    admin = service.admin
    await admin.ok("POST", "/folders", {"path": "Finance/AP"})
    await admin.ok("POST", "/roles", {"name": "uploader", "permissions": ["queues.view", "items.create"]})
    await admin.ok("POST", "/destinations", {"name": "pager", "channel": "pagerduty", "routing_key": "SAMPLE"})
    await admin.ok("POST", "/people", {"name": "operator"})
    link = await admin.ok("POST", "/people/operator/setup-link")
    await admin.ok("POST", "/setup", {"token": link["token"], "password": PASSWORD})
    robot = await service.robot()
    paths = ["/folders", "/roles", "/destinations"]

    for queue, encrypted in ("sealed", True), ("plain", False):
        await admin.queue(queue, encrypted=encrypted, unique_references=True, retry={"max_retries": 1}, labels=["a"])
        await admin.ok("POST", f"/queues/{queue}/items", content=ODD_DATA)
        done = await robot.claim(queue)
        await robot.beat(done, progress="half", logs=["a line"])
        file = await admin.ok("POST", f"/items/{done['id']}/attachments", params={"name": "a.txt"}, content=b"file")
        await robot.report(done, output={"number": "7"})
        await admin.ok("POST", f"/items/{done['id']}/comments", {"text": "checked"})
        await admin.add(queue, reference="failed")
        for _ in range(2):
            await robot.fail(await robot.claim(queue), details="a trace")
        await admin.add(queue, reference="held")
        held = await robot.claim(queue)
        await robot.beat(held, checkpoint={"page": 2})
        batch = await admin.ok("POST", f"/queues/{queue}/uploads", content=b"Reference,n\nwaiting,1\n")
        await admin.add(queue, reference="deferred", defer_until=at().isoformat(), group="g")
        paths += [f"/queues/{queue}", f"/queues/{queue}/items", f"/batches/{batch['batch_id']}"]
        paths += [f"/items/{done['id']}/{part}" for part in ("timeline", "logs", "comments", "attachments")]
        paths.append(f"/attachments/{file['id']}")

    await admin.queue()
    await schedule(admin, data={"mode": "full"})
    await fire(service, at(1))
    await admin.queue("old", encrypted=True, retention={"days": 1, "action": "archive"})
    old = await admin.add("old", data={"n": 1})
    await robot.report(await robot.claim("old"))
    await service.db.execute("UPDATE results SET finished_at = now() - interval '2 days' WHERE item_id = $1", old["id"])
    archive = await eventually(lambda: _archive(service))
    await service.db.execute("UPDATE archives SET server = 'sample'")
    paths += ["/queues/q/items", f"/queues/old/archives/{archive}"]
    await service.feed_is_read()
    return paths, {"token": robot.token, "held": held}


async def _archive(service):
    await remove_old_chains(service.engine)
    return await service.db.fetchval("SELECT id FROM archives")


async def answer(api, path):
    reply = (await api.get(path)).raise_for_status()
    is_json = reply.headers["content-type"].startswith("application/json")
    return reply.json(parse_float=str) if is_json else reply.text


async def write_sample(settings, folder):
    await prepare_database(settings)
    async with running_service(create_litestar(settings), settings) as service:
        paths, robot = await fill(service)
        answers = {path: await answer(service.admin, path) for path in paths}
        folder.mkdir(parents=True, exist_ok=True)
        await write_backup(settings.database_url, settings.archive_path, folder / "backup.zip")
    expected = {"migrations": migration_digests(), "robot": robot, "answers": answers}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, embedded_postgres(Path(scratch, "postgres")) as url:
        asyncio.run(write_sample(settings_for(url, scratch), SAMPLES / version("relevo")))
