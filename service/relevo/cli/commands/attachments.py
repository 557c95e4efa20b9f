"""Attach files to items, and download them."""

import mimetypes
from pathlib import Path
from typing import BinaryIO

import click

from relevo.cli.item_options import item_argument
from relevo.cli.output import json_option, print_done, print_record, print_rows
from relevo.cli.remote import Remote, parse_json


@click.group("attachments")
def command() -> None:
    """Attach files to items, and download them."""


@command.command()
@item_argument
@click.argument("file", type=click.File("rb"))
@click.option("--name", help="The file's own, unless given.")
@json_option
def add(item_id: int, file: BinaryIO, name: str | None, as_json: bool) -> None:
    """Attach a file to an item."""
    name = name or Path(file.name).name
    headers = {"Content-Type": mimetypes.guess_type(name)[0] or "application/octet-stream"}
    path = f"/items/{item_id}/attachments"
    with Remote().stream("POST", path, content=file, params={"name": name}, headers=headers) as reply:
        print_record(parse_json(reply.read(), "The reply"), as_json)


@command.command("list")
@item_argument
@json_option
def list_attachments(item_id: int, as_json: bool) -> None:
    """List an item's attachments."""
    columns = {"Id": "id", "Name": "name", "Kind": "kind", "Bytes": "size", "By": "by", "At": "created_at"}
    print_rows(Remote().each(f"/items/{item_id}/attachments"), columns, as_json, "No attachments.")


@command.command()
@click.argument("attachment_id", type=int)
@click.argument("file", type=click.File("wb", lazy=True))
def download(attachment_id: int, file: BinaryIO) -> None:
    """Save an attachment as FILE; - is standard output."""
    with Remote().stream("GET", f"/attachments/{attachment_id}") as reply:
        file.writelines(reply.iter_bytes())


@command.command()
@click.argument("attachment_id", type=int)
@json_option
def delete(attachment_id: int, as_json: bool) -> None:
    """Delete an attachment for good."""
    reply = Remote().call("DELETE", f"/attachments/{attachment_id}")
    print_done(reply, "Deleted.", as_json)
