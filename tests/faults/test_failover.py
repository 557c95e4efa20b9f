import asyncio
import shutil
import signal
import subprocess
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from bench.chaos.cluster import signal_postgres
from relevo.app import prepare_database
from relevo.base.embedded_postgres import embedded_postgres
from relevo.base.postgres_binaries import find_binaries
from tests.conftest import Postgres, settings_for
from tests.faults.support import insist, waiting_claim
from tests.support.service import eventually

QUICK = {"fsync": "off", "shared_buffers": "32MB"}


@pytest.fixture
def pair(tmp_path):
    """The URLs of a primary and its synchronous standby."""
    with ExitStack() as stack:
        options = {**QUICK, "synchronous_standby_names": "*", "synchronous_commit": "local"}
        primary = stack.enter_context(embedded_postgres(tmp_path / "primary", options))
        copy = ["-d", primary, "-D", tmp_path / "standby/data", "--write-recovery-conf", "--checkpoint=fast", "-N"]
        subprocess.run([find_binaries() / "pg_basebackup", *copy], check=True)
        shutil.copy(tmp_path / "primary/password", tmp_path / "standby")
        standby = stack.enter_context(embedded_postgres(tmp_path / "standby", QUICK))
        for name in "primary", "standby":
            stack.callback(signal_postgres, tmp_path / name / "data", signal.SIGCONT)
        yield primary, standby


async def test_nothing_acknowledged_is_lost_when_a_standby_takes_over(pair, serve, impatient, tmp_path):
    primary, standby = pair
    first, second = (f"127.0.0.1:{urlsplit(url).port}" for url in pair)
    settings = settings_for(primary.replace(first, f"{second},{first}"), tmp_path / "relevo")  # The standby first.
    await prepare_database(settings)
    acknowledged = []

    async def produce(admin, numbers):
        for number in numbers:
            acknowledged.append((await insist(admin, "/queues/work/items", {"data": {"n": number}}))["id"])

    async def some_are_acknowledged():
        return len(acknowledged) > 20

    async with serve(settings) as service:
        admin = service.admin
        for name in "q", "work", "held":
            await insist(admin, "/queues", {"name": name, "encrypted": True})
        await insist(admin, "/queues/held/items", {"data": {}})
        (held,) = (await insist(admin, "/claims", {"queues": ["held"]}))["items"]

        signal_postgres(tmp_path / "standby/data", signal.SIGSTOP)
        producers = asyncio.gather(*(produce(admin, range(start, 200, 4)) for start in range(4)))
        await asyncio.sleep(0.3)
        assert acknowledged == []
        signal_postgres(tmp_path / "standby/data", signal.SIGCONT)
        claim = await waiting_claim(service)
        await eventually(some_are_acknowledged)

        # Worse than a crash: the machine falls silent, and no connection is closed.
        signal_postgres(tmp_path / "primary/data", signal.SIGSTOP)
        await Postgres(standby).execute("SELECT pg_promote()")
        await producers
        added = await insist(admin, "/queues/q/items", {"data": {}})
        assert (await claim)["items"][0]["id"] == added["id"]
        await insist(admin, f"/items/{held['id']}/result", {"lease": held["lease"], "outcome": "successful"})
        items = await admin.items("work")
        assert sorted(item["id"] for item in items) == sorted(acknowledged)
        assert sorted(item["data"]["n"] for item in items) == list(range(200))
