"""Apprise's plugin for a destination. Apprise is slow to import, so call this in a thread.

Plugins are built from settings, never from apprise URLs, whose options can read files and follow redirects.
"""

import logging
from functools import partial
from typing import Any
from urllib.parse import quote

from relevo.alerts.addresses import Undelivered
from relevo.alerts.channels import DestinationDraft
from relevo.alerts.definition import Urgency
from relevo.alerts.message import Message
from relevo.base.errors import invalid_field

TIMEOUT_SECONDS = 15
_SEVERITIES: dict[Urgency, str] = {"low": "info", "normal": "warning", "high": "error", "critical": "critical"}
_MAIL_PRIORITIES: dict[Urgency, str] = {"low": "5", "normal": "3", "high": "2", "critical": "1"}
_MAIL_SECURITY = {"starttls": "starttls", "tls": "ssl", "none": "insecure"}


def check_plugin(destination: DestinationDraft) -> None:
    """Refuses, when they are saved, settings that apprise would refuse only when an alert is due."""
    if destination.channel == "webhook":
        return
    try:
        build_plugin(destination, destination.sender, None)
    except (TypeError, Undelivered) as error:
        if destination.channel == "sms":  # These plugins name the setting, and quote no secret.
            raise invalid_field("provider", f"would refuse these settings: {error}") from None
        field = next(each for each in ("url", "sender", "routing_key") if getattr(destination, each))
        raise invalid_field(field, f"is not one that {destination.channel} accepts; check it for a slip.") from None


def build_plugin(destination: DestinationDraft, recipient: str | None, message: Message | None) -> Any:
    from apprise import AppriseAsset
    from apprise.plugins import email, pagerduty, plivo, sinch, slack, twilio, workflows

    apprise_log = logging.getLogger("apprise")  # It quotes messages and secrets, so only the sender reads it.
    apprise_log.propagate = False
    apprise_log.setLevel(logging.DEBUG)
    plugins: dict[str, Any] = {
        "email": email.NotifyEmail,
        "slack": slack.NotifySlack,
        "teams": workflows.NotifyWorkflows,
        "pagerduty": pagerduty.NotifyPagerDuty,
        "twilio": twilio.NotifyTwilio,
        "plivo": plivo.NotifyPlivo,
        "sinch": sinch.NotifySinch,
        "sinch_eu": partial(sinch.NotifySinch, region="eu"),
    }
    plugin = plugins[destination.provider or destination.channel]
    asset = AppriseAsset(app_id="Relevo", app_desc="Relevo", http_redirects=False, async_mode=False, service_timeout=0)
    common = {"asset": asset, "cto": TIMEOUT_SECONDS, "rto": TIMEOUT_SECONDS, "include_image": False}
    match destination.channel:
        case "email":
            built = plugin(**_mail_settings(destination, message), targets=[recipient], **common)
        case "sms":
            built = plugin(destination.account, destination.auth_token, destination.sender, [recipient], **common)
        case "pagerduty":
            key = destination.routing_key
            built = plugin(
                key, key, region_name=destination.region, **(_incident(message) if message else {}), **common
            )
        case _:
            built = plugin(**(plugin.parse_native_url(destination.url) or {}) | common)
    # Apprise drops a recipient that it does not like. Twilio's plugin then texts the sender, and reports success.
    if recipient and not built.targets:
        raise Undelivered(f"Nothing can be sent to {recipient}; check it for a slip.")
    return built


def _mail_settings(destination: DestinationDraft, message: Message | None) -> dict[str, object]:
    priority = _MAIL_PRIORITIES[message.urgency if message else "normal"]
    return {
        "host": destination.host,
        "smtp_host": destination.host,
        "port": destination.port,
        "secure_mode": _MAIL_SECURITY[destination.security or "starttls"],
        "user": destination.username and quote(destination.username, safe=""),  # Apprise decodes these two.
        "password": destination.password and quote(destination.password, safe=""),
        "from_addr": destination.sender,
        "headers": {"X-Priority": priority, "Auto-Submitted": "auto-generated"},
    }


def _incident(message: Message) -> dict[str, object]:
    return {
        "source": "Relevo",
        "component": message.schedule or message.queue or "test",
        "severity": _SEVERITIES[message.urgency],
        "action": "resolve" if message.state == "cleared" else "trigger",
        "dedup": message.topic or str(message.id),
        "click": message.link,
    }
