"""List and read the archives that retention has written."""

import base64
import glob
import re
import sys
from functools import partial
from pathlib import Path

import click
import msgspec

from relevo.base.errors import Problem
from relevo.base.keys import Cipher, master_keys, read_key_file, unwrap_service_key
from relevo.base.settings import read_settings
from relevo.cli.options import filter_option
from relevo.cli.output import json_option, print_rows
from relevo.cli.remote import Remote, segment
from relevo.retention.archive_files import SUFFIX, read_records


@click.group("archives")
def command() -> None:
    """List and read the archives that retention has written."""


@command.command("list")
@click.argument("queue")
@filter_option
@json_option
def list_archives(queue: str, filter: str | None, as_json: bool) -> None:
    """List a queue's archive files."""
    columns = {"Id": "id", "Items": "items", "From": "finished_from", "To": "finished_to", "File": "file"}
    archives = Remote().each(f"/queues/{segment(queue)}/archives", filter=filter)
    print_rows(archives, columns | {"Server": "server"}, as_json, "No archives.")


@command.command()
@click.argument("queue")
@click.argument("archive_id", type=int)
def get(queue: str, archive_id: int) -> None:
    """Print all of an archive's records, through the service, one JSON object a line."""
    with Remote().stream("GET", f"/queues/{segment(queue)}/archives/{archive_id}") as reply:
        for piece in reply.iter_bytes():
            sys.stdout.buffer.write(piece)


@command.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--attachments", type=click.Path(file_okay=False, path_type=Path), help="Save the files in this folder.")
@click.option(
    "--key-file",
    "key_files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An earlier master key, for files written before a rotation. Repeat it for more.",
)
def read(paths: tuple[Path, ...], attachments: Path | None, key_files: tuple[Path, ...]) -> None:
    """Print the records of archive files, or folders of them. It needs no service; if encrypted, the master key."""
    try:
        for path in paths:
            for file in sorted(path.rglob(f"*{SUFFIX}")) if path.is_dir() else [path]:
                _read(file, attachments, key_files)
    except Problem as problem:
        raise click.ClickException(problem.detail) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise click.ClickException(str(error)) from None


def _read(file: Path, folder: Path | None, key_files: tuple[Path, ...]) -> None:
    saved: dict[int, Path] = {}
    for line in read_records(file, partial(_service_cipher, file, key_files)):
        if not line.startswith(b'{"chunk"'):
            sys.stdout.buffer.write(line)
        if folder and line.startswith(b'{"attachment"'):
            attachment = msgspec.json.decode(line)["attachment"]
            name = re.sub(r"[^\w. -]", "_", attachment["file"]["name"])[-50:]  # A robot chose it.
            folder.mkdir(parents=True, exist_ok=True)
            saved[attachment["id"]] = folder / f"{attachment['item_id']:d}-{attachment['id']:d}-{name}"
            saved[attachment["id"]].write_bytes(b"")
        elif folder and line.startswith(b'{"chunk"'):
            chunk = msgspec.json.decode(line)["chunk"]
            with saved[chunk["attachment_id"]].open("ab") as target:
                target.write(base64.b64decode(chunk["bytes"]))


def _service_cipher(file: Path, key_files: tuple[Path, ...], wrapped: bytes) -> Cipher:
    """A rotation leaves the earlier keys beside the current one."""
    settings = read_settings()
    earlier = settings.master_key_path.parent.glob(f"{glob.escape(settings.master_key_path.name)}.until-*")
    keys = [*master_keys(settings), *filter(None, map(read_key_file, [*key_files, *earlier]))]
    if key := unwrap_service_key(wrapped, keys):
        return Cipher(key)
    raise click.ClickException(
        f"{file.name} is encrypted. Pass --key-file with the master key that was in use when it was written, "
        "or read it through the service with `relevo archives get`."
    )
