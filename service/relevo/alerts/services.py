"""Sends email, Slack, Teams, SMS and PagerDuty messages, through apprise."""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from relevo.alerts.addresses import Undelivered, allowed_addresses
from relevo.alerts.channels import Channel, DestinationDraft
from relevo.alerts.definition import KINDS
from relevo.alerts.files import File
from relevo.alerts.message import Message, body, subject
from relevo.alerts.plugins import build_plugin

_BODY_LIMITS: dict[Channel, int] = {"email": 500_000, "slack": 6_000, "teams": 6_000, "sms": 450, "pagerduty": 30_000}
_MAIL_REASON = "Socket Exception: "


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
    from apprise.conversion import text_to_markdown

    plugin = build_plugin(destination, recipient, message)
    title, text = subject(message), body(message, _BODY_LIMITS[destination.channel])
    match destination.channel:
        case "teams":  # Apprise would escape the link and leave the title unescaped. A new line takes two breaks.
            escaped = text_to_markdown(f"{title}\n{text}".replace("\n", "\n\n"))  # type: ignore[no-untyped-call]
            title, text = "", escaped + (f"\n\n[Open in Relevo]({message.link})" if message.link else "")
        case "pagerduty":
            plugin.details, title, text = {"events": text}, "", title
        case _ if message.link:
            text += f"\n{message.link}"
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
        body_format="markdown" if destination.channel == "teams" else "text",
        attach=[AttachMemory(file.content, name=file.name) for file in files] or None,
        log_callback=note,
        log_level=logging.DEBUG,
    ) as result:
        if not result:
            raise Undelivered("; ".join(reasons) or "The receiver refused the message.")
