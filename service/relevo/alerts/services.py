"""Email, Slack, Teams, SMS and PagerDuty, through apprise.

Its plugins are built from settings, never from apprise URLs, whose options can read files and follow redirects.
It is imported on first use, in a thread.
"""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

from relevo.alerts.addresses import Undelivered, allowed_addresses
from relevo.alerts.channels import Channel, DestinationDraft
from relevo.alerts.definition import KINDS, Urgency
from relevo.alerts.files import File
from relevo.alerts.message import Message, body, subject
from relevo.base.errors import invalid_field

TIMEOUT_SECONDS = 15
_BODY_LIMITS: dict[Channel, int] = {"email": 500_000, "slack": 6_000, "teams": 6_000, "sms": 450, "pagerduty": 30_000}
_SEVERITIES: dict[Urgency, str] = {"low": "info", "normal": "warning", "high": "error", "critical": "critical"}
_MAIL_PRIORITIES: dict[Urgency, str] = {"low": "5", "normal": "3", "high": "2", "critical": "1"}
_MAIL_SECURITY = {"starttls": "starttls", "tls": "ssl", "none": "insecure"}
_MAIL_REASON = "Socket Exception: "


def check_service(destination: DestinationDraft) -> None:
    """Refuses, when they are saved, settings that apprise would refuse only when an alert is due."""
    if destination.channel == "webhook":
        return
    try:
        _plugin(destination, destination.sender, None)
    except (TypeError, Undelivered):
        field = next(each for each in ("url", "sender", "routing_key") if getattr(destination, each))
        raise invalid_field(field, f"is not one that {destination.channel} accepts; check it for a slip.") from None


async def send_through_service(
    destination: DestinationDraft, recipient: str | None, message: Message, files: Sequence[File]
) -> None:
    if destination.host:
        await allowed_addresses(destination.host)
    own_thread = ThreadPoolExecutor(1)  # Slow receivers must not use up the threads that requests share.
    try:
        await asyncio.get_running_loop().run_in_executor(own_thread, _notify, destination, recipient, message, files)
    finally:
        own_thread.shutdown(wait=False)


def _notify(destination: DestinationDraft, recipient: str | None, message: Message, files: Sequence[File]) -> None:
    from apprise import Apprise
    from apprise.attachment.memory import AttachMemory

    plugin = _plugin(destination, recipient, message)
    title, text = subject(message), body(message, _BODY_LIMITS[destination.channel])
    match destination.channel:
        case "teams":  # Apprise escapes the text's Markdown but not the title's; a new line there takes two breaks.
            title, text = "", f"{title}\n{text}".replace("\n", "\n\n")
        case "pagerduty":
            plugin.details, title, text = {"events": text}, "", title
    is_good = message.state == "cleared" or (message.when != "test" and KINDS[message.when].good_news)
    reasons: list[str] = []

    def note(entry: Any, service: object) -> None:
        # Only mail's low-level errors are safe to keep: those of HTTP quote the URL, which is a secret.
        if entry.level in ("WARNING", "ERROR") or (destination.host and entry.message.startswith(_MAIL_REASON)):
            reasons.append(entry.message.removeprefix(_MAIL_REASON))

    with Apprise(plugin, asset=plugin.asset).notify(
        text,
        title,
        "success" if is_good else "info" if message.urgency == "low" else "failure",
        body_format="text",
        attach=[AttachMemory(file.content, name=file.name) for file in files] or None,
        log_callback=note,
        log_level=logging.DEBUG,
    ) as result:
        if not result:
            raise Undelivered("; ".join(reasons) or "The receiver refused the message.")


def _plugin(destination: DestinationDraft, recipient: str | None, message: Message | None) -> Any:
    from apprise import AppriseAsset
    from apprise.plugins import email, pagerduty, slack, twilio, workflows

    apprise_log = logging.getLogger("apprise")  # It quotes messages and secrets, so it feeds only `note`.
    apprise_log.propagate = False
    apprise_log.setLevel(logging.DEBUG)
    asset = AppriseAsset(app_id="Relevo", app_desc="Relevo", http_redirects=False, async_mode=False, service_timeout=0)
    common = {"asset": asset, "cto": TIMEOUT_SECONDS, "rto": TIMEOUT_SECONDS}
    urgency = message.urgency if message else "normal"
    plugin: Any
    settings: dict[str, object]
    match destination.channel:
        case "email":
            plugin = email.NotifyEmail
            settings = {
                "host": destination.host,
                "smtp_host": destination.host,
                "port": destination.port,
                "secure_mode": _MAIL_SECURITY[destination.security or "starttls"],
                "user": destination.username and quote(destination.username, safe=""),  # Apprise decodes these two.
                "password": destination.password and quote(destination.password, safe=""),
                "from_addr": destination.sender,
                "targets": [recipient],
                "headers": {"X-Priority": _MAIL_PRIORITIES[urgency], "Auto-Submitted": "auto-generated"},
            }
            built = plugin(**settings, **common)
            if not built.targets:
                raise Undelivered(f"{recipient} is not an address that mail can be sent to.")
            return built
        case "sms":
            plugin = twilio.NotifyTwilio
            return plugin(destination.account_sid, destination.auth_token, destination.sender, [recipient], **common)
        case "pagerduty":
            plugin = pagerduty.NotifyPagerDuty
            settings = {
                "region_name": destination.region,
                "source": "Relevo",
                "component": message and (message.schedule or message.queue or "test"),
                "severity": _SEVERITIES[urgency],
                "action": "resolve" if message and message.state == "cleared" else "trigger",
                "dedup": message and (message.topic or str(message.id)),
            }
            return plugin(destination.routing_key, destination.routing_key, include_image=False, **settings, **common)
    plugin = slack.NotifySlack if destination.channel == "slack" else workflows.NotifyWorkflows
    return plugin(**(plugin.parse_native_url(destination.url) or {}) | common | {"include_image": False})
