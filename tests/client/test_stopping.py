"""Stops, timeouts, lost leases and signals."""

import asyncio
import signal
import time

import pytest

from tests.client.support import ended, item_with, python_robot

SLEEPER = """
import sys, time
from relevo_client import Client

def handle(item):
    item.save_checkpoint("started")
    if item.data.get("pay"):
        item.no_return()
    item.progress("waiting")
    sys.stdin.readline()

Client().work("q", handle, lease_seconds=5)
"""


def sleeper(service):
    return python_robot(service, SLEEPER, stdin=asyncio.subprocess.PIPE)


async def ask_to_stop(robot):
    robot.terminate()
    assert b"Stopping after item" in await asyncio.wait_for(robot.stderr.readline(), 20)


@pytest.fixture(autouse=True)
def quick_heartbeats(monkeypatch):
    monkeypatch.setattr("relevo_client.lease.BEAT_SECONDS", 0.1)


async def test_a_stop_or_a_lost_lease_interrupts_a_handler_on_any_thread(service, admin, client):
    await admin.queue(retry={})
    stopped, lost, cleaned = await admin.add(), await admin.add(), []

    def handle(item):
        try:
            item.progress("working")
            for _ in range(3_000):
                time.sleep(0.01)
        except Exception:
            return "an interruption must pass through the handler's own `except`"
        finally:
            cleaned.append(item.id)

    work = asyncio.create_task(asyncio.to_thread(client.work, "q", handle, until_idle=True))
    await item_with(admin, stopped, progress="working")
    await admin.ok("POST", f"/items/{stopped['id']}/stop")
    await item_with(admin, lost, progress="working")
    await service.db.execute("UPDATE leases SET token = 'another claim' WHERE item_id = $1", lost["id"])
    assert await asyncio.wait_for(work, 20) == 2
    assert cleaned == [stopped["id"], lost["id"]]
    stopped = await admin.item(stopped)
    assert (stopped["status"], stopped["error"]["code"]) == ("failed", "stopped")


async def test_a_timeout_interrupts_and_says_where_the_handler_was(admin, async_client):
    await admin.queue(timeout_seconds=1)
    item = await admin.add()

    async def handle(_):
        await asyncio.sleep(30)

    await async_client.work("q", handle, max_items=1)
    error = (await admin.item(item))["error"]
    assert error["code"] == "timeout" and "asyncio.sleep(30)" in error["details"]


async def test_a_stop_bars_the_point_of_no_return_but_spares_a_handler_past_it(admin, async_client, monkeypatch):
    await admin.queue()
    before, past, paid = await admin.add(), await admin.add(), []

    async def handle(item):
        if item.id == past["id"]:
            await item.no_return()
        monkeypatch.setattr("relevo_client.lease.BEAT_SECONDS", 0.1 if item.id == past["id"] else 60)
        await admin.ok("POST", f"/items/{item.id}/stop")
        await item.no_return()
        while not item.stop_requested:
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.3)
        paid.append(item.id)

    await async_client.work("q", handle, until_idle=True)
    assert paid == [past["id"]]
    before, past = await admin.items(order="oldest")
    assert (before["error"]["code"], before["outcome_unknown"], past["status"]) == ("stopped", False, "successful")


async def test_heartbeats_go_on_while_a_handler_blocks(service, admin, client):
    await admin.queue()
    item, loop, leases = await admin.add(), asyncio.get_running_loop(), set()

    def handle(_):
        while len(leases) < 3:
            leases.add(asyncio.run_coroutine_threadsafe(admin.item(item), loop).result()["lease_until"])

    await asyncio.wait_for(asyncio.to_thread(client.work, "q", handle, max_items=1, lease_seconds=20), 15)
    assert (await admin.item(item))["status"] == "successful"


async def test_cancelling_an_async_robot_reports_its_item(admin, async_client):
    await admin.queue()
    item = await admin.add()

    async def handle(_):
        work.cancel()
        await asyncio.sleep(30)

    work = asyncio.create_task(async_client.work("q", handle))
    with pytest.raises(asyncio.CancelledError):
        await work
    assert (await admin.item(item))["error"]["code"] == "shutdown"


