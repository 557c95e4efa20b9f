"""Finds PostgreSQL's programs: installed ones, else conda-forge's build, fetched once."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
from filelock import FileLock

from relevo.base.errors import StartupError
from relevo.base.migrate import OLDEST_POSTGRES

FETCHED_MAJOR = 18


def find_binaries(major: int | None = None) -> Path:
    """The folder with `postgres` and `initdb`: of this major version, or the newest that is installed."""
    installed = _installed()
    if major is None and installed:
        return installed[max(installed)]
    return installed.get(major or FETCHED_MAJOR) or fetch_binaries(major or FETCHED_MAJOR)


def major_version(binaries: Path) -> int:
    banner = subprocess.run([binaries / "postgres", "--version"], capture_output=True, text=True, check=False).stdout
    return int(found[0]) if (found := re.search(r"\d+", banner)) else 0


def _installed() -> dict[int, Path]:
    packaged = [*Path("/usr/lib/postgresql").glob("*/bin/postgres"), *Path("/usr").glob("pgsql-*/bin/postgres")]
    servers = [shutil.which("postgres"), *packaged]  # Debian's packages and PostgreSQL's own RPMs stay off the PATH.
    folders = {Path(server).resolve().parent for server in servers if server}
    found = {major_version(folder): folder for folder in folders if (folder / "initdb").exists()}
    return {major: folder for major, folder in found.items() if major >= OLDEST_POSTGRES}


def cache_path() -> Path:
    # Under root the server runs as another user, who cannot read root's home.
    return Path("/var/cache/relevo") if os.geteuid() == 0 else platformdirs.user_cache_path("relevo")


def fetch_binaries(major: int) -> Path:
    cache = cache_path()
    prefix = cache / f"postgresql-{major}"  # Never moved: the build has this path compiled in.
    done = prefix / "done"
    umask = os.umask(0o022)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "fetch.lock"):
            if not done.exists():
                print(f"Fetching PostgreSQL {major} into {prefix} (once, about 40 MB)...", file=sys.stderr)
                _install_in_a_child(major, prefix)
    except Exception as error:
        raise StartupError(
            f"Could not fetch PostgreSQL {major}: {error}\nInstall it, or set RELEVO_DATABASE_URL to a running one."
        ) from error
    finally:
        os.umask(umask)
    return prefix / "bin"


def _install_in_a_child(major: int, prefix: Path) -> None:
    """The installer would otherwise stay in the server's memory for good."""
    command = [sys.executable, "-P", "-m", __name__, str(major), str(prefix)]
    child = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    if not (prefix / "done").exists():
        raise RuntimeError(child.stderr.strip().rpartition("\n")[2])


async def _install(major: int, prefix: Path) -> None:
    import rattler  # 85 MB that most starts never need

    packages = await rattler.solve(
        ["conda-forge"], [f"postgresql {major}.*"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(packages, target_prefix=prefix, show_progress=False)
    (prefix / "done").touch()


if __name__ == "__main__":
    asyncio.run(_install(int(sys.argv[1]), Path(sys.argv[2])))
