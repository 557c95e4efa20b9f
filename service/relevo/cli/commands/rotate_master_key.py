"""Change the master key while the service runs."""

from datetime import UTC, datetime
from pathlib import Path

import click
import httpx
from filelock import FileLock

from relevo.base.keys import encode_master_key, master_keys, new_key, next_key_path, read_key_file
from relevo.base.settings import Settings, read_settings, write_secret
from relevo.cli.remote import Remote


@click.command("rotate-master-key")
@click.option(
    "--new-key-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take the new key from this file and write no files: for a key kept in the environment or a secret store.",
)
def command(new_key_file: Path | None) -> None:
    """Replace the master key. Run it where the current key is. If it is interrupted, run it again."""
    settings, remote = read_settings(), Remote()
    address = httpx.URL(remote.url)
    if address.scheme != "https" and not (remote.is_local or address.host in ("localhost", "127.0.0.1", "::1")):
        raise click.UsageError(f"The keys would travel to {remote.url} in plain text; use HTTPS, or run this there.")
    try:
        keys = master_keys(settings)
        if not keys:
            raise click.ClickException("The current key is needed: set RELEVO_MASTER_KEY or RELEVO_MASTER_KEY_FILE.")
        if new_key_file:
            _rotate(remote, keys[-1], read_key_file(new_key_file))
            click.echo(f"Rotated to the key in {new_key_file}. Keep the old one for earlier backups and archives.")
        elif settings.master_key:
            raise click.UsageError(
                "The key is in RELEVO_MASTER_KEY, which this command cannot change. Make a new one with "
                "`openssl rand -base64 32 > new.key`, and pass --new-key-file new.key."
            )
        else:
            with FileLock(f"{settings.master_key_path}.lock"):
                _rotate_file(remote, settings)
    except OSError as error:
        raise click.ClickException(f"{error}. For a key file that cannot be written, pass --new-key-file.") from None
    click.echo("Running servers carry on. Each needs the new key at its next start, so give it to any others now.")


def _rotate_file(remote: Remote, settings: Settings) -> None:
    """At every step the key that the database wants is in one of the two files, and a start tries both."""
    path, next_path = settings.master_key_path, next_key_path(settings)
    current = master_keys(settings)[-1]
    if not next_path.exists():
        write_secret(next_path, encode_master_key(new_key()) + "\n")
    _rotate(remote, current, read_key_file(next_path))
    kept = path.with_name(f"{path.name}.until-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}")
    write_secret(kept, encode_master_key(current) + "\n")
    next_path.replace(path)
    click.echo(f"Rotated to the key in {path}. Earlier backups and archives need the old one: keep {kept} safe.")


def _rotate(remote: Remote, current: bytes, new: bytes | None) -> None:
    keys = {"current_key": encode_master_key(current), "new_key": encode_master_key(new or b"")}
    remote.call("PUT", "/master-key", keys)
