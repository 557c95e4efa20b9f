import json
from datetime import datetime
from importlib.resources import files
from pathlib import Path

from relevo.items.upkeep import clear_deleted_queues
from relevo.schedules.ticking import prune_history
from tests.support.commands import relevo
from tests.support.schedules import at, claim_all, cron, fire, runs, schedule, stamp, states_become
from tests.support.service import eventually

CASES = json.loads((Path(__file__).parents[1] / "timing" / "schedule-cases.json").read_text())


async def test_the_preview_answers_every_worked_case(admin):
    for case in CASES["valid"]:
        count = len(case["expect"]) + case.get("then_ends", False)
        request = {"timing": case["timing"], "after": case["after"], "count": count}
        preview = await admin.ok("POST", "/schedules/preview", request)
        expected = list(map(datetime.fromisoformat, case["expect"]))
        assert list(map(datetime.fromisoformat, preview["runs"])) == expected, case["name"]
        assert case["timing"]["timezone"] in preview["description"]
    for case in CASES["invalid"]:
        request = {"timing": case["timing"], "after": case["after"]}
        detail = (await admin.refused(422, "POST", "/schedules/preview", request))["detail"].lower()
        assert all(name.lower() in detail for name in case["message_names"]), (case["name"], detail)


async def test_a_bad_schedule_is_refused_with_its_field(admin):
    await admin.queue(schemas={"data": {"maxProperties": 1}})
    await admin.ok("POST", "/folders", {"path": "Other"})
    await admin.queue("elsewhere", folder="Other")
    for field, options in [
        ("timing", {"timing": None}),
        ("timing", {"backlog": {"queue": "q"}}),
        ("timing.expression", {"timing": cron("99 * * * *")}),
        ("timing.calendar", {"timing": cron(calendar="nowhere")}),
        ("queue", {"queue": "elsewhere"}),
        ("backlog.queue", {"timing": None, "backlog": {"queue": "q"}}),
        ("after.schedule", {"timing": None, "after": {"schedule": "s"}}),
        ("data", {"data": {"a": 1, "b": 2}}),
        ("data", {"data": []}),
        ("name", {"name": "Preview"}),
        ("concurrency", {"concurrency": {"lock": "a\0"}}),
    ]:
        body = {"name": "s", "queue": "q", "timing": cron(), **options}
        assert (await admin.refused(422, "POST", "/schedules", body))["field"] == field
    await schedule(admin)
    await admin.refused(409, "POST", "/schedules", {"name": "S", "queue": "q", "timing": cron()})
    assert (await admin.refused(409, "DELETE", "/queues/q"))["code"] == "queue_in_use"
    for path in ("/schedules/%00", "/runs/99999999999999999999", "/calendars/%00"):
        await admin.refused(404, "GET", path)
    await admin.refused(422, "GET", "/next-runs?count=0")


async def test_an_edit_takes_effect_at_once_and_keeps_data_as_typed(service, admin):
    await admin.queue()
    await admin.queue("sealed", encrypted=True)
    body = json.dumps({"name": "s", "queue": "q", "timing": cron(), "data": "DATA"})
    await admin.post("/schedules", content=body.replace('"DATA"', '{"z":1.10,"a":"\\u0000"}'))
    patch = {"queue": "sealed", "timing": {"kind": "daily", "times": ["09:30"]}}
    assert (await admin.ok("PATCH", "/schedules/s", patch))["next_run_at"] == stamp(at(9, 30))
    assert b"1.10" not in await service.db.fetchval("SELECT data FROM schedules")
    await fire(service, at(9, 30))
    assert '{"z":1.10,"a":"\\u0000"}' in (await admin.get("/queues/sealed/items")).text
    await admin.ok("DELETE", "/schedules/s")
    assert await claim_all(admin, "sealed") == []
    await admin.ok("DELETE", "/queues/sealed")


