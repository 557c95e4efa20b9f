"""A backup is a zip file: a manifest, each table in COPY's text format from one snapshot, and the archive files.

The schema is not in it. A restore rebuilds that from the migrations which the manifest names, so a backup moves
between PostgreSQL versions and needs none of PostgreSQL's programs. The master key is not in it either.
"""

import zipfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, Literal, cast

import msgspec

from relevo.base.database import Connection, open_database
from relevo.base.errors import StartupError
from relevo.base.files import whole_file
from relevo.base.migrate import lift_time_limits

MANIFEST, TABLES, ARCHIVE = "manifest.json", "tables/", "archive/"
PORTABLE_TEXT = "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3"

_COLUMNS = """
    SELECT relname, array_agg(attname::text ORDER BY attnum) FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND relpersistence = 'p'
        AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
    GROUP BY relname ORDER BY relname
"""
_SEQUENCES = """
    SELECT sequencename, last_value FROM pg_sequences
    WHERE schemaname = current_schema() AND last_value IS NOT NULL ORDER BY 1
"""


class Manifest(msgspec.Struct):
    format: Literal["relevo backup 1"]
    made_at: datetime
    wrapped_key: bytes  # Lets a restore test the master key before it changes anything.
    migrations: list[str]
    columns: dict[str, list[str]]
    rows: dict[str, int]
    sequences: dict[str, int]
    missing_archives: list[str]  # Listed in the database, but not on the machine that made the backup.


async def write_backup(database_url: str, archive_path: Path, target: Path) -> Manifest:
    """Safe while the service runs."""
    async with open_database(database_url, 1, "relevo backup") as db, db.connection() as conn, _snapshot(conn):
        columns = {table: names for table, names in await conn.fetch(_COLUMNS)}  # noqa: C416
        with whole_file(target) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as backup:
            manifest = Manifest(
                format="relevo backup 1",
                made_at=await conn.fetchval("SELECT now()"),
                wrapped_key=await conn.fetchval("SELECT wrapped_key FROM service"),
                migrations=await conn.fetchval("SELECT array_agg(name ORDER BY name) FROM schema_migrations"),
                columns=columns,
                rows={table: await _copy_out(conn, backup, table, names) for table, names in columns.items()},
                sequences={name: value for name, value in await conn.fetch(_SEQUENCES)},  # noqa: C416
                missing_archives=[],
            )
            for (name,) in await conn.fetch("SELECT file FROM archives ORDER BY file"):
                try:
                    backup.write(archive_path / name, ARCHIVE + name, zipfile.ZIP_STORED)
                except FileNotFoundError:
                    manifest.missing_archives.append(name)
            backup.writestr(MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
    return manifest


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


@asynccontextmanager
async def _snapshot(conn: Connection) -> AsyncIterator[None]:
    """A table that an upgrade rewrites looks empty to an older snapshot, so the locks come before any query."""
    tables = [table for table, _ in await conn.fetch(_COLUMNS)]
    if "schema_migrations" not in tables:
        raise StartupError("This database holds no Relevo data, so there is nothing to back up.")
    async with conn.transaction(isolation="repeatable_read", readonly=True):
        await lift_time_limits(conn)
        await conn.execute(f"{PORTABLE_TEXT}; LOCK {', '.join(map(quoted, tables))} IN ACCESS SHARE MODE")
        yield


async def _copy_out(conn: Connection, backup: zipfile.ZipFile, table: str, columns: list[str]) -> int:
    with backup.open(TABLES + table, "w", force_zip64=True) as member:
        status = await conn.copy_from_table(table, columns=columns, output=cast(BinaryIO, member))
    return int(status.split()[1])
