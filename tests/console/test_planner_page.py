import shutil
import subprocess
from datetime import date

import httpx
import pytest
from playwright.async_api import expect

from relevo.access.authentication import authenticate
from relevo.planner import gantt
from relevo.planner.heat_map import lay_out_weeks
from relevo.planner.views import View, make_plans
from tests.planner.test_planner import DAY, MAIL, daily, past_run
from tests.support.browser import assert_accessible, session_of

NAME = "Łódź <b>отчёт"
MADRID = {"timezone": "Europe/Madrid"}


async def test_a_collision_is_shown_and_goes_once_the_free_time_is_taken(service, admin, browser, page):
    await admin.queue()
    await daily(admin, "A", "14:00", timing=MADRID, services=MAIL)
    await past_run(service, "A", 60, [("gather", None, 0, 48), ("send", "mail", 48, 60)])
    await daily(admin, NAME, "14:55", timing=MADRID, services=MAIL, estimate_seconds=600)
    await daily(admin, "C", "13:45", timing=MADRID, services=MAIL, estimate_seconds=300)
    await daily(admin, "new", "03:00", timing=MADRID)

    await page.goto("/schedules")  # The first page tells the service the browser's time zone.
    await page.goto(f"/planner?date={DAY}")
    await expect(page.get_by_role("combobox", name="History")).to_have_value("30")
    await expect(page.get_by_label("Margin")).to_have_value("60")
    monday = page.get_by_role("navigation", name="Days").get_by_role("link").first
    await expect(monday).to_contain_text("Monday 4")
    await expect(monday.locator(".badge")).to_have_text(["1 overlap", "1 near"])
    chart, table = page.locator(".gantt"), page.locator("#table_page")
    await expect(chart.locator("tbody th").first).to_contain_text("No history, so not checked")
    await expect(chart.locator("rect.overlap")).to_have_count(2)
    await expect(chart.locator("tbody tr").last.locator("rect").last).to_have_text("Free, 15:05\N{EN DASH}00:00")
    await expect(table.get_by_role("row", name="Mon 4 Mar 14:55\N{EN DASH}15:00 Overlap mail")).to_contain_text(NAME)
    await expect(page.get_by_text("Loading…")).to_have_count(0)
    await assert_accessible(page)
    await table.get_by_role("link", name="Overlaps").click()
    await expect(table.locator("tbody .badge")).to_have_text(["Overlap"] * 7)

    dialog = page.get_by_role("dialog")
    await chart.get_by_role("button", name="A", exact=True).click()
    await expect(dialog.get_by_role("row", name="send")).to_contain_text("20%")
    await expect(dialog.get_by_role("link")).to_have_text(["Summary", "Editor", "Runs", "Incidents", "Comments"])
    await page.keyboard.press("Escape")
    await chart.get_by_role("button", name=NAME).click()
    await dialog.get_by_role("button", name="Reschedule").click()
    await expect(dialog.get_by_label("Every run, at")).to_have_value("16:00")
    await assert_accessible(page)
    await dialog.get_by_role("button", name="Change every run").click()
    await expect(monday.locator(".badge")).to_have_text(["1 near"])
    await expect(chart.locator("rect.overlap")).to_have_count(0)

    from_an_earlier_week = await (await page.request.get("/planner/schedules/A/reschedule?date=2020-01-01")).text()
    assert "Reschedule A" in from_an_earlier_week and "no run to come" not in from_an_earlier_week

    viewer = await browser.page(await session_of(service, "vera", Shared="viewer"))
    await viewer.goto(f"/planner?date={DAY}&view=month")
    await expect(viewer.get_by_role("navigation", name="Days").get_by_role("link")).to_have_count(31)
    await viewer.locator(".gantt").get_by_role("button", name=NAME).click()
    await expect(viewer.get_by_role("dialog").get_by_role("button")).to_have_text(["Close"])


async def test_the_layout_widens_short_runs_only_where_there_is_room(service, admin):
    await admin.queue()
    await daily(admin, "short", "06:00", "06:30", "12:00", "23:30", timing=MADRID, estimate_seconds=600)
    await daily(admin, "often", timing={"kind": "interval", "every_seconds": 60}, estimate_seconds=5)
    clocks_go_forward = View(date(2052, 3, 31), "Europe/Madrid", "month")
    plans = await make_plans(
        service.engine, await authenticate(service.engine, await session_of(service)), clocks_go_forward
    )

    chart = gantt.lay_out_day(plans.day, gantt.schedules_of_the_day(plans.day))
    assert [hour for _, hour in chart.hours][:3] == ["00", "01", "03"]
    often, short = ([box for box in row.boxes if box.colour == gantt.NO_HISTORY] for row in chart.rows)
    assert [box.title[:10] for box in often] == ["1,380 runs"]
    assert [box.left * 23 for box in short] == pytest.approx([5, 5.5, 11, 22.5])
    assert [box.width * 23 * 60 for box in short] == pytest.approx([10, 10, 60, 30], abs=1.01)
    first_week = lay_out_weeks(plans.period)[0]
    assert [cell and cell.date.day for cell in first_week] == [None, None, None, None, 1, 2, 3]


def test_services_keep_their_colours_and_share_none_while_one_is_free():
    names = ["s" * (number + 1) for number in range(len(gantt.SERVICE_COLOURS))]
    alone = {name: gantt.service_colours([name])[name] for name in names}
    together = gantt.service_colours(names)
    assert len(set(alone.values())) < len({together[name] for name in names}) == len(names)
    assert sum(together[name] == alone[name] for name in names) == len(set(alone.values()))
    assert gantt.service_colours([*names, "one too many"])["one too many"] in gantt.SERVICE_COLOURS


async def test_the_pdf_holds_every_collision_as_text_on_landscape_pages(service, admin, needs):
    needs(shutil.which("pdftotext"), "pdftotext (poppler-utils)")
    await admin.queue()
    for name, minute in ((NAME, "00"), ("w" * 100, "05")):
        await daily(admin, name, f"08:{minute}", f"18:{minute}", services=MAIL, estimate_seconds=600)
    async with httpx.AsyncClient(base_url=service.url, cookies={"relevo_session": await session_of(service)}) as client:
        pdf = await client.get("/planner/export", params={"view": "month", "date": DAY})
        for bad in ("date=0001-01-01", "date=x", "view=year", "history_days=8", "margin_minutes=-1", "table_page=0"):
            assert (await client.get(f"/planner?{bad}")).status_code in (400, 422), bad

    def read(*options):
        return subprocess.run(["pdftotext", *options, "-", "-"], input=pdf.content, capture_output=True).stdout.decode()

    assert '<page width="841.8' in read("-bbox")
    text = read("-layout")
    assert "Relevo planner: March 2052" in text and "Month view" in text and "Monday 4 March 2052" in text
    rows = [line.split() for line in text.splitlines() if NAME in line and "mail" in line]
    assert len(rows) == 62
    assert rows[-1][:7] == ["Sun", "31", "Mar", "2052", "18:05\N{EN DASH}18:10", "Overlap", "mail"]
    assert text.count("Collides with") > 2
