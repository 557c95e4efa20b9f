from datetime import UTC, datetime, timedelta
from itertools import islice

import msgspec
import pytest

from relevo.base.documents import convert
from relevo.base.errors import Invalid
from relevo.schedules.timing import (
    Calendar,
    Timing,
    calendar_year,
    check_timing,
    describe,
    runs_after,
    supported_countries,
    supported_markets,
)

NOW = datetime(2026, 1, 15, 12, tzinfo=UTC)
NINE = {"times": ["09:00"]}
SHARED = {"Madrid": Calendar(country="ES", subdivision="MD")}


def saved(kind, now=NOW, **fields):
    return check_timing(convert({"kind": kind, "timezone": "Europe/Madrid", **fields}, Timing), now, SHARED)


def runs(timing, count, after=NOW):
    return [run.isoformat()[:19] for run in islice(runs_after(timing, after, SHARED), count)]


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        ("daily", {"times": ["09:00", "24:00"]}, ["timing.times[1]", "24:00", "HH:MM"]),
        ("daily", {"times": []}, ["timing.times", "empty"]),
        ("daily", NINE | {"weekdays": ["monday"]}, ["timing.weekdays[0]", "monday", "mon, tue"]),
        ("daily", NINE | {"every": 0}, ["timing.every", "0"]),
        ("daily", NINE | {"start": "2026-02-30"}, ["timing.start", "2026-02-30"]),
        ("daily", NINE | {"start": "2070-01-01"}, ["never", "2070-01-01"]),
        ("daily", NINE | {"timezone": "../UTC"}, ["timing.timezone", "../UTC"]),
        ("daily", NINE | {"calendar": "Paris"}, ["timing.calendar", "Paris"]),
        ("daily", NINE | {"calendar": {"country": "HolidayBase"}}, ["calendar.country", "HolidayBase"]),
        ("daily", NINE | {"calendar": {"market": "ES"}}, ["calendar.market", "ES"]),
        ("daily", NINE | {"calendar": {"subdivision": "MD"}}, ["subdivision", "MD", "country"]),
        ("daily", NINE | {"calendar": {"extra_holidays": ["15-05"]}}, ["extra_holidays[0]", "15-05"]),
        ("daily", NINE | {"calendar": {}, "on_holiday": "later"}, ["on_holiday", "later", "previous"]),
        ("daily", NINE | {"allowed_windows": []}, ["allowed_windows", "empty"]),
        ("daily", NINE | {"forbidden_windows": [{"from": "00:00", "to": "24:00"}]}, ["never", "forbidden_windows"]),
        ("weekly", NINE, ["timing.weekdays", "times_by_weekday"]),
        ("weekly", NINE | {"times_by_weekday": {"mon": ["09:00"]}}, ["times_by_weekday", "`times`"]),
        ("monthly", NINE, ["days", "nth_weekdays", "working_days"]),
        ("monthly", NINE | {"days": [32]}, ["timing.days[0]", "32"]),
        ("monthly", NINE | {"working_days": [-1]}, ["working_days", "calendar"]),
        ("monthly", NINE | {"nth_weekdays": [{"weekday": "fri", "nth": 0}]}, ["nth_weekdays[0].nth", "0"]),
        ("yearly", NINE | {"month": 4, "days": [31]}, ["timing.days[0]", "31", "April"]),
        ("yearly", NINE | {"month": 13, "days": [1]}, ["timing.month", "13"]),
        ("once", {}, ["at", "in_seconds"]),
        ("once", {"at": "2027-01-01", "in_seconds": 5}, ["`at`", "in_seconds"]),
        ("once", {"in_seconds": 10**18}, ["in_seconds", str(10**18)]),
        ("interval", {"every_seconds": 60, "from": "09:00"}, ["timing.from", "`to`"]),
        ("interval", {"every_seconds": 60, "from": "09:00", "to": "09:00"}, ["timing.to", "`from`"]),
        ("interval", {"every_seconds": 60, "calendar": {}, "on_holiday": "next"}, ["on_holiday", "next", "interval"]),
        ("interval", {"every_seconds": 1, "weekdays": ["sun"], "calendar": {}}, ["never"]),
    ],
)
def test_a_refusal_gives_the_field_and_the_value(kind, fields, words):
    with pytest.raises(Invalid) as refused:
        saved(kind, **fields)
    assert [word for word in words if word not in refused.value.detail] == []


def test_a_delay_is_stored_as_an_instant_that_is_never_early():
    timing = saved("once", now=NOW + timedelta(milliseconds=300), in_seconds=60)
    assert msgspec.to_builtins(timing) == {"kind": "once", "timezone": "Europe/Madrid", "at": "2026-01-15T12:01:01Z"}
    assert runs(saved("once", at="2026-01-15T12:00:00.250+00:00"), 2) == ["2026-01-15T12:00:01"]
    assert runs(saved("once", at="2026-10-25T02:30+01:00"), 2) == ["2026-10-25T01:30:00"]  # The fold's second pass.


