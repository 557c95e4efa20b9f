"""Several servers on one database."""

import asyncio
import time

import asyncpg

from relevo.items import wakeups
from tests.faults.support import waiting_claim
from tests.support.service import ADMIN_TOKEN, Api, eventually

LISTENERS = "FROM pg_stat_activity WHERE application_name = $1 AND query LIKE 'LISTEN%'"


async def test_wake_ups_and_changes_reach_another_node(serve, settings, start_server, monkeypatch):
    monkeypatch.setattr(wakeups, "LOOK_EVERY_SECONDS", 600)  # So only a notification can wake the robot.
    monkeypatch.setattr(wakeups, "PROBE_LISTENER_SECONDS", 600)
    url = await asyncio.to_thread(start_server(settings).ready)
    async with serve(settings) as here, Api(url, ADMIN_TOKEN) as there:
        await there.queue(encrypted=True)
        token = (await there.ok("POST", "/robots", {"name": "robot"}))["token"]
        robot = here.client(token)
        for _ in range(2):  # The second time, on a listener that was cut off and came back.
            await eventually(lambda: here.db.fetchval(f"SELECT pid {LISTENERS}", here.db.link.name))
            claim = await waiting_claim(here, robot)
            await there.add(data={"n": 1})
            (item,) = (await asyncio.wait_for(claim, 30))["items"]
            assert item["data"] == {"n": 1}
            await here.db.execute(f"SELECT pg_terminate_backend(pid, 10000) {LISTENERS}", here.db.link.name)

        await there.add()
        await there.ok("PATCH", "/queues/q", {"paused": True})
        assert (await robot.ask())["idle"]["reason"] == "paused"

        await there.ok("POST", "/roles", {"name": "editor", "permissions": ["queues.view", "queues.edit"]})
        await robot.refused(403, "PATCH", "/queues/q", {"paused": False})
        await there.ok("POST", "/accounts/robot/grants", {"role": "editor", "folder": "Shared"})
        await robot.ok("PATCH", "/queues/q", {"paused": False})
        await there.ok("PATCH", "/roles/editor", {"permissions": ["queues.view"]})
        await robot.refused(403, "PATCH", "/queues/q", {"paused": True})

        await robot.beat(item)
        await there.ok("DELETE", "/robots/robot")
        await robot.refused(401, "POST", "/claims", {"queues": ["q"]})


async def test_a_waiting_robot_finds_work_that_nobody_announced(service, admin, monkeypatch):
    monkeypatch.setattr(wakeups.Wakeups, "added", lambda *_: None)
    await admin.queue()
    claim = await waiting_claim(service)
    added = await admin.add()
    assert (await asyncio.wait_for(claim, 30))["items"][0]["id"] == added["id"]


async def test_notifications_are_sent_apart_from_commits_and_merged(admin, settings):
    heard = asyncio.Queue()
    conn = await asyncpg.connect(settings.database_url)
    await admin.queue()
    started = time.monotonic()
    await conn.add_listener(wakeups.CHANNEL, lambda *_: heard.put_nowait(True))
    await asyncio.gather(*(admin.add() for _ in range(100)))
    await asyncio.wait_for(heard.get(), 30)
    assert heard.qsize() <= 1 + (time.monotonic() - started) / wakeups.NOTIFY_GAP_SECONDS
    ours = "SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace"
    assert await conn.fetch(f"{ours} AND prosrc ILIKE '%notify%'") == []
    await conn.close()
