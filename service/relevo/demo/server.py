"""`relevo serve` on a throw-away folder, in a process that cleans up however the demo ends."""

import os
import runpy
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

from relevo.base.errors import StartupError
from relevo.base.settings import Settings

USUAL_PORT = 8420


@dataclass
class Server:
    settings: Settings
    process: "subprocess.Popen[bytes]"
    log: IO[bytes]
    admin_password: str = field(default_factory=lambda: secrets.token_hex(10))

    @property
    def url(self) -> str:
        return self.settings.url_path.read_text().strip()

    @property
    def admin_token(self) -> str:
        return self.settings.admin_token_path.read_text().strip()

    def check(self) -> None:
        if self.process.poll() is not None:
            self.log.seek(0)
            last_lines = self.log.read().decode(errors="replace").splitlines()[-15:]
            raise StartupError("\n".join(["The demo's service stopped:", *last_lines]))


@contextmanager
def throwaway_server(port: int | None) -> Iterator[Server]:
    folder = tempfile.mkdtemp(prefix="relevo-demo-")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RELEVO_")}
    with (
        tempfile.TemporaryFile("a+b") as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, folder, str(_usual_or_any_port() if port is None else port)],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C must stop the robots first.
        ) as process,
    ):
        server = Server(Settings(data_dir=folder), process, log)
        while not server.settings.url_path.exists():
            server.check()
            time.sleep(0.05)
        yield server


def _usual_or_any_port() -> int:
    try:
        socket.create_server(("127.0.0.1", USUAL_PORT)).close()
    except OSError:
        return 0
    return USUAL_PORT


def _serve(folder: str, port: str) -> None:
    def stop_when_the_demo_is_gone() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    os.environ["RELEVO_DATA_DIR"] = folder
    sys.argv[1:] = ["serve", "--port", port]
    try:
        threading.Thread(target=stop_when_the_demo_is_gone, daemon=True).start()
        runpy.run_module("relevo", run_name="__main__")
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
