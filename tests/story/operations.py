"""The operator keeps the batch moving while things break."""

import asyncio
import csv
import math
import os
import signal

from playwright.async_api import expect

from tests.alerts.receivers import SECRET
from tests.story.day import QUEUE, find, go_to
from tests.support.clicking import button
from tests.support.commands import relevo
from tests.support.service import eventually


async def sets_up_alerts(day):
    await relevo(day, "destinations", "create", "team", "webhook", "--url", day.receiver.url, "--secret", SECRET)
    for when in "outage", "batch_done":
        await relevo(day, "alerts", "create", when, "--queue", QUEUE, "--when", when, "--destination", "team")


async def asks_what_if(day, page):
    """Ten minutes on, with an ERP that took 32 seconds an invoice."""
    await day.db.execute("""
        UPDATE robot_sightings SET seen_at = seen_at - interval '10 min';
        UPDATE waiting SET since = since - interval '10 min';
        UPDATE results SET started_at = finished_at - interval '632 s', finished_at = finished_at - interval '10 min'
    """)
    await page.goto(f"/queues/{QUEUE}")
    await expect(page.locator("#forecast")).to_contain_text("Deadlines will be missed with 1 robot")
    await page.get_by_label("What if it had this many robots?").fill("2")
    await expect(page.locator("#forecast")).to_contain_text("On time if it had 2 robots")


async def restarts_postgresql(day):
    """While a robot waits for the ERP."""
    before, held = await day.counts(), day.erp.postings[-1]
    pid_file = day.data_dir / "postgres/data/postmaster.pid"
    old_pid = pid_file.read_text().split()[0]
    await day.db.expire_connections()
    os.kill(int(old_pid), signal.SIGINT)

    async def is_back():
        restarted = (day.data_dir / "postgres/log").read_text().count("ready to accept connections") > 1
        return restarted and (await day.admin.get(f"/queues/{QUEUE}/counts")).is_success

    await eventually(is_back, 60)
    assert await day.counts() == before
    day.erp.answer_up_to(len(day.erp.postings))
    assert (await day.latest(held, "successful"))["retry_number"] == 0


async def settles_the_item_of_a_dead_machine(day, page, robot):
    reference = day.erp.postings[-1]
    robot.kill()
    await robot.wait()
    await day.expire(await day.latest(reference, "in_progress"))
    await go_to(page, "Home")
    await page.get_by_role("link", name=f"Settle {QUEUE}").click()
    await expect(page.locator("tbody th")).to_have_text([reference])
    await page.wait_for_load_state()
    await button(page, "It was done").click()
    await page.locator("#modal").get_by_label("Note").fill(f"Found as {day.erp.number_of(reference)}")
    await button(page.locator("#modal"), "Mark as done").click()
    await expect(page.get_by_text("Every outcome is known")).to_be_visible()
    return reference


async def sees_what_needs_action(day, page):
    async def shows_all_three():
        await day.db.execute("DELETE FROM robot_sightings")  # The dead robot's last call is recorded a little later.
        await page.goto("/")
        concerns = await page.locator("#concerns strong").all_inner_texts()
        return concerns == ["No robot", "Missed runs", "Deadlines at risk"] or await asyncio.sleep(0.5)

    await eventually(shows_all_three, 90)


async def sits_out_an_outage(day, page):
    """The ERP is down already."""
    await day.alerts("outage", at_least=1)
    await find(page, "INV-1199")
    await expect(page.get_by_text("The queue paused itself after failures in a row.")).to_be_visible()
    assert len(await day.admin.items(QUEUE, status="retried", filter="batch_id ne null")) == 5
    day.erp.is_down = False
    assert [alert["state"] for alert in await day.alerts("outage", at_least=2)] == ["firing", "cleared"]


async def rotates_the_master_key(day):
    """The robots cannot finish the batch until it is done."""
    old_key, before = (day.data_dir / "master.key").read_text(), await day.attempts("INV-0002")
    await day.run_on_the_server("relevo", "rotate-master-key")
    assert (day.data_dir / "master.key").read_text() != old_key
    day.erp.answer_up_to(math.inf)
    assert await day.attempts("INV-0002") == before


async def schedules_the_month_end(day, page):
    await go_to(page, "Schedules")
    await page.get_by_role("link", name="New schedule").click()
    await page.wait_for_url("**/new-schedule*")
    await page.get_by_label("Name", exact=True).fill("month-end")
    await page.get_by_label("Queue", exact=True).fill("jobs")
    await page.get_by_label("Folder").select_option("Finance")
    await page.get_by_label("Repeats").select_option("Monthly")
    await page.get_by_role("combobox", name="On the").select_option("last")
    await page.get_by_label("Kind of day").select_option("working day")
    await page.get_by_role("combobox", name="Calendar", exact=True).select_option("Its own working days")
    await page.get_by_label("Public holidays of").select_option("Spain")
    await page.get_by_role("combobox", name="Region").select_option("MD")
    await page.get_by_label("First day", exact=True).fill("2050-04-01")
    await page.get_by_role("textbox", name="At", exact=True).fill("23:00")
    await expect(page.locator("#preview li").first).to_have_text("Fri 29 Apr 205023:00")
    await page.get_by_role("heading", name="For the planner").click()
    await page.get_by_label("Expected length").first.fill("30 min")
    await button(page, "Add a service").click()
    await page.get_by_label("Service", exact=True).fill("erp")
    await button(page, "Create schedule").click()
    await page.wait_for_url("**/schedules/month-end")

    await page.goto("/planner?date=2050-04-29")
    chart, dialog = page.locator(".gantt"), page.get_by_role("dialog")
    await expect(chart.locator("rect.overlap")).to_have_count(2)
    await button(chart, "month-end").click()
    await button(dialog, "Reschedule").click()
    await expect(dialog).to_contain_text("The nearest free time is")
    await button(dialog, "Change every run").click()
    await expect(chart.locator("rect.overlap")).to_have_count(0)
    assert (await day.admin.ok("GET", "/schedules/month-end"))["timing"]["times"] != ["23:00"]


async def exports_the_audit(day):
    await relevo(day, "audit", "export", day.folder / "audit.csv")
    entries = list(csv.DictReader((day.folder / "audit.csv").read_text("utf-8-sig").splitlines()))
    assert all(entry["account"] and entry["at"] for entry in entries)
    assert {"admin", "ana"} <= {entry["account"] for entry in entries}
    assert any(entry["action"].startswith("master_key") for entry in entries)
