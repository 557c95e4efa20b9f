"""Puts a backup (see backups.py) into an empty database, in one transaction."""

import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import msgspec

from relevo.base.backups import ARCHIVE, MANIFEST, PORTABLE_TEXT, TABLES, Manifest, quoted
from relevo.base.database import Connection, open_database
from relevo.base.errors import StartupError
from relevo.base.files import whole_file
from relevo.base.migrate import apply_migrations, released_migrations

_FOREIGN_KEYS = """
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
        format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE contype = 'f' AND connamespace = current_schema()::regnamespace
"""


@dataclass
class Backup:
    manifest: Manifest
    files: zipfile.ZipFile


@contextmanager
def open_backup(path: Path) -> Iterator[Backup]:
    try:
        with zipfile.ZipFile(path) as files:
            manifest = msgspec.json.decode(files.read(MANIFEST), type=Manifest)
            if unknown := set(manifest.migrations) - released_migrations().keys():
                raise StartupError(f"{path} was made by a newer release (it has {min(unknown)}). Upgrade Relevo.")
            yield Backup(manifest, files)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, msgspec.DecodeError) as error:
        raise StartupError(f"{path} is damaged, or is not a Relevo backup ({error}). Nothing was restored.") from None


async def restore_backup(
    backup: Backup, database_url: str, archive_path: Path, pause: bool, before_commit: Callable[[], None] = lambda: None
) -> list[str]:
    """Gives the names of the queues that it paused.

    The data stays in the shape of its own release; the next start migrates it, as after any upgrade.
    """
    async with open_database(database_url, 1, "relevo restore") as db, db.transaction() as conn:
        if await conn.fetchval("SELECT to_regclass('schema_migrations')"):
            raise StartupError(
                "This database already holds Relevo's data, and a restore never overwrites. "
                "Set RELEVO_DATA_DIR to a new folder, or RELEVO_DATABASE_URL to an empty database."
            )
        await conn.execute(PORTABLE_TEXT)
        scripts = released_migrations()
        await apply_migrations(conn, {name: scripts[name] for name in backup.manifest.migrations})
        await _load_tables(conn, backup)
        for name, value in backup.manifest.sequences.items():
            await conn.execute("SELECT setval($1::text::regclass, $2)", quoted(name), value)
        await conn.execute(f"ANALYZE {', '.join(map(quoted, backup.manifest.columns))}")
        paused = await _pause_queues(conn) if pause else []
        _unpack_archives(backup.files, archive_path)
        before_commit()
    return paused


async def _pause_queues(conn: Connection) -> list[str]:
    """The settings are changed as text, since jsonb would reorder a schema's properties."""
    queues = await conn.fetch(
        "SELECT id, name, settings::text FROM queues WHERE paused IS NOT TRUE AND deleted_at IS NULL ORDER BY name_key"
    )
    for queue in queues:
        settings = msgspec.json.decode(queue["settings"], type=dict[str, msgspec.Raw]) | {"paused": True}
        text = msgspec.json.encode(settings).decode()
        await conn.execute("UPDATE queues SET settings = $2::text::json WHERE id = $1", queue["id"], text)
    return [queue["name"] for queue in queues]


async def _load_tables(conn: Connection, backup: Backup) -> None:
    """Foreign keys are checked at the end, so the tables' order does not matter."""
    foreign_keys = await conn.fetch(_FOREIGN_KEYS)
    for drop, _ in foreign_keys:
        await conn.execute(drop)
    for table, columns in backup.manifest.columns.items():
        await conn.execute(f"ALTER TABLE {quoted(table)} DISABLE TRIGGER USER; TRUNCATE {quoted(table)}")
        with backup.files.open(TABLES + table) as rows:
            await conn.copy_to_table(table, columns=columns, source=cast(BinaryIO, rows))
        await conn.execute(f"ALTER TABLE {quoted(table)} ENABLE TRIGGER USER")
    for _, add in foreign_keys:
        await conn.execute(add)


def _unpack_archives(files: zipfile.ZipFile, folder: Path) -> None:
    for name in files.namelist():
        if not name.startswith(ARCHIVE):
            continue
        path = (folder / name.removeprefix(ARCHIVE)).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise zipfile.BadZipFile(f"{name} lies outside the archive folder")
        if not path.exists():  # A shared archive folder has it already.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            with files.open(name) as packed, whole_file(path) as file:
                shutil.copyfileobj(packed, file)