async def test_a_slow_item_holds_back_neither_the_results_nor_the_items_of_its_batch(admin, async_client, monkeypatch):
    monkeypatch.setattr("relevo_client.robot.BATCH_SECONDS", 1_000)
    await admin.queue()
    _, done, slow, unstarted = [await admin.add() for _ in range(4)]

    async def handle(item):
        if item.id == slow["id"]:
            assert (await admin.item(unstarted))["status"] == "in_progress"
            monkeypatch.setattr("relevo_client.robot.BATCH_SECONDS", 0)
            await item_with(admin, done, status="successful")
            await item_with(admin, unstarted, status="new")

    assert await async_client.work("q", handle, batch=10, until_idle=True) == 4
    assert [item["status"] for item in await admin.items()] == ["successful"] * 4


async def test_an_item_that_arrives_during_a_stop_is_given_back(service, admin, async_client, monkeypatch):
    monkeypatch.setattr("relevo_client.robot.WAIT_SECONDS", 30)
    await admin.queue()
    work = asyncio.create_task(async_client.work("q", asyncio.sleep))
    await asyncio.sleep(0.05)
    async_client.stop()
    item = await admin.add()
    assert await work == 0
    assert await service.db.fetchval("SELECT kind::text FROM item_events") == "postponed"
    assert (await admin.claim(wait_seconds=5))["id"] == item["id"]


async def test_sigterm_lets_the_item_finish_and_a_stop_interrupts_a_system_call(service, admin):
    await admin.queue()
    stopped, finished, untouched = [await admin.add() for _ in range(3)]
    async with sleeper(service) as robot:
        await item_with(admin, stopped, progress="waiting")
        await admin.ok("POST", f"/items/{stopped['id']}/stop")
        await item_with(admin, finished, progress="waiting")
        await ask_to_stop(robot)
        robot.stdin.write(b"\n")
        await ended(robot)
    assert [item["status"] for item in await admin.items(order="oldest")] == ["failed", "successful", "new"]
    assert "in handle" in (await admin.item(stopped))["error"]["details"]
    assert (await admin.item(untouched))["checkpoint"] is None


async def test_a_second_signal_interrupts_the_item(service, admin):
    await admin.queue(retry={})
    item = await admin.add()
    async with sleeper(service) as robot:
        await item_with(admin, item, progress="waiting")
        await ask_to_stop(robot)
        robot.send_signal(signal.SIGINT)
        await ended(robot)
    first, retry = await admin.chain(item)
    assert (first["error"]["code"], retry["status"]) == ("shutdown", "new")


async def test_a_killed_robot_leaves_its_checkpoint_or_an_unknown_outcome(service, admin):
    await admin.queue(retry={"abandoned": True})
    early, late = await admin.add(), await admin.add(data={"pay": True})
    async with sleeper(service), sleeper(service):
        await item_with(admin, early, checkpoint="started")
        await item_with(admin, late, no_return=True)
    await service.expire(early)
    await service.expire(late)
    retry = await admin.claim()
    assert (retry["key"], retry["checkpoint"]) == (early["key"], "started")
    assert [(item["status"], item["outcome_unknown"]) for item in await admin.chain(late)] == [("abandoned", True)]


async def test_a_handlers_child_process_can_be_terminated(service, admin):
    await admin.queue()
    item = await admin.add()
    source = """
import multiprocessing, time
from relevo_client import Client

def handle(item):
    forking = multiprocessing.get_context("fork")
    started = forking.Event()
    child = forking.Process(target=lambda: (started.set(), time.sleep(20)))
    child.start()
    started.wait()
    child.terminate()
    child.join()
    return child.exitcode

Client().work("q", handle, max_items=1)
"""
    async with python_robot(service, source) as robot:
        await ended(robot)
    assert (await admin.item(item))["output"] == {"value": -signal.SIGTERM}
