import random
from datetime import UTC, datetime, timedelta
from itertools import combinations

from relevo.planner import collisions, history, lanes, planning
from tests.support.commands import relevo
from tests.support.service import eventually

# A Monday that stays in the future.
DAY, NEXT_DAY = "2052-03-04", "2052-03-05"
MAIL = [{"name": "mail"}]


async def daily(admin, name, *times, timing=None, **fields):
    timing = {"timezone": "UTC"} | ({"kind": "daily", "times": times} if times else {}) | (timing or {})
    return await admin.ok("POST", "/schedules", {"name": name, "queue": "q", "timing": timing, **fields})


async def plan(admin, path="", **query):
    return await admin.ok("GET", f"/planner{path}", params={"from": DAY, "to": DAY} | query)


def clashes(found):
    return [("+".join(c["schedules"]), c["from"][11:16], c["to"][11:16], c["near"]) for c in found["collisions"]]


async def past_run(service, name, minutes, steps=(), clock_error=0, days_ago=1):
    """Really runs it, then backdates the record. A step is (name, service, first minute, last minute)."""
    started = datetime.now(UTC) - timedelta(days=days_ago)
    await service.admin.ok("POST", f"/schedules/{name}/run", {})
    run = await service.admin.claim(wait_seconds=10)

    def at(minute):
        return (started + timedelta(minutes=minute + clock_error)).isoformat()

    reported = [{"name": n, "service": used, "started_at": at(a), "finished_at": at(b)} for n, used, a, b in steps]
    await service.admin.beat(run, steps=reported)
    await service.admin.report(run)
    await eventually(
        lambda: service.db.fetchval(
            "UPDATE schedule_slots SET scheduled_for = $2, duration_seconds = $3 "
            "WHERE item_id = $1 AND state = 'successful' RETURNING true",
            *(run["id"], started, minutes * 60),
        )
    )
    times = started, started + timedelta(minutes=minutes)
    await service.db.execute(
        "UPDATE results SET started_at = $2, finished_at = $3 WHERE item_id = $1", run["id"], *times
    )


async def test_a_service_is_held_for_its_measured_step(service, admin):
    await admin.queue(encrypted=True)
    steps = [("gather", None, 0, 48), ("send", "mail", 48, 60)]
    for name, times, clock_error in (("A", ["08:00", "14:00"], 0), ("B", ["08:30", "14:05"], -90), ("C", ["14:10"], 5)):
        await daily(admin, name, *times, services=[{"name": "mail", "account": "ops"}], estimate_seconds=5)
        await past_run(service, name, 60, steps, clock_error)
    await past_run(service, "A", 180, [("gather", None, 0, 144), ("send", "mail", 144, 180)], days_ago=10)

    found = await plan(admin, history_days=7)
    assert clashes(found) == [
        ("A+B", "14:53", "15:00", False),
        ("A+C", "14:58", "15:00", False),
        ("B+C", "14:58", "15:05", False),
    ]
    assert {(c["service"], c["account"]) for c in found["collisions"]} == {("mail", "ops")}
    a = found["schedules"][0]
    assert (a["past_runs"], a["average_seconds"], a["duration_source"]) == (1, 3600, "history")
    assert a["runs"] == [f"{DAY}T08:00:00Z", f"{DAY}T14:00:00Z"]
    assert (found["unchecked"], found["truncated"]) == ([], [])
    assert ("A+B", "09:18", "10:00", True) in clashes(await plan(admin, history_days=7, margin_seconds=3600))

    a = (await plan(admin))["schedules"][0]
    assert (a["past_runs"], a["average_seconds"]) == (2, 7200)
    assert [[s[key] for key in ("name", "count", "average_seconds", "share", "start_seconds")] for s in a["steps"]] == [
        ["gather", 2, 5760, 0.8, 0],
        ["send", 2, 1440, 0.2, 5760],
    ]


