import asyncio
import hmac
from urllib.parse import parse_qs

import pytest
from msgspec.structs import replace

from relevo.alerts import files
from relevo.alerts.addresses import is_refused
from relevo.alerts.outbox import prune_log
from tests.alerts.receivers import PUBLIC_URL, SECRET
from tests.support.browser import session_of
from tests.support.service import ADMIN_TOKEN, Api, eventually, running_service

MARKUP = "<!channel> <at>all</at> [pay](http://example.com) <b>&"
TEAMS_HOST = "prod-1.westeurope.logic.azure.com"
SMS = {"name": "sms", "channel": "sms", "account": "AC" + "01" * 9, "auth_token": "ab" * 20, "sender": "+15555550100"}
VENDORS = [
    {"name": "slack", "channel": "slack", "url": "https://hooks.slack.com/services/T0AA/B0BB/slacktoken"},
    {
        "name": "teams",
        "channel": "teams",
        "url": f"https://{TEAMS_HOST}:443/workflows/abc123/triggers/manual/paths/invoke"
        "?api-version=2016-06-01&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=teamstoken",
    },
    SMS | {"provider": "twilio"},
    {"name": "pager", "channel": "pagerduty", "routing_key": "pagertoken"},
]


async def test_email_reaches_each_recipient_with_the_log_and_the_input(alerts, admin, mailbox):
    await admin.ok("POST", "/destinations", mailbox.destination | {"username": "ops", "password": "wrong-password"})
    (refused,) = (await admin.ok("POST", "/destinations/mail/test", {"recipients": ["ana@example.com"]}))["items"]
    assert refused["status"] == "failed" and "535" in refused["error"]
    await admin.ok("PATCH", "/destinations/mail", {"password": "p@ss/wo%20rd"})

    await admin.queue("Facturación <b>")
    people = ["ana@example.com", "nobody@example.com", "o'neil+ops@example.com"]
    extras = {"include": ["error_log", "input"], "urgency": "high"}
    await alerts.rule("final_failure", queue="Facturación <b>", destinations=["mail"], recipients=people, **extras)
    await admin.add("Facturación <b>", {"amount": 12}, reference="F-7\r\nBcc: eve@example.com")
    item = await admin.claim("Facturación <b>")
    await admin.beat(item, logs=["opened the ERP"])
    await admin.fail(item, reason=MARKUP, details="Traceback\n.\nRule: forged")
    await alerts.settle()

    assert sorted(to for to, _ in mailbox.messages) == [[people[0]], [people[2]]]
    mail = mailbox.messages[0][1]
    assert (mail["Subject"], mail["X-Priority"], mail["Bcc"]) == ("[high] Facturación <b>: item failed", "2", None)
    assert mail.get_content_type() == "text/plain"
    first, *rest = mail.get_content().splitlines()
    at = (await admin.item(item))["finished_at"][:19].replace("T", " ")
    assert first == f"{at} UTC: Item {item['id']} (F-7 Bcc: eve@example.com), attempt 1: application error: {MARKUP}"
    assert rest[1].endswith("info opened the ERP")
    assert rest.pop() == f"{PUBLIC_URL}/items/{item['id']}"
    assert rest[2:] == [
        *("    Traceback", "    .", "    Rule: forged", "  Input:", '    {"amount":12}', "", "Rule: final_failure")
    ]
    (waiting,) = await alerts.log(filter="status eq 'pending'")
    assert waiting["recipient"] == "nobody@example.com" and "No such user" in waiting["error"]


