"""Data stored by each release opens in this one."""

import json

import pytest

from relevo.app import prepare_database
from relevo.base.restoring import open_backup, restore_backup
from tests.conftest import settings_for
from tests.faults.make_sample import PASSWORD, SAMPLES, answer, migration_digests

each_release = pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()), ids=lambda folder: folder.name)


def known_part(now, then):
    """A later release may add fields."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: known_part(value, then[name]) for name, value in now.items() if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(known_part, now, then))
    return now


@each_release
async def test_a_releases_data_reads_the_same_and_its_work_goes_on(sample, postgres, serve, tmp_path):
    expected = json.loads((sample / "expected.json").read_text())
    await postgres.execute(f'CREATE DATABASE "sample-{sample.name}"')
    settings = settings_for(postgres.url_of(f"sample-{sample.name}"), tmp_path)
    with open_backup(sample / "backup.zip") as backup:
        await restore_backup(backup, settings.database_url, settings.archive_path, pause=False)
    await prepare_database(settings)
    async with serve(settings) as service:
        robot, held = service.client(expected["robot"]["token"]), expected["robot"]["held"]
        for path, then in expected["answers"].items():
            assert known_part(await answer(service.admin, path), then) == then, path
        await robot.report(held)
        assert (await robot.claim("sealed"))["reference"] == "waiting"
        await robot.refused(409, "POST", "/queues/sealed/items", {"data": {}, "reference": "done"})
        assert (await robot.add("sealed", reference="new"))["id"] > held["id"]
        await service.client(None).ok("POST", "/sessions", {"name": "operator", "password": PASSWORD})


@each_release
def test_a_released_migration_never_changes(sample):
    then, now = json.loads((sample / "expected.json").read_text())["migrations"], migration_digests()
    changed = [name for name, digest in then.items() if now.get(name) != digest]
    assert not changed, "Add a migration; or, if this version is not released yet, run tests.faults.make_sample again."