async def test_the_slots_of_a_pause_are_recorded_and_not_made_up(service, admin):
    await admin.queue()
    await schedule(admin, timing=cron("*/5 * * * *", start=at(10)), catch_up="all")
    await fire(service, at(10, 1))
    paused = await admin.ok("POST", "/schedules/s/pause", {"until": stamp(at(10, 32)), "reason": "ERP upgrade"})
    assert (paused["paused"], paused["next_run_at"]) == (True, stamp(at(10, 35)))
    await admin.refused(409, "POST", "/schedules/s/move", {"to": stamp(at(11))})
    await admin.refused(422, "POST", "/schedules/s/pause", {"until": "2001-01-01T00:00:00Z"})
    await fire(service, at(10, 31))
    await fire(service, at(10, 36))
    assert [(run["scheduled_for"], run["state"], run["reason"]) for run in await runs(admin)] == [
        (stamp(at(10, minute)), *(("skipped", "paused") if 0 < minute < 32 else ("waiting", None)))
        for minute in range(0, 36, 5)
    ]
    events = (await admin.ok("GET", "/schedules/s/events"))["items"]
    assert [(event["action"], event["by"], event["reason"]) for event in events] == [
        ("resume", None, None),
        ("pause", "admin", "ERP upgrade"),
        ("create", "admin", None),
    ]
    assert [run["events"] for run in await runs(admin)] == [[], [events[1]], *[[]] * 5, [events[0]]]
    assert "pause: ERP upgrade" in await relevo(service, "schedules", "runs")


async def test_a_move_outlasts_a_pause(service, admin):
    await admin.queue()
    await schedule(admin)
    await admin.ok("POST", "/schedules/s/move", {"to": stamp(at(1, 20))})
    assert (await admin.ok("POST", "/schedules/s/pause"))["next_run_at"] is None
    assert (await admin.ok("GET", "/next-runs"))["items"][0]["runs"] == []
    assert (await admin.ok("PATCH", "/schedules/s", {"paused": False}))["next_run_at"] == stamp(at(1, 20))
    paused = await admin.ok("POST", "/schedules/s/pause", {"until": stamp(at(1, 10))})
    assert paused["next_run_at"] == stamp(at(1, 20))
    await fire(service, at(1, 30))
    assert [(run["scheduled_for"], run["reason"]) for run in await runs(admin)] == [
        (stamp(at(1)), "moved"),
        (stamp(at(1, 20)), None),
    ]


async def test_a_moved_run_fires_once_and_the_timing_goes_on(service, admin):
    await admin.queue()
    for name, to in (("early", at(0, 20)), ("late", at(2, 20))):
        await schedule(admin, name, catch_up="all")
        await admin.ok("POST", f"/schedules/{name}/move", {"to": stamp(to), "reason": "audit"})
    await admin.refused(422, "POST", "/schedules/late/move", {"to": stamp(at(10_002))})
    expected = {"early": [at(0, 20), at(2), at(3)], "late": [at(2, 20), at(3), at(4)]}
    coming = (await admin.ok("GET", "/next-runs?count=3&schedule=EARLY&schedule=late"))["items"]
    assert {each["schedule"]: each["runs"] for each in coming} == {k: list(map(stamp, v)) for k, v in expected.items()}
    await fire(service, at(0, 30))
    await fire(service, at(4))
    for name, instants in expected.items():
        ran = await runs(admin, name, filter="state eq 'waiting'")
        assert [run["scheduled_for"] for run in ran][:3] == list(map(stamp, instants))
        assert [[event["reason"] for event in run["events"]] for run in ran[:2]] == [["audit"], []]
    passed = await runs(admin, "late", filter="state eq 'skipped' and reason eq 'moved'")
    assert [run["scheduled_for"] for run in passed] == [stamp(at(1)), stamp(at(2))]


async def test_a_calendar_edit_neither_loses_a_moved_run_nor_repeats_it(service, admin):
    async def next_run_after_adding(holiday):
        await admin.ok("PATCH", "/calendars/Office", {"extra_holidays": [holiday]})
        return (await admin.ok("GET", "/schedules/s"))["next_run_at"]

    await admin.queue()
    await admin.ok("POST", "/calendars", {"name": "Office"})
    await schedule(admin, timing=cron("0 9 * * *", calendar="Office"))
    await admin.ok("POST", "/schedules/s/move", {"to": stamp(at(7))})
    assert await next_run_after_adding("05-15") == stamp(at(7))
    await fire(service, at(7))
    assert await next_run_after_adding("11-09") == stamp(at(9, days=1))
    await admin.refused(422, "POST", "/schedules/s/move", {"to": stamp(at(9))})
    (planned,) = (await admin.ok("GET", "/planner?from=2052-01-01&to=2052-01-02"))["schedules"]
    assert planned["runs"] == [stamp(at(9, days=1))]


