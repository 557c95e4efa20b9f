import asyncio
import base64
import os
import signal
import stat

import httpx
import pytest
from msgspec.structs import replace

from relevo.app import prepare_database
from relevo.base.database import open_database
from relevo.base.errors import StartupError
from relevo.base.settings import Settings
from tests.support.service import ADMIN_TOKEN, Api, eventually


def postgres_pid(data):
    return int((data / "postgres/data/postmaster.pid").read_text().split()[0])


async def test_the_private_database_survives_kill_9_of_either_process_and_stops_with_the_service(
    start_server, tmp_path
):
    settings = Settings(data_dir=str(tmp_path))
    first = start_server(settings)
    url = first.ready()
    token = (tmp_path / "admin.token").read_text().strip()
    for secret in ("admin.token", "master.key", "postgres/password"):
        assert stat.S_IMODE((tmp_path / secret).stat().st_mode) == 0o600

    async with Api(url, token) as admin:
        await admin.queue(encrypted=True)
        await admin.add(data={"n": 1})
        os.kill(postgres_pid(tmp_path), signal.SIGKILL)

        async def added():
            reply = await admin.post("/queues/q/items", json={"data": {"n": 2}}, headers={"Idempotency-Key": "k"})
            assert reply.status_code in (201, 503)
            return reply.status_code == 201 and await admin.post("/claims", json={"limit": 0})

        await asyncio.sleep(0.5)
        await eventually(added, 60)

    first.process.kill()
    second = start_server(settings)
    async with Api(second.ready(), token) as admin:
        assert [item["data"] for item in await admin.items()] == [{"n": 2}, {"n": 1}]
        await admin.ask(limit=2)
        waiting = asyncio.create_task(admin.ask(wait_seconds=60))
        await asyncio.sleep(0.5)
        second.process.terminate()
        assert (await waiting)["items"] == []
    assert second.process.wait(20) == 0
    assert not (tmp_path / "postgres/data/postmaster.pid").exists()


async def test_four_servers_set_up_one_new_database_together(postgres, tmp_path):
    await postgres.execute("CREATE DATABASE fresh")
    settings = Settings(data_dir=str(tmp_path), database_url=postgres.url_of("fresh"), admin_token=ADMIN_TOKEN)
    await asyncio.gather(*(prepare_database(settings) for _ in range(4)))
    async with open_database(settings.database_url) as db:
        assert await db.fetchval("SELECT count(*) FROM tokens WHERE name IN ('local', 'RELEVO_ADMIN_TOKEN')") == 2


async def test_a_database_from_a_newer_release_is_refused(settings):
    async with open_database(settings.database_url) as db:
        await db.execute("INSERT INTO schema_migrations VALUES ('9999_future.sql')")
    with pytest.raises(StartupError, match="newer release"):
        await prepare_database(settings)


@pytest.mark.parametrize(
    ("key", "message"),
    [(None, "none was found"), (base64.b64encode(b"x" * 32).decode(), "not the one"), ("x", "32 bytes")],
)
async def test_a_missing_or_wrong_master_key_stops_the_start(settings, key, message):
    with pytest.raises(StartupError, match=message):
        await prepare_database(replace(settings, master_key=key))
    assert not settings.master_key_path.exists()


async def test_health_and_the_reference_need_no_token(service):
    async with httpx.AsyncClient(base_url=service.url, trust_env=False, timeout=60) as anyone:
        for path in ("/health/live", "/health/ready", "/docs", "/static/vendor/swagger-ui/swagger-ui.css"):
            assert (await anyone.get(path)).status_code == 200
        assert "/api/v1/claims" in (await anyone.get("/docs/openapi.json")).json()["paths"]
        assert (await anyone.get("/api/v1/nothing")).json()["code"] == "not_found"
