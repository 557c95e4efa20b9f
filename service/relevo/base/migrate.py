"""Applies the numbered SQL files, all or none, while other starting servers wait."""

import asyncio
import time
from collections.abc import Mapping
from importlib.resources import files

import asyncpg

from relevo.base.database import Connection, Database
from relevo.base.errors import StartupError

OLDEST_POSTGRES = 15
PATIENCE_SECONDS = 120


def released_migrations() -> dict[str, str]:
    folder = files("relevo.migrations")
    return {file.name: file.read_text(encoding="utf-8") for file in folder.iterdir() if file.name.endswith(".sql")}


async def migrate(db: Database) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            async with db.transaction() as conn:
                return await apply_migrations(conn, released_migrations())
        except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
            if time.monotonic() > deadline:
                raise StartupError(
                    "The upgrade could not lock a table that it must change, and changed nothing. "
                    "Wait for the backup or long transaction that is using the table, then start again."
                ) from None
            await asyncio.sleep(1)


async def lift_time_limits(conn: Connection) -> None:
    """Until the transaction ends. The server's limits are meant for requests, not for an upgrade or a backup."""
    limits = ["statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"]
    if conn.get_server_version().major >= 17:
        limits.append("transaction_timeout")
    await conn.execute("; ".join(f"SET LOCAL {limit} = 0" for limit in limits))


async def apply_migrations(conn: Connection, scripts: Mapping[str, str]) -> None:
    """In the caller's transaction."""
    if conn.get_server_version().major < OLDEST_POSTGRES:
        raise StartupError(f"Relevo needs PostgreSQL {OLDEST_POSTGRES} or later.")
    if await conn.fetchval("SHOW server_encoding") != "UTF8":
        raise StartupError("Relevo needs a database made with ENCODING 'UTF8'.")
    await lift_time_limits(conn)
    await conn.execute("SELECT pg_advisory_xact_lock(hashtext('relevo migrations'), 0)")
    # Robots queue behind a migration that waits for a table, so it gives way and tries again.
    await conn.execute("SET LOCAL lock_timeout = '500ms'")
    await conn.execute(
        "CREATE TABLE IF NOT EXISTS schema_migrations (name text PRIMARY KEY, applied_at timestamptz DEFAULT now())"
    )
    applied = {row["name"] for row in await conn.fetch("SELECT name FROM schema_migrations")}
    if unknown := applied - scripts.keys():
        raise StartupError(
            f"This database belongs to a newer release of Relevo (it has migration {min(unknown)}). "
            "Upgrade Relevo, or restore a backup made with this release."
        )
    for name in sorted(scripts.keys() - applied):
        await conn.execute(scripts[name])
        await conn.execute("INSERT INTO schema_migrations (name) VALUES ($1)", name)
