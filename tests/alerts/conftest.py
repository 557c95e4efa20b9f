import asyncio
from urllib.parse import urlsplit

import pytest
from aiosmtpd.smtp import SMTP, AuthResult
from msgspec.structs import replace
from requests.adapters import HTTPAdapter

from tests.alerts.receivers import PUBLIC_URL, Alerts, HttpReceiver, Mailbox


@pytest.fixture
def settings(settings):
    return replace(settings, public_url=f"{PUBLIC_URL}/")


@pytest.fixture(autouse=True)
async def receiver(monkeypatch):
    """Apprise has the vendors' hosts built in, so all that it sends is turned to this receiver."""
    mock = HttpReceiver()
    server = await asyncio.start_server(mock.handle, "127.0.0.1", 0)
    mock.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    send = HTTPAdapter.send

    def send_to_mock(adapter, request, **options):
        request.url = f"{mock.url}/{urlsplit(request.url).hostname}{request.path_url}"
        return send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(HTTPAdapter, "send", send_to_mock)
    yield mock
    for event in mock.held.values():
        event.set()
    server.close()


@pytest.fixture
async def mailbox():
    box = Mailbox()

    def sign_in(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"p@ss/wo%20rd", handled=False)

    def session():
        return SMTP(box, hostname="localhost", authenticator=sign_in, auth_require_tls=False)

    server = await asyncio.get_running_loop().create_server(session, "127.0.0.1", 0)
    box.port = server.sockets[0].getsockname()[1]
    yield box
    server.close()


@pytest.fixture
async def alerts(receiver, service):
    """With a queue `q` and a webhook `hook`."""
    helper = Alerts(service, receiver)
    await service.admin.queue()
    await helper.hook()
    return helper
