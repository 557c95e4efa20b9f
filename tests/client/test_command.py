"""`relevo-robot`, as a real process around real commands."""

import asyncio
import fcntl
import json

import pytest

from tests.client.support import ended, item_with, process
from tests.support.service import eventually

BY_REFERENCE = r"""
item=$(cat)
case "$item" in
  *echo*) printf '%s' "$item";;
  *text*) echo '[1, 2]';;
  *business*) echo "Looking it up" >&2; echo "No such supplier" >&2; exit 65;;
  *crash*) head -c 3000000 /dev/zero | tr '\0' x >&2; exit 3;;
  *flood*) head -c 3000000 /dev/zero | tr '\0' x;;
  *later*) relevo-robot --postpone 3600 --checkpoint '{"page": 2}' --progress "page 2";;
esac
"""
# The grandchild holds a lock for as long as it lives.
WITH_GRANDCHILD = """
python -c "
import fcntl, time
lock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX); open('locked', 'w'); time.sleep(60)" &
wait
"""


def wrapping(service, script, *options, **more):
    return process(service, "relevo-robot", *options, "q", "--", "sh", "-c", script, **more)


async def grandchild_ends(folder, action):
    await eventually(lambda: asyncio.sleep(0, (folder / "locked").exists()))
    (folder / "locked").unlink()
    await action()
    with (folder / "lock").open() as lock:
        await asyncio.wait_for(asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX), 20)


async def test_exit_status_and_output_decide_the_result(service, admin):
    await admin.queue()
    await admin.post("/queues/q/items", content='{"reference": "echo", "data": {"año": 1.10}}'.encode())
    await admin.bulk(
        [{"data": {}, "reference": name} for name in ("text", "none", "business", "crash", "flood", "later")]
    )
    async with wrapping(service, BY_REFERENCE, "--until-idle") as robot:
        await ended(robot)
    echo, text, none, business, crash, flood, later = await admin.items(order="oldest")
    assert (echo["output"]["id"], echo["output"]["key"]) == (echo["id"], echo["key"])
    assert (await admin.get(f"/items/{echo['id']}")).text.count('{"año": 1.10}') == 2
    assert (text["output"], none["status"], none["output"]) == ({"text": "[1, 2]"}, "successful", None)
    assert business["error"] == {
        "kind": "business",
        "code": None,
        "reason": "No such supplier",
        "details": "Looking it up\nNo such supplier\n",
    }
    assert (crash["error"]["kind"], crash["error"]["code"]) == ("application", "exit_3")
    assert (flood["outcome_unknown"], flood["error"]["code"]) == (True, "output_refused")
    assert (later["status"], later["checkpoint"], later["progress"]) == ("new", {"page": 2}, "page 2")


async def test_a_stop_or_the_robots_death_ends_the_whole_process_group(service, admin, tmp_path):
    await admin.queue()
    first, _ = await admin.add(), await admin.add()
    async with wrapping(service, WITH_GRANDCHILD, "--lease-seconds", 6, cwd=tmp_path) as robot:
        await item_with(admin, first, status="in_progress")
        await eventually(lambda: asyncio.sleep(0, (tmp_path / "locked").exists()))
        await admin.ok("PATCH", "/queues/q", {"paused": True})
        await grandchild_ends(tmp_path, lambda: admin.ok("POST", f"/items/{first['id']}/stop"))
        assert (await item_with(admin, first, status="failed"))["error"]["code"] == "stopped"
        await admin.ok("PATCH", "/queues/q", {"paused": False})
        await grandchild_ends(tmp_path, lambda: asyncio.sleep(0, robot.kill()))


async def test_a_command_passes_the_point_of_no_return_unless_it_was_stopped(service, admin, tmp_path):
    await admin.queue(retry={})
    passed, stopped = await admin.add(), await admin.add()
    script = f"""
        [ $RELEVO_ITEM_ID = {passed["id"]} ] || until [ -e go ]; do sleep 0.02; done
        relevo-robot --no-return && cat >> paid
        exit 1
    """
    async with wrapping(service, script, "--max-items", 2, cwd=tmp_path) as robot:
        await item_with(admin, stopped, status="in_progress")
        await admin.ok("POST", f"/items/{stopped['id']}/stop")
        (tmp_path / "go").touch()
        await ended(robot)
    assert json.loads((tmp_path / "paid").read_text())["id"] == passed["id"]
    assert [(item["status"], item["outcome_unknown"]) for item in await admin.items(order="oldest")] == [
        ("failed", True),
        ("failed", False),
    ]


async def test_mistakes_get_a_message_and_take_no_item(service, admin):
    await admin.queue()
    item = await admin.add()

    async def fails(status, message, *arguments, **env):
        async with process(service, "relevo-robot", *arguments, env=env) as robot:
            _, stderr = await ended(robot, status)
        assert message in stderr and "Traceback" not in stderr

    await asyncio.gather(
        fails(2, "cannot run './missing'", "q", "--", "./missing"),
        fails(2, "then the command", "q", "true"),
        fails(2, "--no-return is for a command", "--no-return"),
        fails(1, "`reference` must have", "--reference", "", "q", "--", "true"),
        fails(1, "nowhere", "nowhere", "--", "true"),
        fails(1, "RELEVO_TOKEN", "q", "--", "true", RELEVO_TOKEN=""),
        fails(1, "RELEVO_URL", "q", "--", "true", RELEVO_URL="http://127.0.0.1:port"),
    )
    assert (await admin.item(item))["status"] == "new"


@pytest.mark.parametrize("text", [b"#!/bin/sh\r\ntrue\r\n", b"true\n"])
async def test_a_script_that_cannot_start_fails_no_item(service, admin, tmp_path, text):
    await admin.queue()
    await admin.bulk([{"data": {}}] * 2)
    (script := tmp_path / "post.sh").write_bytes(text)
    script.chmod(0o755)
    async with process(service, "relevo-robot", "--until-idle", "q", "--", script) as robot:
        _, stderr = await ended(robot, 1)
    assert "`#!` line" in stderr and "Traceback" not in stderr
    assert [item["status"] for item in await admin.items()] == ["new", "new"]
