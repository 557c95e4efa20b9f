from pathlib import Path

import jsonschema
import pytest
import yaml

from relevo.base.errors import Invalid
from relevo.config import queues, yaml_text
from relevo.config.kind import file_schema, file_shape
from relevo.config.yaml_text import read_yaml
from tests.support.commands import relevo

FILE = """
folders:
  - path: Finance/AP
    description: 08:00
  - path: Finance
    description: no
roles:
  - name: uploader
    permissions: [items.create, queues.view]
queues:
  - &invoices
    name: invoices
    folder: Finance/AP
    links: [Shared]
    encrypted: yes
    retry: {max_retries: 3, only_codes: [503, 007], backoff: {kind: linear, delay_seconds: 1.5}}
    sla: {seconds: "600", folder: Shared}
    labels: [on, 2027-03-04]
    properties: {country: NO, version: 1.10, at: 12:30, odd: "1e3", gap: "a\xa0b"}
    priority_rules: [{field: code, equals: "089", priority: high}, {field: n, equals: 42, priority: low}]
    schemas:
      data: {properties: {day: {const: 2027-03-04}, answer: {enum: ["no", "tRUE", "1e3", null, 1.0e+20]}}}
  - <<: *invoices
    name: 2027
    labels:
    description:
"""


async def apply(api, text, status=200, **query):
    reply = await api.post("/configuration", content=text, params=query)
    assert reply.status_code == status, reply.text
    return reply.json()


async def state(service):
    return (await service.admin.get("/configuration")).text, await service.db.fetchval("SELECT count(*) FROM audit")


async def test_a_file_is_applied_as_typed_and_a_second_time_changes_nothing(service, admin):
    empty = await state(service)
    preview = await apply(admin, FILE, dry_run=True)
    assert await state(service) == empty
    assert (await apply(admin, FILE))["changes"] == preview["changes"]
    assert [change["name"] for change in preview["changes"]] == [
        "Finance",
        "Finance/AP",
        "uploader",
        "invoices",
        "2027",
    ]

    queue = await admin.ok("GET", "/queues/invoices")
    assert (queue["folders"], queue["encrypted"], queue["sla"]["folder"]) == (["Finance/AP", "Shared"], True, "Shared")
    assert (queue["labels"], queue["retry"]["only_codes"]) == (["2027-03-04", "on"], ["503", "007"])
    assert queue["properties"] == {"country": "NO", "version": "1.10", "at": "12:30", "odd": "1e3", "gap": "a\xa0b"}
    assert [rule["equals"] for rule in queue["priority_rules"]] == ["089", 42]
    assert queue["schemas"]["data"]["properties"]["day"] == {"const": "2027-03-04"}
    assert [folder["description"] for folder in (await admin.ok("GET", "/folders"))["items"]] == ["no", "08:00", ""]

    applied = await state(service)
    assert await apply(admin, FILE) == {"dry_run": False, "changes": [], "unchanged": 5}
    assert (await apply(admin, applied[0]))["changes"] == []
    assert await state(service) == applied
    jsonschema.validate(yaml.safe_load(applied[0]), file_schema())


async def test_applying_deletes_nothing_and_leaves_unnamed_keys_alone(service, admin, tmp_path):
    await admin.queue("other")
    await admin.queue(paused=True, labels=["old"], properties={"a": "1"}, retry={"max_retries": 9}, timeout_seconds=5)
    file = tmp_path / "relevo.yaml"
    file.write_text("queues:\n- {name: q, labels: [new], properties: {b: 2}, timeout_seconds: null}", "utf-16")
    assert "timeout_seconds: 5 -> (none)" in await relevo(service, "apply", file, "--dry-run")
    assert "1 changed" in await relevo(service, "apply", file)
    other, queue = yaml.safe_load(await relevo(service, "export"))["queues"]
    assert (other["name"], queue["paused"], queue["retry"]["max_retries"]) == ("other", True, 9)
    assert (queue["labels"], queue["properties"], queue["timeout_seconds"]) == (
        ["new", "old"],
        {"a": "1", "b": "2"},
        None,
    )


async def test_an_export_does_not_resume_what_was_paused_since(service, admin):
    await admin.queue()
    await admin.queue("halted", paused=True)
    timing = {"kind": "daily", "times": ["08:00"], "timezone": "UTC"}
    await admin.ok("POST", "/schedules", {"name": "s", "queue": "q", "timing": timing})
    exported = await relevo(service, "export")
    assert [queue.get("paused") for queue in yaml.safe_load(exported)["queues"]] == [True, None]
    await admin.ok("PATCH", "/queues/q", {"paused": True, "description": "edited"})
    await admin.ok("POST", "/schedules/s/pause", {})
    changes = (await apply(admin, exported.replace("08:00", "09:00")))["changes"]
    assert [(change["name"], *change["fields"]) for change in changes] == [("q", "description"), ("s", "timing")]


