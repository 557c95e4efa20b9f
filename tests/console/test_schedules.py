import re

from playwright.async_api import expect

from tests.support.browser import assert_accessible, session_of
from tests.support.service import eventually

HOSTILE = "<img src=x onerror=alert(1)> & 'co'?#%"
MADRID = {"timezone": "Europe/Madrid"}
YEARLY = {"kind": "yearly", "month": 2, "days": [29], "times": ["06:00"], **MADRID}
OWN_CALENDAR = {
    "country": "ES",
    "subdivision": "Madrid",
    "market": "XECB",
    "extra_holidays": ["05-15", {"date": "2051-11-09", "name": HOSTILE}],
    "extra_working_days": ["2051-12-25"],
    "working_weekdays": ["mon", "sat"],
    "bridge_days": True,
}
EVERY_OPTION = {
    "description": f"{HOSTILE}\nSecond line",
    "data": {"big": 12345678901234567890, "text": "</textarea>"},
    "priority": "very_low",
    "concurrency": {"limit": None, "when_busy": "replace", "max_waiting": 3, "lock": "erp"},
    "catch_up": "all",
    "grace_seconds": 61,
    "retry": {"abandoned": True, "max_retries": 4, "backoff": {"kind": "exponential", "factor": 1.5}},
    "timeout_seconds": 90_061,
    "estimate_seconds": 5_400,
    "services": [{"name": "mail", "account": "ops"}, {"name": "erp"}],
    "history_days": 9,
    "paused": True,
}
SHAPES = [
    EVERY_OPTION
    | {
        "timing": {
            "kind": "monthly",
            "times": ["08:00", "23:59"],
            "every": 2,
            "missing_day": "clamp",
            "days": [31, -3],
            "working_days": [-1],
            "nth_weekdays": [{"weekday": "fri", "nth": -2}],
            "start": "2050-01-31",
            "end": "2060-01-01T08:30:15+05:30",
            "calendar": OWN_CALENDAR,
            "on_holiday": "previous",
            "allowed_windows": [{"from": "06:00", "to": "24:00"}],
            "forbidden_windows": [{"name": "backup", "weekdays": ["sun"], "from": "23:00", "to": "00:30"}],
            "outside_window": "skip",
            **MADRID,
        }
    },
    {"timing": YEARLY | {"missing_day": "skip", "calendar": {}, "on_holiday": "run"}, "catch_up": "none"},
    {"timing": {"kind": "weekly", "times_by_weekday": {"mon": ["08:00"], "sun": ["01:00", "02:00"]}, **MADRID}},
    {"timing": {"kind": "weekly", "weekdays": ["tue"], "times": ["08:00"], "calendar": "Office", **MADRID}},
    {
        "timing": {
            "kind": "daily",
            "times": ["08:00"],
            "weekdays": ["sat"],
            "every": 3,
            "start": "2050-01-01T07:00",
            **MADRID,
        }
    },
    {
        "timing": {
            "kind": "interval",
            "every_seconds": 3_661,
            "from": "22:00",
            "to": "24:00",
            "on_holiday": "run",
            **MADRID,
        }
    },
    {"timing": {"kind": "cron", "expression": "0 0 9 ? * 2 2050 # Mondays", "dialect": "quartz", **MADRID}},
    {"timing": {"kind": "once", "in_seconds": 86_400, **MADRID}},
    {"after": {"schedule": "s1", "delay_seconds": 90}},
    {"backlog": {"queue": "watched", "threshold": 5, "items_per_run": 20, "max_runs": 3}},
]


async def press(scope, name):
    await scope.get_by_role("button", name=name, exact=True).click()


async def test_saving_the_form_untouched_changes_nothing(admin, page):
    await admin.queue()
    await admin.queue("watched")
    await admin.ok("POST", "/calendars", {"name": "Office"})
    for number, shape in enumerate(SHAPES):
        before = await admin.ok("POST", "/schedules", {"name": f"s{number}", "queue": "q", **shape})
        await page.goto(f"/schedules/s{number}/edit")
        await expect(page.locator("#preview")).to_contain_text(before["rule"])
        if number == 0:
            await assert_accessible(page)
        await press(page, "Save")
        await page.wait_for_url(f"**/schedules/s{number}")
        assert await admin.ok("GET", f"/schedules/s{number}") == before
        events = await admin.ok("GET", f"/schedules/s{number}/events")
        assert [event["action"] for event in events["items"]] == ["create"]


