import asyncio
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relevo.base.database import POOL_SIZE, open_database
from relevo.base.errors import Problem
from relevo.base.fields import name_key
from relevo.base.filters import Field, Parameters, enum_field, fetch_page, lists, quoted, where
from relevo.base.paging import PageRequest
from tests.support.service import eventually

KEY = "0f8fad5b-d9cb-469f-a165-70867728950e"
FIELDS = {
    "Id": Field("id", "number"),
    "name": Field("name", "text"),
    "Owner/Name": Field("lower(name)", "text", fold=name_key),
    "at": Field("at", "instant"),
    "key": Field("key", "uuid"),
    "notable": Field("id = 2", "boolean"),
    "Status": enum_field("status", {"New": "new", "0": "new", "Failed": "failed", "2": "failed"}),
    "data": Field("data", "json"),
    "secret": Field("", "json", refusal="it is encrypted."),
}
ROWS = f"""
    SELECT id, name COLLATE "C", at::timestamptz, key::uuid, status::item_status, ($1::bytea[])[id] AS data FROM (VALUES
        (1, 'O''Brien', '2026-03-01Z', '{KEY}', 'new'), (2, '50%_Ñ', '2026-03-02Z', NULL, 'failed'),
        (3, NULL, NULL, NULL, 'new'), (4, 'x', NULL, NULL, NULL)
    ) AS t (id, name, at, key, status)
"""
DOCUMENTS = [
    rb'{"n": 1.10, "lines": [{"sku": "A"}], "p.o. #": "7", "on": "2027-03-04", "ok": true, "s": "\\u0000"}',
    rb'{"n": "250", "nul": "a\u0000b", "half": "\ud800 \udc00\udc00", "on": "2027-13-45", "s": "\ud83d\ude00"}',
    rb'{"n": 1e999999, "lines": 5, "on": "2027-03-04T23:30:00-02:00", "city": {"name": "Logro\u00f1o \"N\""}}',
    rb'{"n": {"a": null}, "ok": "TRUE", "in": null}',
]
SELECTS = {
    "": [1, 2, 3, 4],
    "id eq 2L": [2],
    "ID in (1,3, 99999999999999999999)": [1, 3],
    "2.5 lt id": [3, 4],
    "(id gt 1)and(id le 3) OR id eq 1 and false": [2, 3],
    "not(id eq 1) and not notable": [3, 4],
    "name eq 'O''Brien'": [1],
    "name ne 'x'": [1, 2, 3],
    "name in ('x', null)": [3, 4],
    "name ne null": [1, 2, 4],
    "name eq 'x'' OR true --'": [],
    "owner/name eq 'X'": [4],
    "contains(name,'%_')": [2],
    "startswith(name,'_') or endswith(name, '\\')": [],
    "endswith(tolower(name),'ñ') eq true": [2],
    "contains(name,'x') eq false": [1, 2, 3],
    "at ge 2026-03-01T01:00:00.0000000+01:00 and at lt 2026-03-02": [1],
    f"key eq {KEY} and key eq '{KEY.upper()}'": [1],
    "Status eq '0' and Status eq 0 and status in ('new')": [1, 3],
    "Status eq Some.Namespace.Status'Failed'": [2],
    "Status gt 'New'": [2],
    "Status lt 'New'": [],
    "data/n eq 1.1": [1],
    "data/n gt 100": [2],
    "data/n in ('250', 1.1)": [1, 2],
    "data/lines/0/sku eq 'A' and data/'p.o. #' eq 7": [1],
    "data/on ge 2027-03-05": [3],
    "data/ok": [1, 4],
    "data/in eq null and data/lines ne null": [1, 3],
    "startswith(data/nul, 'a') and data/s eq '😀'": [2],
    "data/s eq '\\u0000'": [1],
    "contains(data, 'Logroño \"N')": [3],
}


@pytest.fixture
async def db(settings):
    async with open_database(settings.database_url) as db:
        yield db


