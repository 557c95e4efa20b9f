"""The worked examples in schedule-cases.json."""

import json
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import pytest

from relevo.base.documents import Body, convert, decode, encode
from relevo.base.errors import Invalid
from relevo.schedules.timing import Timing, check_timing, describe, runs_after

CASES = json.loads(Path(__file__).with_name("schedule-cases.json").read_text())


class Request(Body):
    timing: Timing


def saved(case):
    return check_timing(convert({"timing": case["timing"]}, Request).timing, datetime.fromisoformat(case["after"]), {})


@pytest.mark.parametrize("case", CASES["valid"], ids=lambda case: case["name"])
def test_a_valid_timing_gives_its_runs(case):
    timing = decode(encode(saved(case)), Timing)
    expected = [datetime.fromisoformat(run) for run in case["expect"]]
    wanted = len(expected) + case.get("then_ends", False)
    runs = list(islice(runs_after(timing, datetime.fromisoformat(case["after"]), {}), wanted))
    assert runs == expected
    assert {run.tzinfo for run in runs} == {UTC}
    assert timing.timezone in describe(timing)


@pytest.mark.parametrize("case", CASES["invalid"], ids=lambda case: case["name"])
def test_an_invalid_timing_is_refused_with_its_cause(case):
    with pytest.raises(Invalid) as refused:
        saved(case)
    for name in ["timing", *case["message_names"]]:
        assert name.lower() in refused.value.detail.lower()
