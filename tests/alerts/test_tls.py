import asyncio
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiosmtpd.smtp import SMTP
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from relevo.alerts import webhooks
from tests.alerts.receivers import SECRET, Mailbox


@pytest.fixture
def localhost_tls(tmp_path, monkeypatch):
    """A server's context, with a certificate for `localhost` that the service trusts."""
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=t"), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "localhost.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + certificate.public_bytes(pem))
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    monkeypatch.setattr(webhooks, "_trusted_certificates", ssl.create_default_context)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


@pytest.mark.parametrize("kind", ["webhook", "starttls", "tls"])
async def test_the_receivers_certificate_must_match_its_name(kind, admin, receiver, localhost_tls):
    box, loop = Mailbox(), asyncio.get_running_loop()
    if kind == "webhook":
        server = await asyncio.start_server(receiver.handle, "127.0.0.1", 0, ssl=localhost_tls)
    else:
        upgrade, whole = (localhost_tls, None) if kind == "starttls" else (None, localhost_tls)
        server = await loop.create_server(
            lambda: SMTP(box, hostname="t", tls_context=upgrade), "127.0.0.1", 0, ssl=whole
        )
    box.port = server.sockets[0].getsockname()[1]

    async def try_host(host):
        hook = {"channel": "webhook", "url": f"https://{host}:{box.port}/", "secret": SECRET}
        mail = box.destination | {"host": host, "security": kind}
        await admin.ok("POST", "/destinations", (hook if kind == "webhook" else mail) | {"name": host})
        recipients = [] if kind == "webhook" else ["ana@example.com"]
        return (await admin.ok("POST", f"/destinations/{host}/test", {"recipients": recipients}))["items"][0]["error"]

    try:
        assert await try_host("localhost") is None
        assert "CERTIFICATE_VERIFY_FAILED" in await try_host("127.0.0.1")
    finally:
        server.close()
    assert len(receiver.requests + box.messages) == 1