async def test_what_collides_and_what_cannot_be_checked(admin):
    await admin.queue()
    for name, time, services in (
        ("late", "23:50", MAIL),
        ("early", "00:05", MAIL),
        ("touching", "00:35", MAIL),
        ("other account", "00:05", [{"name": "mail", "account": "sales"}]),
        ("other service", "00:05", [{"name": "erp"}]),
        ("no service", "00:05", []),
    ):
        await daily(admin, name, time, services=services, estimate_seconds=1800)
    await daily(admin, "unknown", "00:05", services=MAIL)
    await daily(admin, "paused", "00:05", services=MAIL, estimate_seconds=1800, paused=True)
    await daily(admin, "itself", "12:00", "12:10", "12:40", services=MAIL, estimate_seconds=1800)
    await admin.ok("POST", "/schedules", {"name": "follower", "queue": "q", "after": {"schedule": "late"}})

    found = await plan(admin)
    assert clashes(found) == [("early+late", "00:05", "00:20", False)]
    assert found["unchecked"] == ["follower", "unknown"]
    assert [entry["name"] for entry in found["unplanned"]] == ["follower"]
    assert found["self_overlaps"] == [{"schedule": "itself", "count": 1, "first_at": f"{DAY}T12:10:00Z"}]
    by_name = {entry["name"]: entry for entry in found["schedules"]}
    assert "paused" not in by_name
    assert (by_name["unknown"]["run_count"], by_name["unknown"]["duration_source"]) == (1, "unknown")
    assert by_name["late"]["running_at_start"] == "2052-03-03T23:50:00Z"
    assert [(gap["from"][11:16], gap["to"][11:16]) for gap in found["gaps"]] == [("01:05", "12:00"), ("13:10", "23:50")]
    (day,) = found["load"]
    assert (day["runs"], day["work_seconds"], day["busy_seconds"]) == (10, 9 * 1800, (65 + 70 + 10) * 60)


async def test_days_are_the_viewers_and_moved_or_paused_runs_are_allowed_for(admin):
    await admin.queue()
    await daily(admin, "hourly", timing={"kind": "cron", "expression": "0 * * * *"}, estimate_seconds=60)
    october = await admin.ok("GET", "/planner", params={"month": "2052-10", "timezone": "Europe/Madrid"})
    assert (october["from"], october["to"]) == ("2052-09-30T22:00:00Z", "2052-10-31T23:00:00Z")
    assert [day["runs"] for day in october["load"]] == [24] * 26 + [25] + [24] * 4
    assert october["load"][26]["runs_by_hour"][:4] == [1, 1, 2, 1]

    soon = (datetime.now(UTC) + timedelta(days=3)).date()
    await daily(admin, "moved", "09:00", "11:00", timing={"start": str(soon)})
    await admin.ok("POST", "/schedules/moved/move", {"to": f"{soon}T09:45:00Z"})
    await admin.ok("POST", "/schedules/hourly/pause", {"until": f"{soon}T22:00:00Z"})
    found = await plan(admin, **{"from": str(soon), "to": str(soon)})
    assert [[run[11:16] for run in entry["runs"]] for entry in found["schedules"]] == [
        ["22:00", "23:00"],
        ["09:45", "11:00"],
    ]


async def test_random_days_match_a_comparison_of_every_pair(admin):
    await admin.queue()
    rng, uses = random.Random(3), []
    for number in range(25):
        name, length, service = f"s{number:02}", rng.choice([5, 20, 90]), rng.choice(["mail", "erp", "ftp"])
        minutes = sorted(rng.sample(range(120, 1200, 5), 4))
        times = [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes]
        await daily(admin, name, *times, services=[{"name": service}], estimate_seconds=length * 60)
        uses += [(name, service, minute, minute + length) for minute in minutes]

    def clock(minute):
        return f"{minute // 60:02}:{minute % 60:02}"

    expected = []
    for (one, service, start, end), (other, its_service, its_start, its_end) in combinations(uses, 2):
        low, high = max(start, its_start), min(end, its_end)
        if one != other and service == its_service and low < high + 10:
            expected.append((f"{one}+{other}", clock(low), clock(high + 10 * (low >= high)), low >= high))
    found = await plan(admin, margin_seconds=600, min_gap_seconds=1)
    assert len(expected) > 50
    assert sorted(clashes(found)) == sorted(expected)
    busy = {minute for _, _, start, end in uses for minute in range(start, end)}
    assert found["load"][0]["busy_seconds"] == len(busy) * 60 == 86_400 - sum(gap["seconds"] for gap in found["gaps"])


async def test_a_flood_is_cut_short_and_says_so_without_hiding_quiet_services(admin, monkeypatch):
    monkeypatch.setattr(lanes, "RUNS_PLANNED", 20_000)
    monkeypatch.setattr(planning, "RUNS_LISTED", 1_000)
    monkeypatch.setattr(collisions, "COLLISIONS_LISTED", 50)
    await admin.queue()
    for name in ("fast", "faster"):
        timing = {"kind": "interval", "every_seconds": 1, "start": DAY}
        await daily(admin, name, timing=timing, services=MAIL, estimate_seconds=60)
    for name in ("x", "y"):
        await daily(admin, name, "22:00", services=[{"name": "erp"}], estimate_seconds=60)

    found = await plan(admin)
    assert len(found["collisions"]) == 50
    assert clashes(found)[-1] == ("x+y", "22:00", "22:01", False)
    assert found["unchecked"] == ["fast", "faster"]
    assert [(len(entry["runs"]), bool(entry["planned_until"])) for entry in found["schedules"]] == [
        *[(499, True)] * 2,
        *[(1, False)] * 2,
    ]
    assert found["gaps"] == []
    assert len(found["truncated"]) == 3
    assert (await plan(admin, "/suggestions/fast"))["state"] == "unchecked"


