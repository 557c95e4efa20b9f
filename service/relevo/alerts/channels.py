"""What a destination is: a channel, and the settings that the channel takes."""

import re
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

from msgspec import Meta, field

from relevo.alerts.addresses import is_refused
from relevo.base.documents import Body
from relevo.base.errors import invalid_field
from relevo.base.fields import Name, ShortText, check_name

Channel = Literal["email", "slack", "teams", "sms", "pagerduty", "webhook"]
SmsProvider = Literal["twilio", "plivo", "sinch", "sinch_eu"]
Secret = Annotated[str, Meta(min_length=1, max_length=2_000)]
SECRETS = ("url", "password", "auth_token", "routing_key", "secret")

# What can be sent to: smtplib takes only ASCII in addresses and logins, and apprise only numbers of 10 to 14 digits.
EMAIL_ADDRESS = r"[A-Za-z0-9_.+'=-]{1,64}@[A-Za-z0-9][A-Za-z0-9.-]{0,180}"
PHONE_NUMBER = r"\+[1-9][0-9]{9,13}"
_HOST = r"[A-Za-z0-9_.-]+|[0-9A-Fa-f:.]+"


class DestinationDraft(Body, omit_defaults=True):
    name: Name
    channel: Channel
    host: ShortText | None = None
    port: Annotated[int, Meta(ge=1, le=65_535)] | None = None
    security: Literal["starttls", "tls", "none"] | None = None  # starttls when unset.
    username: ShortText | None = None
    sender: ShortText | None = None
    provider: SmsProvider | None = None
    account: ShortText | None = None
    region: Literal["us", "eu"] | None = None
    url: Secret | None = None
    password: Secret | None = None
    auth_token: Secret | None = None
    routing_key: Secret | None = None
    secret: Secret | None = None


class Destination(DestinationDraft, kw_only=True):
    """A destination as it is shown: never with its secrets, and to all but admins with only its name and channel."""

    url_host: str | None = None
    secrets_set: list[str] = field(default_factory=list)


class Setting(NamedTuple):
    required: bool = False
    pattern: str = r".+"
    expected: str = "one line of text"


SETTINGS: dict[Channel, dict[str, Setting]] = {
    "email": {
        "host": Setting(True, _HOST, "the mail server's name, such as smtp.example.com, with no port"),
        "port": Setting(),
        "security": Setting(),
        "username": Setting(False, r"[ -~]+", "ASCII text, with no accents"),
        "password": Setting(False, r"[ -~]+", "ASCII text, with no accents"),
        "sender": Setting(True, EMAIL_ADDRESS, "an email address, such as relevo@example.com"),
    },
    "slack": {
        "url": Setting(
            True,
            r"https://hooks\.slack(-gov)?\.com/services(/[A-Za-z0-9]+){3}/?",
            "an incoming webhook's URL, such as https://hooks.slack.com/services/T000/B000/XXXX",
        )
    },
    "teams": {
        "url": Setting(
            True,
            r"https://[^\s?]+/triggers/manual/paths/invoke/?\?((api-version|sp|sv|sig)=[^\s&;]+(&|$))+",
            "the URL of a Teams workflow's webhook trigger, as Teams shows it",
        )
    },
    "sms": {
        "provider": Setting(True, expected="twilio, plivo, sinch or sinch_eu"),
        "account": Setting(True, r"[A-Za-z0-9]+", "Twilio's account SID, Plivo's auth ID or Sinch's service plan ID"),
        "auth_token": Setting(True, r"[A-Za-z0-9]+", "that account's token"),
        "sender": Setting(True, PHONE_NUMBER, "a phone number with its country code, such as +15555550100"),
    },
    "pagerduty": {
        "routing_key": Setting(True, r"[A-Za-z0-9]+", "the integration key of an Events API v2 integration"),
        "region": Setting(),
    },
    "webhook": {
        "url": Setting(True, r"https?://[!-~]+", "an http or https URL, with spaces and accents percent-encoded"),
        "secret": Setting(True, r".{16,}", "16 characters or more, as it signs each request"),
    },
}
# These channels address people; the others address the destination itself.
RECIPIENTS: dict[Channel, Setting] = {
    "email": Setting(True, EMAIL_ADDRESS, "an email address"),
    "sms": Setting(True, PHONE_NUMBER, "a phone number such as +15555550100"),
}


def check_destination(draft: DestinationDraft) -> None:
    """A refusal never repeats the value, which may be a secret."""
    check_name(draft.name)
    settings = SETTINGS[draft.channel]
    for name in DestinationDraft.__struct_fields__:
        value, setting = getattr(draft, name), settings.get(name)
        if setting is None:
            if value is not None and name not in ("name", "channel"):
                raise invalid_field(name, f"is not a setting of {draft.channel}, which takes {', '.join(settings)}.")
        elif value is None:
            if setting.required:
                raise invalid_field(name, f"is required for {draft.channel}: give {setting.expected}.")
        elif not (str(value).isprintable() and re.fullmatch(setting.pattern, str(value))):
            raise invalid_field(name, f"must be {setting.expected}.")
    if bool(draft.username) != bool(draft.password):
        raise invalid_field("password" if draft.username else "username", "is missing: give both or neither.")
    if is_refused(draft.host or url_host(draft) or ""):
        raise invalid_field("host" if draft.host else "url", "is a link-local address, which is refused; use another.")


def url_host(draft: DestinationDraft) -> str | None:
    if draft.url is None:
        return None
    try:
        parts = urlsplit(draft.url)
        if parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise invalid_field("url", "must name a host and, if any, a port from 1 to 65,535.")


def recipients_for(channel: Channel, recipients: list[str]) -> list[str | None]:
    """One entry for each delivery."""
    if channel not in RECIPIENTS:
        return [None]
    return [each for each in dict.fromkeys(recipients) if re.fullmatch(RECIPIENTS[channel].pattern, each)]


def check_recipients(channels: list[Channel], recipients: list[str]) -> None:
    reached = {channel: recipients_for(channel, recipients) for channel in channels if channel in RECIPIENTS}
    for recipient in recipients:
        if not any(recipient in each for each in reached.values()):
            raise invalid_field(
                "recipients",
                f"holds `{recipient}`, which no destination here can reach. In each entry give one email address "
                "with no accents (for email), or one number of 10 to 14 digits such as +15555550100 (for SMS).",
            )
    for channel, people in reached.items():
        if not people:
            raise invalid_field("recipients", f"needs {RECIPIENTS[channel].expected} for the {channel} destination.")
