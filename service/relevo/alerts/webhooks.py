"""Signed webhooks."""

import asyncio
import hmac
import ssl
import time
from functools import cache

from relevo.alerts.addresses import Undelivered, allowed_addresses
from relevo.alerts.channels import DestinationDraft
from relevo.alerts.message import Message
from relevo.base.documents import encode

TIMEOUT_SECONDS = 15


@cache
def _trusted_certificates() -> ssl.SSLContext:
    return ssl.create_default_context()


async def send_webhook(destination: DestinationDraft, message: Message) -> None:
    """Connects to the very address that was checked, so a second look-up cannot give another."""
    import httpx

    assert destination.url and destination.secret
    url, content, now = httpx.URL(destination.url), encode(message), str(int(time.time()))
    signature = hmac.digest(destination.secret.encode(), now.encode() + b"." + content, "sha256")
    headers = {
        "Host": url.netloc.decode(),
        "Content-Type": "application/json",
        "User-Agent": "Relevo",
        "Relevo-Timestamp": now,
        "Relevo-Signature": f"sha256={signature.hex()}",
    }
    host = url.raw_host.decode()
    certificates = await asyncio.to_thread(_trusted_certificates)
    failure: Exception | None = None
    async with httpx.AsyncClient(verify=certificates, timeout=TIMEOUT_SECONDS, trust_env=False) as client:
        for address in await allowed_addresses(host):
            pinned, named = url.copy_with(host=address), {"sni_hostname": host}
            try:
                async with client.stream("POST", pinned, content=content, headers=headers, extensions=named) as reply:
                    if reply.is_success:
                        return
                    redirect = " Redirects are not followed; give the final URL." if reply.is_redirect else ""
                    raise Undelivered(f"{host} answered {reply.status_code}.{redirect}")
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                failure = error
            except httpx.HTTPError as error:
                raise Undelivered(f"{host} gave no answer ({type(error).__name__}).") from None
    raise Undelivered(f"Could not connect to {host}: {str(failure) or 'timed out'}")
