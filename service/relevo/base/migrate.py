"""Applies the numbered SQL files, all or none, while other starting servers wait."""

from importlib.resources import files

from relevo.base.database import Database
from relevo.base.errors import StartupError

OLDEST_POSTGRES = 15


async def migrate(db: Database) -> None:
    scripts = {file.name: file for file in files("relevo.migrations").iterdir() if file.name.endswith(".sql")}
    async with db.transaction() as conn:
        if conn.get_server_version().major < OLDEST_POSTGRES:
            raise StartupError(f"Relevo needs PostgreSQL {OLDEST_POSTGRES} or later.")
        if await conn.fetchval("SHOW server_encoding") != "UTF8":
            raise StartupError("Relevo needs a database made with ENCODING 'UTF8'.")
        await conn.execute("SELECT pg_advisory_xact_lock(hashtext('relevo migrations'), 0)")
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
            await conn.execute(scripts[name].read_text(encoding="utf-8"))
            await conn.execute("INSERT INTO schema_migrations (name) VALUES ($1)", name)