async def test_runs_are_started_cancelled_and_stopped_with_a_reason(service, admin):
    await admin.queue(retry={})
    saved = await schedule(admin, priority="low", concurrency={"max_waiting": 1})
    first = await admin.ok("POST", "/schedules/s/run", {"reason": "audit", "data": {"only": 7}})
    item = await admin.item(await admin.claim())
    assert (item["priority"], item["data"], item["reference"][-2:]) == ("critical", {"only": 7}, "#1")
    second = await admin.ok("POST", "/schedules/s/run", {"priority": "normal"})
    assert await claim_all(admin) == []
    assert (await admin.refused(409, "POST", "/schedules/s/run"))["code"] == "waiting_line_full"
    await admin.refused(409, "POST", f"/runs/{first['id']}/cancel")
    await admin.refused(409, "POST", f"/runs/{second['id']}/stop")
    await admin.ok("POST", f"/runs/{second['id']}/cancel", {"reason": "by mistake"})
    await admin.ok("POST", f"/runs/{first['id']}/stop", {"reason": "it hangs", "grace_seconds": 0})
    history = await states_become(admin, "stopped", "cancelled", "skipped")
    assert [first["detail"]] + [run["detail"] for run in history[:2]] == ["audit", "it hangs", "by mistake"]
    assert (await admin.ok("GET", "/schedules/s"))["next_run_at"] == saved["next_run_at"]


async def test_a_change_to_a_shared_calendar_moves_its_schedules(admin):
    await admin.queue()
    await admin.ok("POST", "/calendars", {"name": "Office"})
    await schedule(admin, timing=cron("0 9 * * *", calendar="office"))
    holiday = {"name": "Plant", "extra_holidays": [{"date": "01-01", "name": "Stocktaking"}]}
    await admin.ok("PATCH", "/calendars/office", holiday)
    shown = await admin.ok("GET", "/schedules/s")
    assert (shown["next_run_at"], shown["timing"]["calendar"]) == (stamp(at(9, days=1)), "Plant")
    assert (await admin.ok("GET", "/calendars/Plant/years/2052"))["days"][0]["name"] == "Stocktaking"
    await admin.refused(422, "PATCH", "/calendars/Plant", {"country": "XX"})
    await admin.refused(422, "GET", "/calendars/Plant/years/0")
    await admin.refused(409, "DELETE", "/calendars/Plant")


async def test_schedules_and_their_history_stay_inside_their_folder(service, admin):
    await admin.ok("POST", "/folders", {"path": "Finance"})
    await admin.queue(folder="Finance")
    await admin.ok("POST", "/calendars", {"name": "c"})
    await schedule(admin, folder="Finance", timing=cron(calendar="c"))
    run = await admin.ok("POST", "/schedules/s/run")
    outsider = await service.robot()
    await service.db.execute(
        "UPDATE grants SET role_id = (SELECT id FROM roles WHERE name = 'operator') WHERE account_id > 1"
    )
    for path in ("/schedules", "/runs", "/next-runs"):
        assert (await outsider.ok("GET", path))["items"] == []
    for path in ("/schedules/s", "/schedules/s/events", f"/runs/{run['id']}", "/runs?schedule=s"):
        await outsider.refused(404, "GET", path)
    await outsider.refused(403, "PATCH", "/calendars/c", {"bridge_days": True})
    insider = await service.robot("insider", folders=["Finance"])
    for path in ("/schedules/s/run", "/schedules/s/pause", f"/runs/{run['id']}/cancel"):
        await insider.refused(403, "POST", path)


async def test_the_examples_apply_and_an_export_changes_nothing(service, admin):
    async def apply(text):
        return await admin.ok("POST", "/configuration", content=text)

    examples = (files("relevo.demo") / "schedules.yaml").read_text()
    await apply(examples)
    assert (await apply(examples))["changes"] == []
    await apply(
        "schedules:\n- {name: a, queue: reports, after: {schedule: b}}\n"
        "- {name: b, queue: reports, after: {schedule: erp-sync}, concurrency: {limit: null}}"
    )
    assert (await apply((await admin.get("/configuration")).text))["changes"] == []
    report = (await admin.ok("GET", "/schedules/monday-report"))["timing"]
    preview = await admin.ok("POST", "/schedules/preview", {"timing": report, "after": "2026-11-04T00:00:00Z"})
    assert preview["runs"][0] == "2026-11-10T07:00:00Z"  # Monday the 9th is a holiday of the city.