async def test_email_carries_the_attachments_that_fit(alerts, admin, mailbox, monkeypatch):
    monkeypatch.setattr(files, "MAX_MAILED_BYTES", 400_000)
    await admin.ok("POST", "/destinations", mailbox.destination)
    await alerts.rule("success", destinations=["mail"], recipients=["ana@example.com"], include=["attachment"])
    item = await admin.add()
    report = bytes(range(256)) * 1200
    for name, content in ("too big.bin", report * 2), ("año\r\nBcc: eve.pdf", report):
        await admin.ok("POST", f"/items/{item['id']}/attachments", params={"name": name}, content=content)
    await alerts.work("successful")
    await alerts.settle()
    ((_, mail),) = mailbox.messages
    (attached,) = mail.iter_attachments()
    assert (attached.get_filename(), attached["Bcc"]) == ("año Bcc: eve.pdf", None)
    assert attached.get_content() == report
    assert "too big.bin (614,400 bytes)" in mail.get_body().get_content()


async def test_mail_is_not_sent_in_the_clear_unless_that_is_chosen(admin, mailbox):
    await admin.ok("POST", "/destinations", mailbox.destination | {"security": None})
    (refused,) = (await admin.ok("POST", "/destinations/mail/test", {"recipients": ["ana@example.com"]}))["items"]
    assert "STARTTLS" in refused["error"] and mailbox.messages == []


async def test_chat_sms_and_pager_get_users_text_as_text(alerts, admin, receiver):
    for vendor in VENDORS:
        await admin.ok("POST", "/destinations", vendor)
    names = [vendor["name"] for vendor in VENDORS]
    await admin.ok("PATCH", "/queues/q", {"name": "<at>q*"})
    options = {"queue": "<at>q*", "destinations": names, "recipients": ["+15555550199"], "urgency": "critical"}
    await alerts.rule("repeated_failures", threshold=1, **options)
    await admin.add("<at>q*")
    await alerts.work(queue="<at>q*", reason=MARKUP)
    await alerts.settle()
    assert [delivery["error"] for delivery in await alerts.log()] == [None] * 4
    sent = {request.path.split("/")[1]: request for request in receiver.take()}

    assert sent["hooks.slack.com"].path.endswith("/services/T0AA/B0BB/slacktoken")
    (slack,) = sent["hooks.slack.com"].json["attachments"]
    assert slack["title"] == "[critical] &lt;at&gt;q*: repeated failures"
    assert "&lt;!channel&gt; &lt;at&gt;all&lt;/at&gt; [pay](http://example.com) &lt;b&gt;&amp;" in slack["text"]
    assert "sig=teamstoken" in sent[TEAMS_HOST].path
    card = sent[TEAMS_HOST].json["attachments"][0]["content"]
    (block,) = card["body"]
    assert "entities" not in card["msteams"] and r"\<at\>q\*" in block["text"] and r"\[pay\]\(" in block["text"]
    sms = parse_qs(sent["api.twilio.com"].body.decode())
    assert sms["To"] == ["+15555550199"] and MARKUP in sms["Body"][0]
    page = sent["events.pagerduty.com"].json
    assert (page["routing_key"], page["event_action"]) == ("pagertoken", "trigger")
    assert page["payload"]["severity"] == "critical" and MARKUP in page["payload"]["custom_details"]["events"]
    link = f"{PUBLIC_URL}/queues/%3Cat%3Eq%2A"
    assert slack["text"].endswith(f"\n{link}") and sms["Body"][0].endswith(f"\n{link}")
    assert block["text"].endswith(f"[Open in Relevo]({link})") and page["links"] == [{"href": link}]

    await alerts.db.execute("DELETE FROM rolled_minutes")
    await alerts.settle()
    (resolved,) = [request.json for request in receiver.take() if "pagerduty" in request.path]
    assert (resolved["event_action"], resolved["dedup_key"]) == ("resolve", page["dedup_key"])


@pytest.mark.parametrize(
    ("provider", "host"),
    [("plivo", "api.plivo.com"), ("sinch", "us.sms.api.sinch.com"), ("sinch_eu", "eu.sms.api.sinch.com")],
)
async def test_sms_goes_through_the_chosen_provider(admin, receiver, provider, host):
    refusal = await admin.refused(422, "POST", "/destinations", SMS | {"provider": provider, "auth_token": "xyz"})
    assert "token" in refusal["detail"].lower() and "xyz" not in refusal["detail"]
    await admin.ok("POST", "/destinations", SMS | {"provider": provider})
    (tried,) = (await admin.ok("POST", "/destinations/sms/test", {"recipients": ["+15555550199"]}))["items"]
    (request,) = receiver.take()
    assert tried["status"] == "sent" and request.path.startswith(f"/{host}/")
    assert b"+15555550199" in request.body and b"Test from Relevo" in request.body


