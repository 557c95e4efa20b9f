"""The process that owns the embedded PostgreSQL. It runs as a script, on the standard library alone.

It restarts a server that dies, and stops it when its own stdin closes, which happens however the service ends.
`guard.lock` is held by the guard. `server.lock` is inherited by every PostgreSQL process, so holding it proves
that none is left.
"""

import fcntl
import json
import os
import pwd
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

IN_USE = 75
HANDOVER_SECONDS = 8  # A guard whose service was killed is still stopping its server.
FAILED_START_SECONDS = 2


def main(folder: str, binaries: str, major: int, options: dict[str, str]) -> int:
    home, data = Path(folder), Path(folder) / "data"
    with (home / "guard.lock").open("w") as guard_lock:
        if not lock(guard_lock, HANDOVER_SECONDS):
            return IN_USE
        if not data.exists():
            _create(home, Path(binaries), major)
        arguments = [f"--{name}={value}" for name, value in options.items()]
        restarted = False
        while True:
            with (home / "server.lock").open("w") as server_lock:
                _clear_previous_server(server_lock, data)
                server = _spawn([f"{binaries}/postgres", *arguments], data, server_lock.fileno())
            started = time.monotonic()
            while server.poll() is None:
                if select.select([sys.stdin], [], [], 0.2)[0]:
                    server.send_signal(signal.SIGINT)
                    return server.wait()
            if server.returncode > 0 and not restarted and time.monotonic() - started < FAILED_START_SECONDS:
                return server.returncode
            restarted = True
            if select.select([sys.stdin], [], [], 0.2 if server.returncode < 0 else 2)[0]:
                return 0


def lock(file: IO[str], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.02)


def _clear_previous_server(server_lock: IO[str], data: Path) -> None:
    pid_file = data / "postmaster.pid"
    if not lock(server_lock, 0):
        with suppress(FileNotFoundError, ProcessLookupError):
            os.kill(int(pid_file.read_text().split()[0]), signal.SIGINT)
        fcntl.flock(server_lock, fcntl.LOCK_EX)
    pid_file.unlink(missing_ok=True)


def _create(home: Path, binaries: Path, major: int) -> None:
    """Made aside and then renamed, so that an interrupted first start leaves nothing half done."""
    draft = home / "data.new"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    locale = ["--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
    command = [f"{binaries}/initdb", "-U", "relevo", "-A", "scram-sha-256", "-E", "UTF8", "--data-checksums"]
    password, writer = os.pipe()
    os.write(writer, (home / "password").read_bytes())
    os.close(writer)
    if user := _server_user():
        os.fchown(password, user.pw_uid, user.pw_gid)
    command += [f"--pwfile=/dev/fd/{password}", *(locale if major >= 17 else ["--locale=C.UTF-8"])]
    if _spawn(command, draft, password).wait():
        sys.exit("initdb failed")
    draft.rename(home / "data")


def _server_user() -> pwd.struct_passwd | None:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return None
    with suppress(KeyError):
        return pwd.getpwnam("postgres")
    return pwd.getpwnam("nobody")


def _spawn(command: list[str], data: Path, inherited: int) -> "subprocess.Popen[bytes]":
    common: dict[str, Any] = {"cwd": "/", "stdin": subprocess.DEVNULL}
    user = _server_user()
    if user is None:
        return subprocess.Popen([*command, "-D", data], pass_fds=[inherited], **common)
    if data.stat().st_uid != user.pw_uid:
        for path in [data, *data.rglob("*")]:
            os.lchown(path, user.pw_uid, user.pw_gid)
    # The server is handed its own folder open, so the folders above it, which hold the master key, stay private.
    opened = os.open(data, os.O_RDONLY)
    try:
        return subprocess.Popen(
            [*command, "-D", f"/proc/self/fd/{opened}"],
            pass_fds=[inherited, opened],
            user=user.pw_uid,
            group=user.pw_gid,
            extra_groups=[],
            **common,
        )
    finally:
        os.close(opened)


if __name__ == "__main__":
    sys.exit(main(**json.loads(sys.argv[1])))
