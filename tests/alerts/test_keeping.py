import yaml

from tests.access.people import person
from tests.alerts.receivers import SECRET
from tests.support.commands import relevo

RULE = {"name": "r", "queue": "q", "when": "final_failure", "destinations": ["hook"]}


async def test_secrets_are_sealed_and_never_shown(alerts, admin, service):
    await admin.ok("PATCH", "/destinations/hook", {"url": f"{alerts.receiver.url}/hidden-path"})
    shown = await admin.ok("GET", "/destinations/HOOK")
    assert shown == {"name": "hook", "channel": "webhook", "url_host": "127.0.0.1", "secrets_set": ["url", "secret"]}
    stored = await alerts.db.fetchval("SELECT encode(sealed, 'escape') FROM destinations")
    everything = stored + str(await alerts.db.fetch("SELECT * FROM audit")) + await relevo(service, "export")
    assert "destination.edit" in everything
    assert SECRET not in everything and "hidden-path" not in everything


async def test_admins_set_destinations_and_rules_follow_their_queues_folders(alerts, admin, service):
    await admin.ok("POST", "/folders", {"path": "HR"})
    operator, viewer = (
        await person(service, "olga", ("operator", "Shared")),
        await person(service, "vic", ("viewer", "Shared")),
    )
    outsider, robot = await person(service, "hugo", ("admin", "HR")), await service.robot()
    for method, path in ("PATCH", ""), ("DELETE", ""), ("POST", "/test"):
        await outsider.refused(403, method, f"/destinations/hook{path}", {})
    await operator.refused(403, "POST", "/destinations", {"name": "p", "channel": "pagerduty", "routing_key": "k"})
    await robot.refused(403, "GET", "/destinations")
    assert (await operator.ok("GET", "/destinations"))["items"] == [{"name": "hook", "channel": "webhook"}]

    await viewer.refused(403, "POST", "/alert-rules", RULE)
    await outsider.refused(404, "POST", "/alert-rules", RULE)
    await operator.ok("POST", "/alert-rules", RULE)
    await admin.ok("POST", "/destinations/hook/test", {})
    (tried,) = (await operator.ok("POST", "/alert-rules/r/test"))["items"]
    assert (await viewer.ok("GET", "/deliveries"))["items"] == [tried]
    for path in "/alert-rules", "/deliveries":
        assert (await outsider.ok("GET", path))["items"] == []
    calls = [("PATCH", "/alert-rules/r"), ("DELETE", "/alert-rules/r"), ("POST", "/alert-rules/r/test")]
    for method, path in [*calls, ("POST", f"/deliveries/{tried['id']}/retry")]:
        await viewer.refused(403, method, path, {})
        await outsider.refused(404, method, path, {})

    assert (await admin.refused(409, "DELETE", "/destinations/hook"))["code"] == "destination_in_use"
    await admin.ok("DELETE", "/queues/q")
    assert (await admin.ok("GET", "/alert-rules"))["items"] == []
    await admin.ok("DELETE", "/destinations/hook")