async def test_what_could_never_be_delivered_is_refused_when_saved(admin, mailbox):
    accented = mailbox.destination | {"username": "ops", "password": "contraseña"}
    assert (await admin.refused(422, "POST", "/destinations", accented))["field"] == "password"
    await admin.ok("POST", "/destinations", mailbox.destination)
    await admin.ok("POST", "/destinations", SMS | {"provider": "twilio"})
    for name, recipient in ("mail", "josé@example.com"), ("sms", "+376312345"), ("sms", "+155555501001234"):
        refusal = await admin.refused(422, "POST", f"/destinations/{name}/test", {"recipients": [recipient]})
        assert refusal["field"] == "recipients"


async def test_a_link_opens_the_console_and_never_comes_from_a_request(alerts, admin, service, settings):
    admin.headers["Host"] = "elsewhere.example.com"
    await alerts.rule("final_failure")
    await alerts.rule("line_too_long", threshold=1)
    await admin.bulk([{"data": {}}] * 3)
    await alerts.work()
    await admin.ok("POST", "/destinations/hook/test", {})
    links = [message["link"] for message in await alerts.heard()]
    assert len(set(links)) == 3 and all(link.startswith(f"{PUBLIC_URL}/") for link in links)
    cookie = {"Cookie": f"relevo_session={await session_of(service)}"}
    for link in links:
        assert (await service.client(None).get(link.replace(PUBLIC_URL, service.url), headers=cookie)).is_success
    with pytest.raises(ValueError, match="RELEVO_PUBLIC_URL"):
        replace(settings, public_url="relevo.example.com/console")


async def test_webhooks_are_signed_and_no_channel_follows_a_redirect(alerts, admin, receiver):
    await admin.ok("POST", "/destinations", VENDORS[0])
    await alerts.rule("final_failure", destinations=["hook", "slack"])
    receiver.answers = {"/hook": 307, "/hooks.slack.com/services/T0AA/B0BB/slacktoken": 307}
    tried = (await admin.ok("POST", "/alert-rules/final_failure/test"))["items"]
    assert [(each["status"], "307" in each["error"]) for each in tried] == [("failed", True)] * 2
    assert "slacktoken" not in str(tried)
    assert sorted(request.path for request in receiver.requests) == sorted(receiver.answers)

    (hook,) = [request for request in receiver.take() if request.path == "/hook"]
    signed = hook.headers["relevo-timestamp"].encode() + b"." + hook.body
    assert hook.headers["relevo-signature"] == "sha256=" + hmac.new(SECRET.encode(), signed, "sha256").hexdigest()


async def test_a_refused_alert_is_retried_and_its_all_clear_waits_behind_it(alerts, admin, receiver, service):
    await alerts.rule("line_too_long", threshold=1)
    receiver.answers["/hook"] = 500
    await admin.bulk([{"data": {}}] * 2)
    first_try, *_ = await alerts.heard()
    await alerts.db.execute("UPDATE deliveries SET next_attempt_at = now() + interval '1 hour'")
    await admin.claim()
    assert await alerts.heard() == []
    all_clear, alert = await alerts.log()
    assert (alert["status"], alert["error"], all_clear["attempts"]) == ("pending", "127.0.0.1 answered 500.", 0)

    receiver.answers.clear()
    await admin.ok("POST", f"/deliveries/{alert['id']}/retry")
    await eventually(lambda: alerts.db.fetchval("SELECT bool_and(status = 'sent') FROM deliveries"))
    again, cleared = await alerts.heard()
    assert again == first_try and cleared["state"] == "cleared"
    await admin.refused(409, "POST", f"/deliveries/{alert['id']}/retry")

    await alerts.db.execute("UPDATE alerts SET created_at = now() - interval '31 days' WHERE title LIKE 'q:%'")
    await prune_log(service.engine)
    assert [delivery["id"] for delivery in await alerts.log()] == [all_clear["id"]]