async def test_the_nearest_free_time_keeps_to_the_windows(service, admin):
    await admin.queue()
    await daily(admin, "fixed", "08:00", services=MAIL, estimate_seconds=3600)
    await daily(admin, "second", "07:20", services=[{"name": "erp"}], estimate_seconds=1800)
    await daily(admin, "unknown", "09:00", services=MAIL)
    await daily(admin, "job", "08:10", services=MAIL, estimate_seconds=1200)

    async def suggested(name="job", **query):
        found = await plan(admin, f"/suggestions/{name}", to=NEXT_DAY, **query)
        return found["state"], (found["suggested_at"] or "")[11:16]

    assert await suggested() == ("move", "07:40")
    assert await suggested(margin_seconds=300) == ("move", "07:35")
    assert (await plan(admin, "/suggestions/job"))["unchecked"] == ["unknown"]
    assert await suggested("second") == ("clear", "07:20")
    assert await suggested("unknown") == ("unchecked", "")
    await admin.ok("PATCH", "/schedules/job", {"timing": {"allowed_windows": [{"from": "08:00", "to": "18:00"}]}})
    assert await suggested() == ("move", "09:00")
    assert "50 minutes later" in await relevo(service, "planner", "--suggest", "job", "--from", DAY)
    await admin.ok("PATCH", "/schedules/job", {"timing": {"allowed_windows": [{"from": "08:00", "to": "09:00"}]}})
    assert await suggested() == ("no_free_time", "")

    shown = await relevo(service, "planner", "--from", DAY, "--to", DAY, "--timezone", "UTC")
    assert all(text in shown for text in ("fixed + job", "1:00:00", "Unchecked", "unknown"))


async def test_hot_spots_leave_out_scheduled_runs(service, admin):
    await admin.queue()
    await admin.queue("manual")
    await daily(admin, "nightly", "03:00", timing={"start": DAY})
    await past_run(service, "nightly", 600, [("load", "erp", 0, 1)])
    worked = (datetime.now(UTC) - timedelta(days=2)).replace(hour=10, minute=20)
    for queue, used in (("q", "mail"), ("manual", "ftp")):
        await admin.add(queue)
        item = await admin.claim(queue)
        step = {"name": "send", "service": used, "started_at": worked.isoformat(), "finished_at": worked.isoformat()}
        await admin.beat(item, steps=[step])
        await admin.report(item)
        await service.db.execute(
            "UPDATE results SET finished_at = $2, started_at = $2::timestamptz - interval '90 s' WHERE item_id = $1",
            *(item["id"], worked),
        )
    await service.feed_is_read()
    await service.db.execute("UPDATE rolled_minutes SET minute = $1, seconds = 300 WHERE was = 'in_progress'", worked)

    weekday = f"{worked:%a}".lower()
    assert (await plan(admin, timezone="Asia/Kolkata"))["hot_spots"] == [
        {"queue": "manual", "weekday": weekday, "hour": 15, "items": 1, "work_seconds": 300, "services": ["ftp"]},
        {"queue": "q", "weekday": weekday, "hour": 15, "items": 1, "work_seconds": 90, "services": ["mail"]},
    ]