async def test_bad_input_names_its_field(alerts, admin, mailbox):
    mail = mailbox.destination
    hook = {"name": "x", "channel": "webhook", "secret": SECRET}
    teams = "https://example.com/workflows/a/triggers/manual/paths/invoke?sig=x"
    for field, destination in [
        ("sender", mail | {"sender": "a@example.com\r\nBcc: b@example.com"}),
        ("host", mail | {"host": "localhost:25"}),
        ("password", mail | {"username": "ops"}),
        ("url", mail | {"url": "http://127.0.0.1"}),
        ("url", hook),
        *(("url", hook | {"url": url}) for url in ("ftp://127.0.0.1", "http://[::1", "http://127.0.0.1:99999")),
        ("secret", hook | {"url": "http://127.0.0.1", "secret": "short"}),
        ("url", {"name": "x", "channel": "slack", "url": "https://hooks.slack.com/services/A/B/C?redirect=yes"}),
        ("url", {"name": "x", "channel": "teams", "url": teams}),
    ]:
        assert (await admin.refused(422, "POST", "/destinations", destination))["field"] == field, destination
    await admin.ok("POST", "/destinations", mail)
    await admin.refused(409, "PATCH", "/destinations/mail", {"name": "HOOK"})

    for field, change in [
        ("queue", {"schedule": "s"}),
        ("when", {"when": "missed_run"}),
        ("threshold", {"threshold": 3}),
        ("threshold", {"when": "low_success_rate", "threshold": 101}),
        ("recipients", {"destinations": ["mail"]}),
        ("recipients", {"recipients": ["ana@example.com"]}),
        ("recipients", {"destinations": ["mail"], "recipients": ["ana@example.com, bo@example.com"]}),
    ]:
        assert (await admin.refused(422, "POST", "/alert-rules", RULE | change))["field"] == field, change
    await admin.refused(404, "POST", "/alert-rules", RULE | {"destinations": ["nowhere"]})
    await admin.refused(422, "POST", "/alert-rules", RULE | {"destinations": ["a\0"]})
    await admin.ok("POST", "/alert-rules", RULE)
    await admin.refused(409, "POST", "/alert-rules", RULE | {"name": "R"})


async def test_the_commands(alerts, service, receiver):
    create = ("destinations", "create", "ops", "webhook", "--url", f"{receiver.url}/ops", "--secret", "-")
    assert SECRET not in await relevo(service, *create, input=f"{SECRET}\n")
    assert "ops" in await relevo(service, "destinations", "list")
    options = ("--queue", "q", "--when", "line_too_old", "--seconds", "10m", "--destination", "ops", "--digest", "1h")
    await relevo(service, "alerts", "create", "slow", *options)
    rule = await relevo(service, "alerts", "edit", "slow", "--disable", "--unset", "digest_seconds", "--json")
    assert (rule["seconds"], rule["digest_seconds"], rule["enabled"]) == (600, None, False)
    assert "disabled" in await relevo(service, "alerts", "list")

    assert "sent" in await relevo(service, "alerts", "test", "slow")
    receiver.answers["/ops"] = 503
    assert "answered 503" in await relevo(service, "destinations", "test", "ops", fails=True)
    (failed,) = await relevo(service, "alerts", "deliveries", "--filter", "status eq 'failed'", "--json")
    assert "pending" in await relevo(service, "alerts", "retry", failed["id"])
    await relevo(service, "alerts", "delete", "slow")
    await relevo(service, "destinations", "delete", "ops")
    assert [delivery["status"] for delivery in await alerts.log()] == ["failed", "sent"]


async def test_a_file_sets_secrets_and_an_export_keeps_them_out(alerts, admin, service, receiver):
    def apply(sections, *options):
        return relevo(service, "apply", "-", "--json", *options, input=yaml.safe_dump(sections))

    ops = {"name": "ops", "channel": "webhook", "url": f"{receiver.url}/old", "secret": SECRET}
    wanted = {"destinations": [ops], "alert_rules": [RULE | {"destinations": ["ops"], "digest_seconds": 60}]}
    assert [change["action"] for change in (await apply(wanted))["changes"]] == ["create", "create"]
    assert (await apply(wanted))["changes"] == []
    exported = yaml.safe_load(await relevo(service, "export"))
    assert exported["destinations"][1] == {"name": "ops", "channel": "webhook"}
    assert (await apply(exported))["changes"] == []

    exported["alert_rules"][0]["digest_seconds"] = None
    assert list((await apply(exported))["changes"][0]["fields"]) == ["digest_seconds"]
    (change,) = (await apply({"destinations": [ops | {"url": f"{receiver.url}/new"}]}))["changes"]
    assert list(change["fields"]) == ["url"] and "/new" not in str(change)
    await admin.ok("POST", "/alert-rules/r/test")
    assert [request.path for request in receiver.requests] == ["/new"]