async def test_a_last_working_day_is_scheduled_with_no_cron_on_a_shared_calendar(admin, page):
    await admin.queue()
    await page.goto("/new-calendar")
    await page.get_by_label("Name", exact=True).fill("Office")
    await page.get_by_label("Public holidays of").select_option("Spain")
    await page.get_by_role("combobox", name="Region").select_option("MD")
    await press(page, "Add a holiday")
    await page.get_by_label("Holiday on").fill("31 January")
    await page.get_by_label("Called").fill(HOSTILE)
    await press(page, "Create calendar")
    await expect(page.get_by_role("alert")).to_contain_text("is not a date")
    await page.get_by_label("Holiday on").fill("01-31")
    await press(page, "Create calendar")
    await page.wait_for_url("**/calendars/Office")
    await page.goto("/calendars/Office?year=2050")
    await expect(page.get_by_role("row", name="Mon 31 Jan")).to_contain_text(HOSTILE)
    await expect(page.get_by_text("projected from rules")).to_be_visible()
    await assert_accessible(page)

    await page.goto("/new-schedule")
    await page.get_by_label("Name", exact=True).fill("billing")
    await page.get_by_label("Queue", exact=True).fill("q")
    await page.get_by_label("Repeats").select_option("Monthly")
    await page.get_by_role("combobox", name="On the").select_option("last")
    await page.get_by_label("Kind of day").select_option("working day")
    await page.get_by_role("combobox", name="Calendar", exact=True).select_option("A shared calendar")
    await page.get_by_label("First day", exact=True).fill("2050-01-01")
    at = page.get_by_role("textbox", name="At", exact=True)
    await at.fill("25:00")
    await expect(page.locator("#preview")).to_contain_text('"25:00" is not a clock time')
    await at.fill("23")
    await expect(page.locator("#preview li").first).to_have_text("Fri 28 Jan 205023:00")
    await press(page, "Create schedule")
    await page.wait_for_url("**/schedules/billing")
    assert (await admin.ok("GET", "/schedules/billing"))["next_run_at"] == "2050-01-28T22:00:00Z"


async def test_each_control_takes_a_reason_and_a_viewer_has_none(service, admin, browser, page):
    await admin.queue()
    await admin.ok("POST", "/schedules", {"name": HOSTILE, "queue": "q", "timing": YEARLY})
    dialog = page.get_by_role("dialog")

    async def control(opener, submit, reason, **fields):
        await press(page, opener)
        for label, value in {"Reason": reason, **fields}.items():
            await dialog.get_by_label(label).fill(value)
        async with page.expect_navigation():
            await press(dialog, submit)

    async def open_tab(name):
        async with page.expect_navigation():
            await page.get_by_role("navigation", name="Schedule pages").get_by_role("link", name=name).click()
        await assert_accessible(page)

    await page.goto("/schedules?q=IMG")
    await assert_accessible(page)
    await page.get_by_role("link", name=HOSTILE).click()
    await control("Move next run", "Move the run", "audit", **{"Move it to": "2050-03-01T10:00"})
    await control("Pause", "Pause it", "ERP down")
    await expect(page.locator(".notice")).to_contain_text(re.compile("Paused by admin on .*: ERP down"))
    await control("Resume", "Resume it", "ERP back")
    await control("Run now", "Start the run", "by mistake")
    await control("Cancel…", "Cancel this run", "undone")
    await control("Run now", "Start the run", HOSTILE)
    run = await admin.claim(wait_seconds=10)
    await control("Stop…", "Stop this run", "too slow")
    await admin.report(run)
    await open_tab("Events")
    reasons = ["too slow", HOSTILE, "undone", "by mistake", "ERP back", "ERP down", "audit", ""]
    await expect(page.locator("tbody td:last-child")).to_have_text(reasons)
    await expect(page.get_by_role("row", name="audit")).to_contain_text("1 Mar 2050, 10:00")

    await open_tab("Runs")
    await page.get_by_label("Result").select_option("Cancelled")
    await page.get_by_label("From").fill("2020-01-01")
    await press(page, "Filter")
    await expect(page.locator("tbody tr")).to_contain_text(["undone"])
    await expect(page.locator("tbody tr")).to_have_count(1)
    await page.get_by_label("Took over").fill("1 h")
    await press(page, "Filter")
    await expect(page.get_by_text("No run matches")).to_be_visible()

    await control("Run now", "Start the run", "again")
    await admin.fail(await admin.claim(wait_seconds=10))
    await eventually(lambda: service.db.fetchval("SELECT count(*) FROM incidents"))
    await open_tab("Comments")
    await page.get_by_label("Your comment").fill(HOSTILE)
    await press(page, "Add comment")
    await expect(page.locator("#comments")).to_contain_text(HOSTILE)

    viewer = await browser.page(await session_of(service, "vera", Shared="viewer"))
    for path, shown in (("/schedule-dashboard", "Failing most"), ("/incidents", "1 failed run"), ("/schedules", "img")):
        await viewer.goto(path)
        await expect(viewer.get_by_role("main")).to_contain_text(shown)
        await expect(viewer.get_by_role("main").get_by_role("button")).to_have_count(0)
        await assert_accessible(viewer)

    await open_tab("Incidents")
    await press(page, "Resolve")
    await dialog.get_by_label("What was done").fill("Restarted it")
    await press(dialog, "Mark as resolved")
    await expect(page.locator("#incidents p.as-typed")).to_have_text("Restarted it")
    await open_tab("Summary")
    await press(page, "Delete schedule")
    await press(dialog, "Delete")
    await expect(page.get_by_text("No schedules yet")).to_be_visible()
    await page.goto(page.url.split("/schedules")[0] + "/runs")
    await expect(page.get_by_text("(deleted)").first).to_be_visible()
    await page.get_by_role("button", name="Details").first.click()
    await expect(dialog.get_by_text("A run of")).to_be_visible()