def test_the_far_ends_of_time_cause_no_error():
    timing = saved("monthly", **NINE, days=[1], every=5, start="0001-01-01T00:00+14:00", end="9999-12-31", calendar={})
    assert len(runs(timing, 2, datetime.min.replace(tzinfo=UTC))) == 2
    assert runs(timing, 2, datetime.max.replace(tzinfo=UTC)) == []
    assert "9999-12-31" in describe(timing)


def test_a_rule_for_every_second_collapses_over_a_closed_easter():
    office = [{"from": "08:00", "to": "18:00"}]
    timing = saved("cron", expression="* * * * * *", calendar="Madrid", on_holiday="next", allowed_windows=office)
    after = datetime(2026, 4, 1, 15, 59, 58, tzinfo=UTC)
    assert runs(timing, 3, after) == ["2026-04-01T15:59:59", "2026-04-06T06:00:00", "2026-04-06T06:00:01"]


def test_a_year_shows_each_special_day_with_its_reason():
    calendar = convert(
        {
            "country": "ES",
            "subdivision": "Madrid",
            "market": "XECB",
            "bridge_days": True,
            "extra_holidays": [{"date": "05-15", "name": "San Isidro"}, "2026-11-09"],
            "extra_working_days": ["2026-01-05"],
        },
        Calendar,
    )
    year = calendar_year(calendar, 2026)
    days = {str(day.date)[5:]: (day.working, day.reason, day.name) for day in year.days}
    assert days["01-01"] == (False, "public_holiday", "New Year's Day")
    assert days["01-02"] == (False, "bridge", "Bridge day")
    assert days["01-03"] == (False, "weekend", "Saturday")
    assert days["01-05"] == (True, "extra_working_day", "Extra working day")
    assert days["04-06"] == (False, "market_holiday", "Easter Monday")
    assert days["05-15"] == (False, "extra_holiday", "San Isidro")
    assert days["11-09"] == (False, "extra_holiday", "Holiday")
    assert "01-07" not in days
    assert (year.projected, year.has_holiday_data) == (False, True)
    assert calendar_year(calendar, 2027).projected
    assert not calendar_year(calendar, 2101).has_holiday_data
    assert not calendar_year(Calendar(), 2027).projected


def test_every_place_on_offer_gives_a_calendar():
    (spain,) = (place for place in supported_countries() if place.code == "ES")
    assert ("MD", "Madrid") in [(part.code, part.name) for part in spain.subdivisions]
    calendars = [Calendar(country=place.code) for place in supported_countries()]
    calendars += [Calendar(market=place.code) for place in supported_markets()]
    assert len(calendars) > 250
    assert all(52 <= len(calendar_year(calendar, 2027).days) < 183 for calendar in calendars)


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        ("cron", {"expression": "*/30 9-17 * * 1-5"}, "Every 30 minutes from 09:00 to 17:30, on Monday to Friday"),
        ("cron", {"expression": "0 0 9 ? * 6L", "dialect": "quartz"}, "At 09:00, on the last Friday of every month"),
        (
            "cron",
            {"expression": "0 9 */14 * 5"},
            "At 09:00, on the 1st, 15th and 29th of the month and also every Friday",
        ),
        ("cron", {"expression": "*/25 * * * *"}, "At minutes 0, 25 and 50 of every hour"),
        ("once", {"in_seconds": 7200}, "Once, on 15 January 2026 at 15:00"),
        ("interval", {"every_seconds": 90}, "Every 90 seconds"),
        ("weekly", NINE | {"weekdays": ["fri", "mon"]}, "Every Monday and Friday at 09:00"),
        ("yearly", NINE | {"month": 3, "days": [-2]}, "Every year on the second to last day of March at 09:00"),
    ],
)
def test_a_rule_in_words(kind, fields, words):
    assert describe(saved(kind, **fields)) == f"{words} (Europe/Madrid)."


def test_the_words_cover_bounds_calendar_and_windows():
    backup = {"name": "backup", "weekdays": ["sun"], "from": "23:00", "to": "00:30"}
    timing = saved(
        "monthly", **NINE, working_days=[-1], end="2027-06-30", calendar="Madrid", forbidden_windows=[backup]
    )
    assert describe(timing) == (
        "Every month on the last working day at 09:00 (Europe/Madrid), until 30 June 2027. "
        "Skips non-working days (calendar Madrid). Never from 23:00 to 00:30 on Sunday (backup). "
        "A run due at a closed time waits for the next opening."
    )
