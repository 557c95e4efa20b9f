"""Each rule at its edge. The expected runs were worked out by hand."""

from datetime import datetime
from itertools import islice

import pytest

from relevo.base.documents import convert
from relevo.base.errors import Invalid
from relevo.schedules.timing import Timing, check_timing, describe, runs_after

MADRID = {"timezone": "Europe/Madrid"}
OFFICE = [{"from": "09:00", "to": "17:00"}]


def cron(expression, **more):
    return {"kind": "cron", "expression": expression, **more}


def at(kind, *times, **more):
    return {"kind": kind, "times": list(times) or ["09:00"], **more}


def interval(seconds, from_=None, **more):
    return {"kind": "interval", "every_seconds": seconds, **({"from": from_} if from_ else {}), **more}


def window(from_, to, **more):
    return [{"from": from_, "to": to, **more}]


# The timing, an instant, and the runs after it: in UTC, and in 2026 unless they say otherwise. A dot means no more.
RUNS = [
    (cron("0 9 * * 7-0"), "06-01T00:00", "06-07T09:00 06-14T09:00"),
    (cron("0 9 * * fri-MON"), "06-02T00:00", "06-05T09:00 06-06T09:00 06-07T09:00 06-08T09:00 06-12T09:00"),
    (cron("0 9 * * 1/3"), "06-01T10:00", "06-04T09:00 06-08T09:00"),
    (cron("0 9 *,1 * MON"), "06-01T10:00", "06-02T09:00 06-03T09:00"),
    (cron("0 9 L,15 * WED # the boss's (old) rule"), "06-11T00:00", "06-15T09:00 06-17T09:00 06-24T09:00 06-30T09:00"),
    (cron("0 9 31W * *"), "04-01T00:00", "05-29T09:00 07-31T09:00"),
    (cron("0 9 1W 8 *"), "04-01T00:00", "08-03T09:00"),
    (cron("0 9 L-29 * *"), "01-10T00:00", "03-02T09:00 04-01T09:00"),
    (cron("0 9 * * 7#1,5L"), "06-01T00:00", "06-07T09:00 06-26T09:00 07-05T09:00"),
    (cron("0 0 9 ? * MON#5"), "06-01T00:00", "06-29T09:00 08-31T09:00"),
    (cron("0 0 9 ? * 7-2", dialect="quartz"), "06-02T00:00", "06-06T09:00 06-07T09:00 06-08T09:00 06-13T09:00"),
    (cron("0 0 9 ? * */3", dialect="quartz"), "06-01T00:00", "06-03T09:00 06-06T09:00 06-07T09:00"),
    (cron("5 0 9 1 NOV-FEB ? 2026"), "01-15T00:00", "02-01T09:00:05 11-01T09:00:05 12-01T09:00:05 ."),
    (cron("30 5-4 * * *", **MADRID), "10-25T00:00", "10-25T00:30 10-25T01:30 10-25T02:30"),
    (cron("30 0-22 * * *", **MADRID), "10-25T00:00", "10-25T00:30 10-25T02:30"),
    (cron("*/20 2,3 * * *", **MADRID), "03-29T00:00", "03-29T01:00 03-29T01:20 03-29T01:40 03-30T00:00"),
    (cron("@daily", timezone="America/Santiago"), "09-05T12:00", "09-06T04:00 09-07T03:00"),
    (at("daily", "02:15", timezone="Australia/Lord_Howe"), "10-03T00:00", "10-03T15:30 10-04T15:15"),
    (at("daily", every=3, start="2026-06-01T10:00", weekdays=["mon", "thu"]), "05-01T00:00", "06-04T09:00 06-22T09:00"),
    (at("weekly", weekdays=["mon", "sun"], every=2, start="2026-06-07"), "05-01T00:00", "06-07T09:00 06-15T09:00"),
    (at("monthly", days=[-31]), "01-15T00:00", "02-01T09:00 03-01T09:00"),
    (at("monthly", days=[-31, 31], missing_day="skip"), "01-31T10:00", "03-01T09:00 03-31T09:00 05-01T09:00"),
    (at("monthly", working_days=[23], calendar={}), "01-01T00:00", "07-31T09:00 12-31T09:00"),
    (at("yearly", month=2, days=[29], every=2, start="2026-03-01"), "01-01T00:00", "2028-02-29T09:00 2030-02-28T09:00"),
    (at("monthly", days=[1], calendar={}, on_holiday="previous"), "07-15T00:00", "07-31T09:00 09-01T09:00"),
    (at("monthly", days=[1], calendar={}, on_holiday="previous", end="2026-07-31"), "06-15T00:00", "07-01T09:00 ."),
    (at("monthly", days=[1], calendar={}, on_holiday="next", start="2026-08-02"), "06-15T00:00", "09-01T09:00"),
    (at("monthly", days=[1], calendar={}, on_holiday="next"), "08-03T08:59", "08-03T09:00"),
    (at("daily", calendar={"country": "SA", "market": "XECB"}), "04-30T10:00", "05-03T09:00"),
    (at("daily", calendar={"country": "ES", "bridge_days": True}), "12-04T10:00", "12-09T09:00"),
    (
        at("daily", calendar={"extra_holidays": ["06-03"], "working_weekdays": ["mon", "tue", "wed", "thu"],
                              "bridge_days": True}),
        "06-01T00:00", "06-01T09:00 06-02T09:00 06-08T09:00",
    ),
    (at("daily", calendar={"country": "ES", "extra_working_days": ["12-25"]}), "12-24T10:00", "12-25T09:00"),
    (interval(7200, "22:00", to="02:00", calendar={}), "06-05T23:00", "06-06T00:00 06-06T02:00 06-08T22:00"),
    (interval(3600, "01:00", to="02:30", **MADRID), "10-24T12:00", "10-24T23:00 10-25T00:00 10-26T00:00"),
    (interval(86400, start="2026-03-28T02:30", **MADRID), "01-01T00:00", "03-28T01:30 03-29T01:30 03-30T01:30"),
    (interval(604800), "06-01T00:00", "06-04T00:00"),
    (at("daily", "17:00", allowed_windows=OFFICE, calendar={}), "06-05T10:00", "06-08T09:00 06-09T09:00"),
    (at("daily", "17:00", allowed_windows=OFFICE, calendar={}, on_holiday="run"), "06-05T10:00", "06-06T09:00"),
    (at("daily", "17:00", allowed_windows=OFFICE, end="2026-06-02"), "06-01T10:00", "06-02T09:00 ."),
    (at("daily", "08:00", allowed_windows=OFFICE, start="2026-06-02T08:30"), "06-01T00:00", "06-03T09:00"),
    (at("daily", "00:30", forbidden_windows=window("23:00", "01:00", weekdays=["sun"])), "06-07T12:00", "06-08T01:00"),
    (at("daily", "01:00", allowed_windows=window("02:00", "02:45"), **MADRID), "03-28T12:00", "03-30T00:00"),
    (
        cron("50 * * * *", allowed_windows=window("02:00", "02:45"), **MADRID),
        "10-24T12:00", "10-25T00:00 10-25T01:00 10-26T01:00",
    ),
    ({"kind": "once", "at": "2026-10-25T02:30+01:00", **MADRID}, "01-01T00:00", "10-25T01:30 ."),
    ({"kind": "once", "at": "2026-06-06", "calendar": {}, "on_holiday": "next"}, "06-07T00:00", "06-08T00:00 ."),
]  # fmt: skip
REFUSALS = [
    (cron("0 22-2/2 * * *"), "hour step"),
    (cron("*/60 * * * *"), "minute step 60"),
    (cron("0 ? * * *"), "hour ?"),
    (cron("H 9 * * *"), "minute H"),
    (cron("0 9 30W 2 *"), "never"),
    (cron("0 9 1 * 5L"), "day weekday"),
    (cron("0 0 9 * * 2 *"), "Tuesday Monday dialect"),
    (cron("0 0 9 ? * 0", dialect="quartz"), "weekday 0"),
    (cron("0 0 9 1 1 ? 2067"), "never"),
    (cron("0 0 9 1 1 ? 2100"), "year 2100"),
    (cron("0 9 * * * /usr/bin/report"), "shell"),
    (cron("0 9 * * * report.sh"), "report.sh"),
    (cron("0 9 * * 6", calendar={}), "never"),
    (cron("0 9 * * *", calendar={"market": "ES"}), "market ES"),
    (cron("0 9 * * *", allowed_windows=OFFICE, forbidden_windows=OFFICE), "never"),
    (at("daily", "24:00"), "times 24:00"),
    (at("daily", every=7, start="2026-06-01", weekdays=["tue"]), "never"),
    (at("yearly", month=4, days=[-31]), "days -31"),
    (at("daily", on_holiday="skip"), "on_holiday calendar"),
    (interval(60, "09:00", to="09:00"), "from to 09:00"),
]


def instant(text):
    return datetime.fromisoformat(f"{'' if text[:4].isdigit() else '2026-'}{text}Z")


def saved(timing, after):
    return check_timing(convert({"timezone": "UTC"} | timing, Timing), instant(after), {})


@pytest.mark.parametrize(("timing", "after", "expected"), RUNS)
def test_runs(timing, after, expected):
    timing, texts = saved(timing, after), expected.split()
    found = islice(runs_after(timing, instant(after), {}), len(texts))
    assert list(found) == [instant(text) for text in texts if text != "."], describe(timing)


@pytest.mark.parametrize(("timing", "words"), REFUSALS)
def test_refusals(timing, words):
    with pytest.raises(Invalid) as refused:
        saved(timing, "06-01T00:00")
    assert [word for word in words.split() if word not in refused.value.detail] == []
