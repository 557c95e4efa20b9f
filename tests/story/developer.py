"""The robot's developer sets the queue up, and tries to break the robot."""

import asyncio
import json
from contextlib import AsyncExitStack

from relevo_client import AsyncClient
from tests.client.support import Proxy, ended, python_robot
from tests.orchestrator.door import Door
from tests.story.day import HERE, QUEUE
from tests.support.commands import relevo
from tests.support.examples import save_examples
from tests.support.service import eventually

INVOICE = {"supplier": "Muñoz", "amount": 10, "cost_centre": "0042"}
STUCK_ROBOT = """
import time
from relevo_client import Client
Client().work("supplier-invoices", lambda item: (item.{}, print(flush=True), time.sleep(600)))
"""


async def follows_the_readme(day):
    save_examples("README.md", day.folder)
    await day.run_on_the_server("sh", "-e", "first-queue.sh")
    assert [item["status"] for item in await day.admin.items("invoices", order="oldest")] == ["successful", "failed"]
    await relevo(day, "queues", "delete", "invoices", input="y\n")


async def applies_a_file(day):
    file, misspelt = HERE / "relevo.yaml", day.folder / "misspelt.yaml"
    misspelt.write_text(file.read_text().replace("max_retries", "max_retrys"))
    assert "queues[0].retry" in await relevo(day, "apply", misspelt, fails=True)
    assert QUEUE in await relevo(day, "apply", file, "--dry-run")
    await day.admin.refused(404, "GET", f"/queues/{QUEUE}")
    await relevo(day, "apply", file)
    audit = await day.admin.ok("GET", "/audit")
    assert QUEUE not in await relevo(day, "apply", file)
    assert await day.admin.ok("GET", "/audit") == audit


async def writes_a_robot(day):
    assert len([line for line in (HERE / "robot.py").read_text().splitlines() if line]) < 15
    day.erp.is_down = True
    await day.admin.add(QUEUE, INVOICE, reference="INV-0000")
    async with AsyncExitStack() as stack:
        await day.start_robot(stack, "laptop")
        (first, *_) = await eventually(lambda: day.admin.items(QUEUE, status="retried"), 60)
        day.erp.is_down = False
        assert (first["error"]["code"], "in post_invoice" in first["error"]["details"]) == ("503", True)
        assert (await day.latest("INV-0000", "successful"))["output"] == {"erp_number": "ERP-1"}

        await day.admin.add(QUEUE, INVOICE | {"cost_centre": ""}, reference="TRIAL-1")
        refused = await day.latest("TRIAL-1", "failed")
    assert "The cost centre is missing" in await relevo(day, "review", "exceptions", QUEUE)
    await relevo(day, "items", "delete", refused["id"], "--yes")


async def loses_replies(day):
    seen, handled = set(), []

    def lose_first(request):
        fate = "pass" if request in seen else "lose"
        seen.add(request)
        return fate

    async def handle(item):
        handled.append(item.reference)

    async with Proxy(day, lose_first) as proxy, AsyncClient(proxy.url, day.admin.token) as client:
        await client.add(QUEUE, INVOICE, reference="INV-0001")
        await client.work(QUEUE, handle, max_items=1, signals=False)
    assert proxy.fates.count("lose") >= 3
    assert (handled, [item["status"] for item in await day.attempts("INV-0001")]) == (["INV-0001"], ["successful"])


async def _kill_after(day, call, reference):
    """The item of a robot that was killed after this call, with its lease."""
    item, requests = await day.admin.add(QUEUE, INVOICE, reference=reference), []
    async with (
        Proxy(day, lambda request: requests.append(request) or "pass") as proxy,
        python_robot(day, STUCK_ROBOT.format(call), env={"RELEVO_URL": proxy.url}) as robot,
    ):
        assert await asyncio.wait_for(robot.stdout.readline(), 60)
    await day.expire(item)
    heartbeat = next(request for request in requests if b"/heartbeat" in request)
    return item | {"lease": json.loads(heartbeat.partition(b"\r\n\r\n")[2])["lease"]}


async def kills_a_robot_after_a_checkpoint(day):
    lost = await _kill_after(day, "save_checkpoint({'page': 2})", "TRIAL-2")
    heir = f"from relevo_client import Client; Client().work({QUEUE!r}, lambda item: item.checkpoint, max_items=1)"
    async with python_robot(day, heir) as robot:
        await ended(robot)
    late = {"lease": lost["lease"], "outcome": "successful"}
    assert (await day.admin.refused(409, "POST", f"/items/{lost['id']}/result", late))["code"] == "lease_lost"
    attempts = [(item["status"], item["output"]) for item in await day.attempts("TRIAL-2")]
    assert attempts == [("retried", None), ("successful", {"page": 2})]
    assert "late_result" in await relevo(day, "items", "timeline", lost["id"])


async def kills_a_robot_past_the_point_of_no_return(day):
    lost = await _kill_after(day, "no_return()", "TRIAL-3")
    (item,) = await day.attempts("TRIAL-3")
    assert (item["status"], item["outcome_unknown"]) == ("abandoned", True)
    await relevo(day, "items", "settle", lost["id"], "--not-done")
    await relevo(day, "items", "delete", lost["id"], "--yes")


async def points_an_old_script_at_it(day):
    script = Door(await day.robot("old-script", folders=["Finance"]), day.url, "Finance")
    await script.add(QUEUE, Reference="TRIAL-4", SpecificContent=INVOICE)
    transaction = await script.start(QUEUE)
    assert transaction["SpecificContent"] == INVOICE
    await script.finish(transaction, IsSuccessful=True)
    await day.latest("TRIAL-4", "successful")
