import random
from datetime import UTC, datetime
from itertools import islice

import pytest
from croniter import croniter

from relevo.base.errors import Invalid
from relevo.schedules.timing import Cron, check_timing, describe, runs_after

NOW = datetime(2026, 1, 15, 12, tzinfo=UTC)


def runs(expression, count=30, dialect=None):
    timing = check_timing(Cron(expression=expression, dialect=dialect, timezone="UTC"), NOW, {})
    return list(islice(runs_after(timing, NOW, {}), count))


def test_plain_expressions_agree_with_croniter():
    rng = random.Random(1)

    def field(lowest, highest):
        low, high = sorted(rng.sample(range(lowest, highest + 1), 2))
        step = rng.randint(2, 6)
        return rng.choice(["*", "*", f"{low}", f"{low},{high}", f"{low}-{high}", f"{low}-{high}/{step}"])

    for _ in range(150):
        either = field(1, 28), field(1, 5)
        special = rng.choice(
            [("L", "*"), ("1,L", "2"), (f"{rng.randint(1, 28)}W", "*"), ("*", f"3#{rng.randint(1, 5)}")]
        )
        day, weekday = rng.choice([either, special])
        expression = " ".join([field(0, 59), field(0, 59), field(0, 23), day, field(1, 12), weekday])
        expression = rng.choice([expression, "0 0 9 " + expression.split(maxsplit=3)[3]])
        reference = croniter(expression, NOW, second_at_beginning=True)
        assert runs(expression, 12) == [reference.get_next(datetime) for _ in range(12)], expression


@pytest.mark.parametrize(
    ("expression", "dialect", "same_as"),
    [
        ("@Weekly", None, "0 0 * * sun"),
        ("@daily", "quartz", "0 0 * * *"),
        ("0 22-2 * * *", None, "0 22,23,0,1,2 * * *"),
        ("0 0 * * 7-0", None, "0 0 * * 0"),
        ("0 0 * * 7-7", None, "0 0 * * 0"),
        ("0 0 * * 0-7", None, "0 0 * * *"),
        ("0 0 * * FRI-MON", None, "0 0 * * 5,6,0,1"),
        ("0 0 * * 1/2", None, "0 0 * * 1,3,5"),
        ("0 0 1 nov-feb *", None, "0 0 1 11,12,1,2 *"),
        ("50/4 0 * * *", None, "50,54,58 0 * * *"),
        ("0 0 *,1 * mon", None, "0 0 * * *"),
        ("0 0 0 ? * 6L", "quartz", "0 0 * * FRIL"),
        ("0 0 0 ? * 7-2", "quartz", "0 0 * * sat,sun,mon"),
        ("0 0 0 ? * 2#1 *", "quartz", "0 0 * * 1#1"),
        ("0 0 0 ? * MON#2 *", None, "0 0 * * 1#2"),
        ("0 0 0 ? * */2", None, "0 0 * * 0,2,4,6"),
        ("0 0 0 ? * 1", "unix", "0 0 * * mon"),
        ("\t0  9 * * * # $(not run)\n", None, "0 9 * * *"),
    ],
)
def test_spellings_of_one_rule_agree(expression, dialect, same_as):
    assert runs(expression, dialect=dialect) == runs(same_as)


@pytest.mark.parametrize(
    ("expression", "days"),
    [
        ("0 0 31W * *", ["2026-01-30", "2026-03-31", "2026-05-29"]),
        ("0 0 1W 8 *", ["2026-08-03", "2027-08-02", "2028-08-01"]),
        ("0 0 L-30 * *", ["2026-03-01", "2026-05-01", "2026-07-01"]),
        ("0 0 L-2 2 *", ["2026-02-26", "2027-02-26", "2028-02-27"]),
        ("0 0 0 29 2 ? 2027-2033", ["2028-02-29", "2032-02-29"]),
    ],
)
def test_special_days(expression, days):
    assert [str(run.date()) for run in runs(expression, 3)] == days


@pytest.mark.parametrize(
    ("expression", "dialect", "words"),
    [
        ("0 9 * * * /usr/bin/backup", None, ["shell"]),
        ("@reboot", None, ["@reboot", "@daily"]),
        ("H 9 * * *", None, ["minute", "H"]),
        ("? 9 * * *", None, ["minute", "?"]),
        ("60 0 9 * * *", None, ["second", "60"]),
        ("0 22-2/2 * * *", None, ["hour", "step"]),
        ("*/0 * * * *", None, ["minute", "step"]),
        ("0 9 0 * *", None, ["day", "0"]),
        ("0 9 1,15W * *", None, ["day", "alone"]),
        ("0 9 * 13 *", None, ["month", "13"]),
        ("0 9 * * 8", None, ["weekday", "8"]),
        ("0 9 * * L", None, ["weekday", "FRIL"]),
        ("0 9 * * 1#6", None, ["weekday", "1#6"]),
        ("0 9 * * 1,5L", None, ["weekday", "plain"]),
        ("0 9 15W * 1", None, ["day", "weekday", "15W"]),
        ("0 9 L-1 * 1", None, ["day", "weekday"]),
        ("0 0 9 1 * MON", "quartz", ["day", "weekday", "quartz"]),
        ("0 0 9 ? * 0", "quartz", ["weekday", "quartz"]),
        ("0 9 * * *", "quartz", ["fields", "dialect"]),
        ("0 0 9 * * 1 *", None, ["dialect", "Monday", "Sunday"]),
        ("0 0 9 ? * 6#3", None, ["dialect", "third Saturday", "third Friday"]),
        ("0 0 9 * * ? 2100", None, ["year", "2100"]),
        ("0 0 9 * * ? 2020", None, ["never"]),
        ("0 9 30W 2 *", None, ["never"]),
        ("0 9 * * *", "vixie", ["dialect", "vixie"]),
    ],
)
def test_refusals_name_the_part(expression, dialect, words):
    with pytest.raises(Invalid) as refused:
        runs(expression, dialect=dialect)
    assert [word for word in words if word not in refused.value.detail] == []


def test_any_text_is_refused_or_fires():
    rng = random.Random(2)
    pieces = [*"**,,--//?#LW 01579", "12", "31", "2030", "mon", "DEC", "٣", "²", "\0", "é", "9" * 500, "@", "\n"]
    accepted = 0
    for _ in range(4_000):
        parts = [rng.choice("**15") for _ in range(rng.randint(5, 7))]
        parts[rng.randrange(len(parts))] = "".join(rng.choices(pieces, k=rng.randint(1, 4)))
        timing = Cron(expression=" ".join(parts), dialect=rng.choice([None, "unix", "quartz"]), timezone="UTC")
        try:
            check_timing(timing, NOW, {})
        except Invalid as refused:
            assert "`expression`" in refused.detail.replace("timing.", "")
        else:
            accepted += 1
            assert next(runs_after(timing, NOW, {})) > NOW
            assert describe(timing).endswith("(UTC).")
    assert accepted > 200