async def test_a_slow_receiver_delays_no_other(alerts, admin, receiver):
    await alerts.hook("slow")
    receiver.held["/slow"] = asyncio.Event()
    await alerts.rule("final_failure", destinations=["slow", "hook"])
    for _ in range(3):
        await admin.add()
        await alerts.work()
        await alerts.word()
    await eventually(lambda: alerts.db.fetchval("SELECT count(*) = 3 FROM deliveries WHERE status = 'sent'"))
    assert sorted(request.path for request in receiver.requests) == ["/hook"] * 3 + ["/slow"]
    receiver.held["/slow"].set()
    await eventually(lambda: alerts.db.fetchval("SELECT bool_and(status = 'sent') FROM deliveries"))


async def test_an_alert_survives_a_server_killed_while_sending_it(settings, start_server, litestar_app, receiver):
    server = start_server(replace(settings, public_url=None))
    receiver.held["/hook"] = asyncio.Event()
    async with Api(await asyncio.to_thread(server.ready), ADMIN_TOKEN) as admin:
        await admin.queue()
        hook = {"name": "hook", "channel": "webhook", "url": f"{receiver.url}/hook", "secret": SECRET}
        await admin.ok("POST", "/destinations", hook)
        rule = {"name": "failed", "queue": "q", "when": "final_failure", "destinations": ["hook"]}
        await admin.ok("POST", "/alert-rules", rule)
        await admin.add()
        await admin.fail(await admin.claim())
        await eventually(lambda: asyncio.sleep(0, receiver.requests))
    server.process.kill()
    server.process.wait()
    receiver.held["/hook"].set()

    async with running_service(litestar_app, settings) as service:
        await service.db.execute("UPDATE deliveries SET next_attempt_at = next_attempt_at - interval '1 minute'")
        await eventually(lambda: service.db.fetchval("SELECT status = 'sent' FROM deliveries"))
    first, second = receiver.requests
    assert first.body == second.body
    assert first.json["link"] == str(admin.base_url.join("/items/1"))


async def test_alerts_carry_nothing_that_an_encrypted_queue_seals(alerts, admin, receiver):
    await admin.queue("hr", encrypted=True)
    rule = {"name": "r", "queue": "hr", "when": "final_failure", "destinations": ["hook"], "include": ["input"]}
    assert (await admin.refused(422, "POST", "/alert-rules", rule))["field"] == "include"
    await alerts.rule("final_failure", include=["input", "error_log", "attachment"])
    await alerts.db.execute("UPDATE alert_rules SET queue_id = (SELECT id FROM queues WHERE name = 'hr')")
    await admin.add("hr", {"salary": "private"}, reference="E-1")
    await alerts.work(queue="hr", code="503", reason="private", details="private")
    (message,) = await alerts.heard()
    assert (message["events"][0]["reference"], message["events"][0]["error_code"]) == ("E-1", "503")
    assert "private" not in str(message)


@pytest.mark.parametrize(
    ("hosts", "refused"),
    [
        ("169.254.0.1 169.254.169.254 2852039166 0xa9.0xfe.0.1 0251.0376.0.1 169.254.257", True),
        ("fe80::1 fe80::1%eth0 ::ffff:169.254.0.1 64:ff9b::a9fe:1 2002:a9fe:1:: fd00:ec2::254", True),
        ("127.0.0.1 10.0.0.5 169.253.0.1 ::1 fd00::1 ::ffff:10.0.0.1 hooks.example.com", False),
    ],
)
def test_link_local_addresses_are_refused_in_any_spelling(hosts, refused):
    assert {host: is_refused(host) for host in hosts.split()} == dict.fromkeys(hosts.split(), refused)
