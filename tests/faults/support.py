import asyncio
import secrets
import subprocess
import sys

from tests.support.processes import environment
from tests.support.service import eventually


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


def run_relevo(settings, *arguments, fails=False):
    command = [sys.executable, "-m", "relevo", *map(str, arguments)]
    done = subprocess.run(command, env=environment(settings), capture_output=True, text=True, check=False, timeout=600)
    assert (done.returncode != 0, "Traceback" in done.stderr) == (fails, False), done.stderr
    return done.stdout + done.stderr
