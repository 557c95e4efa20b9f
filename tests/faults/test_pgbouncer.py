import asyncio
import os
import shutil
import socket
import subprocess
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest
from msgspec.structs import replace

from relevo.app import prepare_database
from relevo.base.embedded_postgres import free_port
from relevo.base.errors import StartupError
from relevo.retention.removal import remove_old_chains
from tests.faults.support import waiting_claim
from tests.support.schedules import at, fire, schedule
from tests.support.service import eventually


@pytest.fixture
def pooler(needs, settings, tmp_path):
    """`async with pooler(mode) as settings`."""
    program = needs(shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin"), "PgBouncer")
    url, port = urlsplit(settings.database_url), free_port()

    async def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    @asynccontextmanager
    async def running(mode, size=30):
        config = tmp_path / "pgbouncer.ini"
        config.write_text(
            f"[databases]\nrelevo = host=127.0.0.1 port={url.port} dbname={url.path[1:]} user={url.username} "
            f"password={url.password}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
            f"unix_socket_dir =\nauth_type = any\npool_mode = {mode}\ndefault_pool_size = {size}\n"
            "server_round_robin = 1\n"
        )
        with subprocess.Popen([program, "-q", config, *(["-u", "nobody"] if os.geteuid() == 0 else [])]) as process:
            try:
                await eventually(is_listening)
                yield replace(settings, database_url=f"postgresql://relevo@127.0.0.1:{port}/relevo?sslmode=disable")
            finally:
                process.kill()

    return running


@pytest.mark.parametrize(("mode", "size"), [("session", 30), ("transaction", 3)])
async def test_the_service_works_behind_pgbouncer(pooler, serve, capfd, mode, size):
    async with pooler(mode, size) as settings:
        await prepare_database(settings)
        async with serve(settings) as service:
            admin = service.admin
            await admin.queue(encrypted=True, retention={"days": 1, "action": "archive"})
            await asyncio.gather(*(admin.add(data={"n": n}) for n in range(20)))
            for dry_run in True, False:
                await admin.ok("POST", "/queues/q/uploads", content=b"n,m\n20,a\n21,b\n", params={"dry_run": dry_run})
            items = await asyncio.gather(*(admin.claim() for _ in range(22)))
            assert sorted(int(item["data"]["n"]) for item in items) == list(range(22))
            await asyncio.gather(*(admin.beat(item, progress="half") for item in items))
            await asyncio.gather(*map(admin.report, items))
            assert len(await admin.items(filter="status eq 'successful'")) == 22

            await service.db.execute("UPDATE results SET finished_at = now() - interval '2 days'")

            async def is_archived():
                await remove_old_chains(service.engine)
                return not await admin.items()

            await eventually(is_archived)
            claim = await waiting_claim(service)
            await schedule(admin)
            await fire(service, at(1))
            assert (await claim)["items"][0]["reference"].startswith("s@")
    assert '"error"' not in capfd.readouterr().err


async def test_what_cannot_work_behind_a_pooler_stops_the_start(pooler, postgres, settings):
    async with pooler("statement") as pooled:
        with pytest.raises(StartupError, match="pooling mode"):
            await prepare_database(pooled)
    await postgres.execute(f"ALTER DATABASE {urlsplit(settings.database_url).path[1:]} SET synchronous_commit = off")
    async with pooler("transaction") as pooled:
        with pytest.raises(StartupError, match="synchronous_commit is 'off'"):
            await prepare_database(pooled)