async def fetch(db, page, query=ROWS, **options):
    options = {"order": {"id": int}, "to_entry": lambda row: row["id"]} | options
    return await fetch_page(db, page, FIELDS, query, DOCUMENTS, **options)


async def test_filters_select_what_they_say(db):
    assert {text: (await fetch(db, PageRequest(filter=text))).items for text in SELECTS} == SELECTS


async def test_any_mangled_filter_is_refused_or_runs(db):
    rng, ran = random.Random(1), 0
    filters = [re.findall(r"'[^']*'|[\w.:+-]+|.", text) for text in SELECTS if text]
    odd = ["'", "\0", "\\", "²", "٣", "1e400", "-0", "9" * 400, "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:60Z"]
    pieces = sorted({piece for parts in filters for piece in parts}) + odd
    for _ in range(6_000):
        parts = list(rng.choice(filters))
        for _ in range(rng.randint(1, 2)):
            place = rng.randrange(len(parts))
            parts[place : place + rng.randint(0, 1)] = [rng.choice(pieces)]
        try:
            await fetch(db, PageRequest(filter="".join(parts)))
            ran += 1
        except Problem as refusal:
            assert 400 <= refusal.status < 500, parts
    assert ran > 100


async def test_pages_follow_a_compound_key_and_slow_queries_are_cut_off(db, monkeypatch):
    options = {"order": {"status": str, "id": int}, "descending": True}
    first = await fetch(db, PageRequest(2, filter="id lt 4"), **options)
    second = await fetch(db, PageRequest(2, first.next_cursor, "id lt 4"), **options)
    assert (first.items, second.items, second.next_cursor) == ([2, 3], [1], None)

    monkeypatch.setattr(lists, "LIMIT_SECONDS", 0.05)
    with pytest.raises(Problem, match="cut off"):
        await fetch(db, PageRequest(), f"{ROWS}, pg_sleep(30)")


async def test_slow_searches_leave_connections_for_others(db):
    slow = [asyncio.create_task(fetch(db, PageRequest(), f"{ROWS}, pg_sleep(30)")) for _ in range(POOL_SIZE)]
    sleeping = (
        "SELECT count(*) = $1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
    )
    await eventually(lambda: db.fetchval(sleeping, lists.AT_ONCE))
    for task in slow:
        task.cancel()
    await asyncio.wait(slow)
    assert (await fetch(db, PageRequest(1))).items == [1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id = 1", "character 4"),
        ("id eq", "ends too soon"),
        ("nmae eq 'x'", "Did you mean `name`"),
        ("name eq x", "single quotes"),
        ("name", "where a condition should be"),
        ("id eq 'x'", "must be a number"),
        ("at gt 2026-02-30", "must be a date"),
        ("at gt 2026-02-01T10:00:00", "with its zone"),
        ("status eq 'old'", "one of 'New'"),
        ("id gt null", "only by eq or ne"),
        ("contains(id, '1')", "not text"),
        ("length(name)", "cannot call"),
        ("secret/a eq 1", "it is encrypted"),
        ("name eq '\0'", "NUL"),
        pytest.param("not " * 3_000 + "notable", "levels deep", id="deep"),
        pytest.param(" or ".join(["id eq 1"] * 101), "100 conditions", id="conditions"),
        pytest.param(f"id in ({'1,' * 1_000}1)", "1,000 values", id="values"),
        pytest.param("(" * 20_000, "characters", id="long"),
    ],
)
def test_a_bad_filter_is_refused_with_the_mend(text, message):
    with pytest.raises(Problem, match=message):
        where(text, FIELDS, Parameters())


@given(st.text().filter(lambda text: "\0" not in text))
def test_any_text_travels_as_a_parameter(text):
    parameters = Parameters()
    assert where(f"name eq {quoted(text)}", FIELDS, parameters) == "((name) IN ($1::text))"
    assert parameters == [text]
