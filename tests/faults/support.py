import asyncio
import os
import secrets

from click.testing import CliRunner

from relevo.cli.main import main
from tests.support.processes import environment
from tests.support.service import ADMIN_TOKEN, eventually


def post(path, body, more=""):
    head = f"POST /api/v1{path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n{more}"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


async def insist(api, path, body):
    """As a robot would: the same call, with the same key, until it is not a 503."""
    headers = {"Idempotency-Key": secrets.token_hex(8)}

    async def answered():
        reply = await api.post(path, json=body, headers=headers)
        assert reply.is_success or (reply.status_code, reply.headers.get("retry-after")) == (503, "1"), reply.text
        return reply.is_success and reply.json()

    return await eventually(answered, 60)


async def waiting_claim(service, api=None):
    """A claim on `q` that is asleep by the time this returns."""
    asleep = waiters(service)
    claim = asyncio.create_task(insist(api or service.admin, "/claims", {"queues": ["q"], "wait_seconds": 60}))

    async def is_asleep():
        return waiters(service) > asleep

    await eventually(is_asleep)
    return claim


def waiters(service):
    return sum(map(len, service.engine.wakeups._waiters.values()))


async def run_relevo(settings, *arguments, fails=False):
    env = dict.fromkeys(name for name in os.environ if name.startswith("RELEVO_")) | environment(settings)
    done = await asyncio.to_thread(CliRunner().invoke, main, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert (done.exit_code != 0) == fails, done.output
    return done.output
