"""Write all of the service's data to one file."""

import asyncio
from contextlib import nullcontext
from pathlib import Path

import asyncpg
import click

from relevo.base.backups import write_backup
from relevo.base.embedded_postgres import existing_postgres
from relevo.base.keys import master_keys, unwrap_service_key
from relevo.base.settings import Settings, read_settings
from relevo.base.wording import utc_clock


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Write the database and the archive files to FILE, whether or not the service is running.

    Run it with the service's own settings. The master key is not in FILE: keep a copy of it elsewhere.
    """
    settings = read_settings()
    if file.exists():
        raise click.ClickException(f"{file} already exists; choose another name.")
    url = settings.database_url
    try:
        with nullcontext(url) if url else existing_postgres(settings.postgres_path) as url:
            manifest = asyncio.run(write_backup(url, settings.archive_path, file))
    except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise click.ClickException(f"No backup was made: {error}") from None
    click.echo(f"Wrote {file}: {manifest.rows['items']:,} items, as of {utc_clock(manifest.made_at)}.")
    if missing := manifest.missing_archives:
        click.echo(f"Left out {len(missing):,} archive files that are not in {settings.archive_path}: {missing[0]}...")
    click.echo("The master key is NOT in the backup, and the backup cannot be restored without it.")
    click.echo(_where_the_key_is(settings, manifest.wrapped_key))


def _where_the_key_is(settings: Settings, wrapped_key: bytes) -> str:
    place = settings.master_key_place
    if unwrap_service_key(wrapped_key, master_keys(settings)):
        return f"The key is in {place}. Keep a copy of it, apart from the backup."
    return f"The key is not in {place}. Find the one that the servers use, and keep a copy apart from the backup."
