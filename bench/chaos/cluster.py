"""The processes of a fault run, and the ways to hurt them."""

import asyncio
import itertools
import json
import os
import random
import secrets
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from bench.chaos.proxy import Proxy
from relevo.base.database import Database

ROBOT_PROCESSES = 2
PAUSE_SECONDS = (1, 14)  # The longest outlast the leases, and the patience of other servers.


class Cluster:
    def __init__(self, folder: Path, db: Database, proxies: list[Proxy], seed: int) -> None:
        self.admin_token = secrets.token_hex(20)
        self.ports = [proxy.port for proxy in proxies]
        self._folder, self._db, self._proxies, self._seed = folder, db, proxies, seed
        self._random = random.Random(seed)
        self._robot_numbers = itertools.count()
        self._servers = [self._start_server(proxy) for proxy in proxies]
        self._robots: list[subprocess.Popen[bytes]] = []
        self._robot_token = ""
        self._found_dead: list[str] = []

    def start_robots(self, token: str) -> None:
        self._robot_token = token
        self._robots = [self._start_robot() for _ in range(ROBOT_PROCESSES)]

    def stop(self) -> None:
        for process in self._robots + self._servers:
            process.kill()
            process.communicate()

    def dead(self) -> list[str]:
        """Processes that ended without being killed."""
        processes = {"server": self._servers, "robot": self._robots}
        ended = [_ending(kind, each) for kind, some in processes.items() for each in some if each.poll() is not None]
        return self._found_dead + ended

    async def all_ready(self) -> None:
        async with httpx.AsyncClient(trust_env=False) as http:
            for proxy in self._proxies:
                while not self.dead():
                    with suppress(httpx.TransportError):
                        if (await http.get(f"http://127.0.0.1:{proxy.target_port}/health/ready")).is_success:
                            break
                    await asyncio.sleep(0.1)

    async def kill_server(self) -> None:
        nth = self._random.randrange(len(self._servers))
        self._kill("server", self._servers[nth])
        self._servers[nth] = self._start_server(self._proxies[nth])

    async def kill_robots(self) -> None:
        self._kill("robot", self._robots.pop(0))
        self._robots.append(self._start_robot())

    async def kill_postgres(self) -> None:
        """All of it at once, so that what was only in its memory is gone. Its guard starts it again."""
        signal_postgres(self._folder / "postgres" / "data", signal.SIGKILL)

    async def drop_connections(self) -> None:
        await self._db.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE backend_type = 'client backend' AND application_name <> $1",
            self._db.link.name,
        )

    async def lose_replies(self) -> None:
        for proxy in self._proxies:
            proxy.losing_replies = True
        await asyncio.sleep(self._random.uniform(0.3, 1))
        for proxy in self._proxies:
            proxy.losing_replies = False

    async def pause_server(self) -> None:
        with paused(self._random.choice(self._servers).pid):
            await asyncio.sleep(self._random.uniform(*PAUSE_SECONDS))

    async def pause_robots(self) -> None:
        with paused(self._random.choice(self._robots).pid):
            await asyncio.sleep(self._random.uniform(*PAUSE_SECONDS))

    async def pause_postgres(self) -> None:
        data = self._folder / "postgres" / "data"
        signal_postgres(data, signal.SIGSTOP)
        try:
            await asyncio.sleep(self._random.uniform(*PAUSE_SECONDS))
        finally:
            signal_postgres(data, signal.SIGCONT)

    def _kill(self, kind: str, victim: "subprocess.Popen[bytes]") -> None:
        if victim.poll() is not None:  # Its replacement must not hide that.
            self._found_dead.append(_ending(kind, victim))
        victim.kill()
        victim.communicate()

    def _start_server(self, proxy: Proxy) -> "subprocess.Popen[bytes]":
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RELEVO_")}
        settings = {"DATA_DIR": str(self._folder), "DATABASE_URL": self._db.url, "ADMIN_TOKEN": self.admin_token}
        with (self._folder / "servers.log").open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "relevo", "serve", "--port", str(proxy.target_port)],
                env=inherited | {f"RELEVO_{name}": value for name, value in settings.items()},
                stdout=subprocess.DEVNULL,
                stderr=log,
            )

    def _start_robot(self) -> "subprocess.Popen[bytes]":
        number = next(self._robot_numbers)
        journal = str(self._folder / f"robots-{number}.journal")
        plan = {"ports": self.ports, "token": self._robot_token, "journal": journal, "seed": f"{self._seed}/{number}"}
        process = subprocess.Popen(
            [sys.executable, "-m", "bench.chaos.robots"],
            stdin=subprocess.PIPE,
            bufsize=0,
            cwd=Path(__file__).parents[2],
        )
        process.stdin.write(json.dumps(plan).encode() + b"\n")
        return process


def _ending(kind: str, process: "subprocess.Popen[bytes]") -> str:
    return f"a {kind} process ended by itself, with status {process.returncode}"


FAULTS = [
    Cluster.kill_server,
    Cluster.kill_robots,
    Cluster.kill_postgres,
    Cluster.drop_connections,
    Cluster.lose_replies,
    Cluster.pause_server,
    Cluster.pause_robots,
    Cluster.pause_postgres,
]


@contextmanager
def paused(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def signal_postgres(data: Path, number: signal.Signals) -> None:
    """Sends it to the server of this data folder and to each of its children."""
    postmaster = int((data / "postmaster.pid").read_text().split()[0])
    os.kill(postmaster, signal.SIGSTOP)  # So that it makes no new child meanwhile.
    children = subprocess.run(["pgrep", "-P", str(postmaster)], capture_output=True, check=False).stdout.split()
    for pid in [*map(int, children), postmaster]:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
