import asyncio
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress

import asyncpg
import pytest

from relevo.base.logs import configure_logging, log
from relevo.base.settings import Settings
from relevo.items import wakeups
from relevo.items.working import claims
from relevo.web import admission
from tests.faults.support import insist, post, waiters, waiting_claim
from tests.support.service import ADMIN_TOKEN, Api, eventually


async def test_one_item_wakes_one_robot(serve, settings, monkeypatch):
    monkeypatch.setattr(wakeups, "LOOK_EVERY_SECONDS", 600)  # A look that meets the add may wake a second.
    tries, try_once = [], claims._Claimant.try_once
    monkeypatch.setattr(claims._Claimant, "try_once", lambda *given: tries.append(1) or try_once(*given))
    async with serve(settings) as service:
        await service.admin.queue()
        robots = [await waiting_claim(service) for _ in range(10)]
        tries.clear()
        await service.admin.add()
        assert len((await robots[0])["items"]) == 1
        assert (len(tries), waiters(service)) == (1, 9)
        service.engine.wakeups.close()
        await asyncio.gather(*robots)


async def test_requests_past_capacity_get_503_until_there_is_room(service, admin, monkeypatch):
    await admin.queue()
    robots = [await waiting_claim(service) for _ in range(2)]
    monkeypatch.setattr(admission, "MAX_REQUESTS", 2)
    reply = await admin.post("/claims", json={"queues": ["q"]})
    assert (reply.status_code, reply.headers["retry-after"], reply.json()["code"]) == (503, "1", "overloaded")
    with monkeypatch.context() as patch:
        patch.setattr(admission, "RESERVED_REQUESTS", 0)
        await admin.refused(503, "POST", "/queues/q/items", {"data": {}})
        door = await admin.get(f"{service.url}/odata/QueueDefinitions")
        assert (door.status_code, door.headers["retry-after"], door.json()["errorCode"]) == (503, "1", 1000)
        assert (await admin.get(f"{service.url}/health/live")).is_success
    added = await admin.add()  # Waiting robots alone do not keep out their work.
    await asyncio.wait(robots, return_when=asyncio.FIRST_COMPLETED)
    service.engine.wakeups.close()
    assert [item["id"] for reply in await asyncio.gather(*robots) for item in reply["items"]] == [added["id"]]
    assert (await admin.ask())["items"] == []


@pytest.mark.parametrize("path", ["/queues/q/items", "/queues/q/items/bulk"])
async def test_large_bodies_share_a_budget_that_small_ones_and_files_do_not_need(admin, monkeypatch, path):
    monkeypatch.setattr(admission, "MAX_BODY_BYTES", 300_000)
    await admin.queue()
    item = {"data": {"text": "x" * 200_000}}
    body = json.dumps({"items": [item]} if "bulk" in path else item).encode()
    go_on = asyncio.Event()

    async def slowly():
        yield body[:-1]
        await go_on.wait()
        yield body[-1:]

    both = [asyncio.create_task(admin.post(path, content=slowly())) for _ in range(2)]
    await asyncio.sleep(0.3)
    await admin.add()
    await admin.ok("POST", "/queues/q/uploads", content=b"a,b\n" + (b"1," + b"x" * 10_000 + b"\n") * 40)
    go_on.set()
    replies = sorted(await asyncio.gather(*both), key=lambda reply: reply.status_code)
    assert replies[0].is_success
    assert (replies[1].status_code, replies[1].json()["code"]) == (503, "overloaded")

    async def stalling():
        yield body[:-1]
        await asyncio.sleep(0.5)

    monkeypatch.setattr(admission, "BODY_SILENCE_SECONDS", 0.1)
    assert (await admin.post(path, content=stalling())).json()["code"] == "body_stalled"
    monkeypatch.setattr(admission, "BODY_SILENCE_SECONDS", 60)
    assert (await admin.post(path, content=body)).is_success
    assert len(await admin.items()) == 43


async def test_sigterm_answers_every_call_even_one_that_is_stuck(settings, start_server):
    server = start_server(settings)
    conn = await asyncpg.connect(settings.database_url)

    async with Api(await asyncio.to_thread(server.ready), ADMIN_TOKEN) as admin:
        await admin.queue()
        await admin.queue("large")
        await admin.bulk([{"data": {"text": "x" * 1_000_000}}] * 12, "large")
        _, to_deaf = await asyncio.open_connection("127.0.0.1", admin.base_url.port)  # It never reads its replies.
        to_deaf.write(post("/claims", '{"queues":["large"],"limit":11}') * 2)
        await eventually(lambda: conn.fetchval("SELECT count(*) = 12 FROM leases"))
        await conn.execute("BEGIN; LOCK batches")
        waiting = asyncio.create_task(admin.ask(wait_seconds=60, reference="none"))
        slow = asyncio.create_task(admin.bulk([{"data": {}}]))
        stuck, to_stuck = await asyncio.open_connection("127.0.0.1", admin.base_url.port)
        to_stuck.write(post("/claims", "{}")[:-1])
        blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted AND mode = 'RowExclusiveLock'"
        await eventually(lambda: conn.fetchval(blocked))
        await asyncio.sleep(0.3)
        server.process.terminate()
        assert (await waiting)["items"] == []
        await conn.close()
        assert (await slow)["added"] == 1
        assert (await stuck.readline()).startswith(b"HTTP/1.1 503")
        to_stuck.close()
    assert await asyncio.to_thread(server.process.wait, 20) == 0
    to_deaf.close()
    assert '"signal": "SIGTERM"' in server.log()


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=160m", "tmpfs", disk]
    if os.geteuid() != 0 or subprocess.run(mount, check=False).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


async def test_a_full_disk_gives_clear_errors_and_loses_nothing(small_disk, start_server):
    server = start_server(Settings(data_dir=str(small_disk), admin_token=ADMIN_TOKEN))
    ballast, acknowledged = small_disk / "ballast", []
    async with Api(await asyncio.to_thread(server.ready), ADMIN_TOKEN) as admin:
        await admin.queue(encrypted=True)  # So that its data cannot be compressed.
        for room in 2_000_000, 0:
            with suppress(OSError):
                ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
            for _ in range(500):
                reply = await admin.post("/queues/q/items", json={"data": {"text": "x" * 200_000}})
                if not reply.is_success:
                    break
                acknowledged.append(reply.json()["id"])
            assert (reply.status_code, reply.json()["code"]) == (503, "disk_full")
            ballast.unlink()
            acknowledged.append((await insist(admin, "/queues/q/items", {"data": {}}))["id"])
        assert [item["id"] for item in await admin.items(order="oldest")] == acknowledged


def test_a_log_on_a_full_disk_stops_nothing(monkeypatch):
    with suppress(OSError), open("/dev/full", "w") as full:  # noqa: PTH123
        monkeypatch.setattr(sys, "stderr", full)
        configure_logging("info")
        try:
            log.warning("the disk is full")
        except OSError:
            pytest.fail("the log's failure reached its caller")
        finally:
            monkeypatch.undo()
            configure_logging("info")
