from relevo.cli.queue_options import SETTINGS
from relevo.queues.definition import QueueSettings
from tests.support.commands import relevo


def test_every_setting_has_an_option():
    assert {path for path in SETTINGS if "." not in path} | {"encrypted"} == set(QueueSettings.__struct_fields__)


async def test_a_queue_is_created_edited_paused_and_renamed(service, admin, tmp_path):
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    old.write_text('{"required": ["a"]}', "utf-8-sig")
    new.write_text('{"properties": {"b": {"const": null}}}')
    options = (
        "--encrypted --unique-references --max-retries 3 --retry-abandoned --never-code 401 --backoff exponential "
        "--backoff-delay 1.5m --sla 8h --sla-risk 6h --aging 30m --priority-rule kind=rush high "
        "--priority-rule n=42 low "
        "--breaker 4 --retention-days 30 --lease 90 --label ap --property team=AP --json"
    )
    queue = await relevo(service, "queues", "create", "q 1", "--data-schema", old, *options.split())
    assert queue == await admin.ok("GET", "/queues/q 1")
    assert (queue["encrypted"], queue["sla"]["seconds"], queue["retry"]["backoff"]["delay_seconds"]) == (
        True,
        28800,
        90,
    )
    assert [rule["equals"] for rule in queue["priority_rules"]] == ["rush", 42]

    edit = ["--max-retries", 5, "--unset", "sla", "--unset", "retry.backoff", "--data-schema", new, "--json"]
    assert await relevo(service, "queues", "edit", "q 1", *edit) == queue | {
        "sla": None,
        "retry": queue["retry"] | {"max_retries": 5, "backoff": None},
        "schemas": queue["schemas"] | {"data": {"properties": {"b": {"const": None}}}},
    }
    assert "duration" in await relevo(service, "queues", "edit", "q 1", "--lease", "soon", fails=True)

    await relevo(service, "queues", "rename", "q 1", "q")
    await relevo(service, "queues", "pause", "q")
    assert (await admin.ask())["idle"]["reason"] == "paused"
    assert "paused, encrypted" in await relevo(service, "queues", "list", "--label", "ap")
    await relevo(service, "queues", "resume", "q")
    assert "paused" not in await relevo(service, "queues", "show", "q")


async def test_unsetting_part_of_a_setting_does_not_turn_it_on(service, admin):
    await admin.queue()
    assert (await relevo(service, "queues", "edit", "q", "--unset", "retry.backoff", "--json"))["retry"] is None
