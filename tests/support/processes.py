"""`relevo serve` as a real process."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import msgspec


def environment(settings):
    own = {name: value for name, value in msgspec.to_builtins(settings).items() if value}
    return {name: value for name, value in os.environ.items() if not name.startswith("RELEVO_")} | own


class ServerProcess:
    def __init__(self, settings, *arguments):
        self._log = tempfile.NamedTemporaryFile("ab")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-m", "relevo", "serve", "--port", "0", *arguments],
            env=environment(settings),
            stdout=self._log,
            stderr=self._log,
        )

    def log(self):
        return Path(self._log.name).read_text()

    def ready(self, seconds=120):
        """Waits until it serves, and gives its address."""
        deadline = time.monotonic() + seconds
        while self.process.poll() is None and time.monotonic() < deadline:
            if found := re.search(r"Relevo is at (\S+)", self.log()):
                reply = httpx.get(f"{found[1]}/health/ready", timeout=seconds, trust_env=False)
                if reply.is_success:
                    return found[1]
            time.sleep(0.05)
        raise AssertionError(f"the server did not start:\n{self.log()}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(20)
        finally:
            self.process.kill()
            self._log.close()