async def test_many_properties_are_applied_in_steps(admin, monkeypatch):
    monkeypatch.setattr(queues, "PROPERTIES_PER_STEP", 70)
    for tail in ("", " changed"):
        properties = {f"key {n}": f"{n}{tail * (n % 3)}" for n in range(250)}
        text = yaml.safe_dump({"queues": [{"name": "q", "properties": properties}]}, sort_keys=False)
        assert [len((await apply(admin, text))["changes"]) for _ in range(2)] == [1, 0]
        assert yaml.safe_load((await admin.get("/configuration")).text)["queues"][0]["properties"] == properties


async def test_a_bad_file_is_refused_with_the_place_and_changes_nothing(service, admin):
    before = await state(service)
    for ending, status, words in [
        (
            "  - name: x\n    retry: {max_retrys: 2}",
            422,
            "`queues[2].retry.max_retrys` is not a known key; did you mean",
        ),
        ("  - {name: x, lease_seconds: 010}", 422, "queues[2].lease_seconds"),
        ("  - {name: x, lease_seconds: 1:30}", 422, "queues[2].lease_seconds"),
        ("  - {name: x, folder: Nowhere}", 404, "`queues[2]` (x): There is no folder"),
        ("  - {name: x, labels: [a/b]}", 422, "`queues[2]` (x): `labels`"),
        ("  - {name: INVOICES}", 422, "in the file twice"),
        ('  - {name: "x\\0"}', 422, "NUL"),
    ]:
        assert words in (await apply(admin, FILE + ending, status))["detail"]
    assert await state(service) == before


async def test_a_file_has_only_the_rights_of_whoever_applies_it(service, admin):
    await admin.ok("POST", "/folders", {"path": "HR"})
    await admin.queue("salaries", folder="HR")
    await admin.queue()
    robot = await service.robot()
    seen = (await robot.get("/configuration")).text
    assert [queue["name"] for queue in yaml.safe_load(seen)["queues"]] == ["q"]
    assert (await apply(robot, seen))["changes"] == []
    await apply(robot, "queues: [{name: q, paused: true}]", 403)
    await apply(robot, "folders: [{path: Mine}]", 403, dry_run=True)


async def test_an_export_can_be_applied_or_is_refused(service, admin, monkeypatch):
    odd = ["<<", "null", "yes", "1e5", "007", "a: b", "“q”", "a\x85b", "a\xa0b", "a\r\nb", "k" * 200]
    odd += ["~", "12:30", "2027-03-04", "- a", "a #b", "a\u2028b", "🙂", "a  b " * 40 + "c"]
    await admin.queue(properties={text: text for text in odd}, schemas={"data": {"enum": odd}}, labels=["kept"])
    assert (await apply(admin, await relevo(service, "export")))["changes"] == []
    for limit, value in ("MAX_PROPERTIES", len(odd) - 1), ("MAX_PROPERTY_BYTES", 400):
        with monkeypatch.context() as patch:
            patch.setattr(queues, limit, value)
            assert "--no-properties" in await relevo(service, "export", fails=True)
            brief = await relevo(service, "export", "--no-properties")
    assert [(queue["labels"], queue["properties"]) for queue in yaml.safe_load(brief)["queues"]] == [(["kept"], {})]
    assert (await apply(admin, brief))["changes"] == []


def schema(text):
    return f"queues:\n- name: q\n  schemas:\n    data: {text}"


DOUBLING = ", ".join(f"l{n + 1}: &l{n + 1} [*l{n}, *l{n}]" for n in range(40))
MERGING = ", ".join(f"l{n + 1}: &l{n + 1} {{<<: [*l{n}, *l{n}]}}" for n in range(40))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (schema("{const: no}"), "Line 4: `queues[0].schemas.data.const`: `no` may or may not be text"),
        (schema("{const: 007}"), "may or may not be text"),
        (schema(f"{{l0: &l0 [x], {DOUBLING}}}"), "aliases written out"),
        (schema(f"{{l0: &l0 {{}}, {MERGING}}}"), "aliases written out"),
        (schema("&self {a: *self}"), "aliases written out"),
        (schema("[" * 100), "levels"),
        (schema("!!binary aGk="), "tags"),
        ("queues: []\nqueues: []", "Line 2: `queues` is given twice"),
        ("queues: []\n---\nroles: []", "second document"),
        ("queues:\n\t- name: q", "Line 2: this is not valid YAML: indent with spaces"),
        ("queues:\n- name: “q”", "curly quotes"),
        ("queues:\n- name: credit\xa0notes", "no-break space"),
        ("queues: [*missing]", "alias"),
        ("queues: [&a {name: x}, &a {name: y}]", "same name"),
        ("", "sections"),
    ],
    ids=lambda value: value[-30:],
)
def test_doubtful_or_explosive_yaml_is_refused(text, words, monkeypatch):
    monkeypatch.setattr(yaml_text, "MAX_VALUES", 5_000)
    with pytest.raises(Invalid) as refusal:
        read_yaml(text.encode(), file_shape())
    assert words in refusal.value.detail


async def test_the_example_in_the_docs_applies(admin):
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    await apply(admin, page.split("```yaml")[1].split("```")[0])
    assert (await admin.ok("GET", "/queues/credit notes"))["retry"]["never_codes"] == ["401"]