async def test_callers_see_only_their_folders_and_bad_queries_are_refused(service, admin):
    await admin.ok("POST", "/folders", {"path": "Finance"})
    await admin.queue()
    await admin.queue("secret", folder="Finance")
    await daily(admin, "open", "08:00", services=MAIL, estimate_seconds=60)
    await daily(admin, "hidden", "08:00", services=MAIL, estimate_seconds=60, folder="Finance", queue="secret")
    await admin.add("secret")
    await admin.report(await admin.claim("secret"))
    viewer = await service.robot("watcher")
    await viewer.refused(403, "GET", "/planner")
    await service.db.execute(
        "UPDATE grants SET role_id = (SELECT id FROM roles WHERE name = 'viewer') "
        "WHERE account_id = (SELECT id FROM accounts WHERE name = 'watcher')"
    )
    everything, theirs = await plan(admin), await plan(viewer)
    assert (len(everything["collisions"]), len(everything["hot_spots"])) == (1, 1)
    assert [entry["name"] for entry in theirs["schedules"]] == ["open"]
    assert theirs["collisions"] == theirs["hot_spots"] == []
    await viewer.refused(404, "GET", "/planner/suggestions/hidden")

    assert len((await admin.ok("GET", "/planner?from=&to="))["load"]) == 7
    for field, query in (
        ("history_days", {"history_days": 31}),
        ("margin_seconds", {"margin_seconds": -1}),
        ("timezone", {"timezone": "Mars/Olympus"}),
        ("from", {"from": "tomorrow"}),
        ("from", {"from": "9999-12-31"}),
        ("to", {"from": NEXT_DAY, "to": DAY}),
        ("to", {"from": DAY, "to": "2053-03-04"}),
        ("month", {"month": "2052-13"}),
        ("month", {"month": "2052-03", "from": DAY}),
    ):
        assert (await admin.refused(422, "GET", "/planner", params=query))["field"] == field


async def test_an_hours_margin_on_short_mail_jobs(service, admin):
    await admin.queue()
    jobs = {"A": "08:00", "B": "08:30", "C": "14:00", "D": "14:05", "E": "14:10", "erp": "20:00", "ftp": "20:00"}
    for name, time in jobs.items():
        await daily(admin, name, time)
        await past_run(service, name, 2, [("send", "mail" if name.isupper() else name, 1, 2)])
    await daily(admin, "new", "08:00", services=MAIL)
    found = await plan(admin, margin_seconds=3600)
    assert [(names, near) for names, _, _, near in clashes(found)] == [
        (names, True) for names in ("A+B", "C+D", "C+E", "D+E")
    ]
    assert found["unchecked"] == ["new"]


async def test_steps_that_cannot_be_placed_neither_stretch_a_run_nor_hide_its_service(service, admin):
    await admin.queue()
    for name in "postponed", "unset clock", "plain":
        await daily(admin, name, "08:00")
    await past_run(service, "postponed", 10, [("ask", "mail", -600, -599), ("send", "mail", 9, 10)])
    await service.db.execute(
        "INSERT INTO item_events (queue_id, item_id, kind) SELECT queue_id, id, 'postponed' FROM items"
    )
    await past_run(service, "unset clock", 10, [("send", "mail", -50 * 365 * 1440, 10)])
    await past_run(service, "plain", 10, [("send", "mail", 4, 5)])
    found = await plan(admin)
    assert [entry["duration_seconds"] for entry in found["schedules"]] == [600] * 3
    assert clashes(found) == [
        ("postponed+unset clock", "08:00", "08:10", False),
        ("plain+postponed", "08:04", "08:05", False),
        ("plain+unset clock", "08:04", "08:05", False),
    ]


async def test_a_schedule_whose_steps_were_not_read_is_unchecked(service, admin, monkeypatch):
    await admin.queue()
    for name, steps in ("one", 1), ("two", 2):
        await daily(admin, name, "08:00")
        await past_run(service, name, 10, [(f"send {n}", "mail", 0, 10) for n in range(steps)])
    await admin.ok("POST", "/roles", {"name": "planner", "permissions": ["schedules.view"]})
    planner = await service.robot("pat", folders=[])
    await admin.ok("POST", "/accounts/pat/grants", {"role": "planner", "folder": "Shared"})
    assert (await plan(admin))["unchecked"] == []
    assert (await plan(planner))["unchecked"] == ["one", "two"]
    for limit, most in ("MOST_STEPS_OF_A_RUN", 1), ("STEPS_READ", 0):
        with monkeypatch.context() as patch:
            patch.setattr(history, limit, most)
            assert (await plan(admin))["unchecked"] == ["two"]


async def test_the_command_saves_the_pdf(service, admin, tmp_path):
    await relevo(service, "planner", "--month", "2052-01", "--margin-seconds", 600, "--export", tmp_path / "plan.pdf")
    assert (tmp_path / "plan.pdf").read_bytes().startswith(b"%PDF")
    reply = await admin.get("/planner/export?date=2052-01-01&view=month")
    assert reply.headers["content-type"] == "application/pdf"
    assert "planner-month-2052-01-01.pdf" in reply.headers["content-disposition"]
    for field, value in ("margin_minutes", -1), ("timezone", "Mars"), ("date", "0001-01-01"), ("call", 1):
        refusal = await admin.refused(422, "GET", "/planner/export", params={"date": "2052-01-01", field: value})
        assert refusal["field"] == field