async def test_the_commands(service, admin):
    async def schedules(*arguments, **options):
        return await relevo(service, "schedules", *arguments, **options)

    await admin.queue()
    await relevo(service, "calendars", "create", "city", "--country", "ES", "--holiday", "05-15=San Isidro")
    await relevo(service, "calendars", "edit", "city", "--holiday", "11-09")
    year = await relevo(service, "calendars", "show", "city", "--year", 2030)
    assert all(text in year for text in ("San Isidro", "2030-11-09", "projected"))
    assert "city" in await relevo(service, "calendars", "list")
    timing = ("--working-days", "-1", "--times", "23:00", "--timezone", "Europe/Madrid", "--calendar", "city")
    assert "working day" in await schedules("preview", *timing)
    await schedules("create", "s", "--queue", "q", *timing, "--set", "timing.start=2052-01-01", "--timeout", "2h")
    edited = await schedules("edit", "s", "--times", "22:00", "--set", "timeout_seconds=null", "--json")
    assert (edited["next_run_at"], edited["timeout_seconds"]) == ("2052-01-31T21:00:00Z", None)
    assert (await schedules("edit", "s", "--every", "15m", "--json"))["timing"]["kind"] == "interval"
    await schedules("move", "s", "2051-06-01T10:00Z")
    assert (await schedules("next", "s", "--json"))[0]["at"] == "2051-06-01T10:00:00Z"
    await schedules("pause", "s", "--reason", "holiday")
    assert "paused" in await schedules("list")
    assert (await schedules("resume", "s", "--json"))["paused"] is False
    assert "holiday" in await schedules("events", "s")
    run = await schedules("run", "s", "--reason", "trying it", "--json")
    await admin.beat(await admin.claim(), logs=[{"message": "halfway"}])
    await schedules("stop", run["id"])
    assert "trying it" in await schedules("runs", "s")
    assert "halfway" in await schedules("show-run", run["id"])
    assert "not waiting" in await schedules("cancel", run["id"], fails=True)
    assert (await schedules("rename", "s", "t", "--json"))["name"] == "t"
    await relevo(service, "calendars", "rename", "city", "town")
    await schedules("delete", "t", "--yes")
    await relevo(service, "calendars", "delete", "town")
    assert await schedules("list", "--json") == []


async def test_a_run_whose_queue_is_deleted_does_not_wait_for_ever(service, admin):
    await admin.queue()
    await admin.queue("new")
    await schedule(admin)
    await fire(service, at(1))
    await admin.ok("PATCH", "/schedules/s", {"queue": "new"})
    await admin.ok("DELETE", "/queues/q?force=true")

    async def is_cleared():
        await clear_deleted_queues(service.engine)
        return await service.db.fetchval("SELECT count(*) = 0 FROM items")

    await eventually(is_cleared)
    await prune_history(service.engine)
    await fire(service, at(2))
    await admin.claim("new")
    await states_become(admin, "cancelled", "running")


async def test_a_file_with_in_seconds_schedules_its_run_once(service, admin):
    async def apply(seconds, description=""):
        timing = {"kind": "once", "in_seconds": seconds, "timezone": "UTC"}
        file = {"schedules": [{"name": "s", "queue": "q", "timing": timing, "description": description}]}
        return [list(change["fields"]) for change in (await admin.ok("POST", "/configuration", file))["changes"]]

    await admin.queue()
    await apply(1)
    await admin.claim(wait_seconds=20)
    assert await apply(1) == []
    assert await apply(1, "Another field") == [["description"]]
    assert await apply(1, "Another field") == []
    assert (await admin.ok("GET", "/schedules/s"))["next_run_at"] is None
    assert await apply(7200, "Another field") == [["timing"]]
    await admin.ok("PATCH", "/schedules/s", {"timing": {"at": stamp(at())}})
    assert await apply(7200, "Another field") == [["timing"]]
