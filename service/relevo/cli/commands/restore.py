"""Put a backup into a new data folder or an empty database."""

import asyncio
from contextlib import nullcontext
from pathlib import Path

import asyncpg
import click

from relevo.base.backups import Manifest
from relevo.base.embedded_postgres import embedded_postgres
from relevo.base.keys import encode_master_key, master_keys, read_key_file, unwrap_service_key
from relevo.base.migrate import OLDEST_POSTGRES
from relevo.base.restoring import open_backup, restore_backup
from relevo.base.settings import Settings, read_settings, write_secret
from relevo.base.wording import utc_clock

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("restore")
@click.argument("file", type=_FILE)
@click.option("--key-file", type=_FILE, help="The master key that the service had when FILE was made. It is copied.")
@click.option(
    "--postgres",
    "major",
    type=click.IntRange(OLDEST_POSTGRES),
    help="The major version for a new embedded PostgreSQL. Default: the newest that is installed.",
)
@click.option(
    "--pause/--no-pause",
    default=True,
    help="Queues are paused, so that work done since the backup is not done again. Use --no-pause if none was.",
)
def command(file: Path, key_file: Path | None, major: int | None, pause: bool) -> None:
    """Restore FILE into RELEVO_DATABASE_URL, or else into RELEVO_DATA_DIR. It never overwrites data."""
    settings = read_settings()
    url = settings.database_url
    if major and url:
        raise click.UsageError("--postgres is for the embedded PostgreSQL, and RELEVO_DATABASE_URL is set.")
    version_file = settings.postgres_path / "data" / "PG_VERSION"
    if major and version_file.exists() and (made_by := int(version_file.read_text())) != major:
        raise click.ClickException(
            f"{settings.data_path} already has PostgreSQL {made_by}. For {major}, set RELEVO_DATA_DIR to a new folder."
        )
    try:
        with open_backup(file) as backup:
            new_key = _check_key(settings, backup.manifest, key_file)
            settings.data_path.mkdir(mode=0o700, parents=True, exist_ok=True)
            with nullcontext(url) if url else embedded_postgres(settings.postgres_path, major=major) as url:
                paused = asyncio.run(
                    restore_backup(backup, url, settings.archive_path, pause, lambda: _keep_key(settings, new_key))
                )
    except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise click.ClickException(f"The restore failed: {error}") from None
    manifest = backup.manifest
    click.echo(f"Restored {manifest.rows['items']:,} items, as of {utc_clock(manifest.made_at)}.")
    click.echo(f"The master key is in {settings.master_key_place}.")
    click.echo("Items added since then are gone. Work done since then, payments included, is waiting again.")
    if paused:
        click.echo("So these queues are now paused. Check each, then run `relevo queues resume NAME`:")
        click.echo("\n".join(f"  {name}" for name in paused))


def _keep_key(settings: Settings, key: bytes | None) -> None:
    if key:
        write_secret(settings.master_key_path, encode_master_key(key) + "\n")


def _check_key(settings: Settings, manifest: Manifest, key_file: Path | None) -> bytes | None:
    """Gives the key if it has yet to be put where the service will look for it."""
    if known := master_keys(settings):
        if unwrap_service_key(manifest.wrapped_key, known):
            return None
        raise click.ClickException(
            f"The key in {settings.master_key_place} is not this backup's master key. Nothing was changed. "
            "Restore into a new data folder, with the key that the service had when the backup was made."
        )
    if key_file is None:
        raise click.ClickException(
            "A backup does not hold its master key. Give it with --key-file (it is `master.key` in the old data "
            "folder), RELEVO_MASTER_KEY or RELEVO_MASTER_KEY_FILE. Nothing was changed."
        )
    key = read_key_file(key_file)
    if not (key and unwrap_service_key(manifest.wrapped_key, [key])):
        raise click.ClickException(
            f"{key_file} is not the master key that the service had when this backup was made. Nothing was changed."
        )
    return key
