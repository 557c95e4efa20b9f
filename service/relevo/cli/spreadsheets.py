"""Saves a spreadsheet that the service sends."""

from pathlib import Path

import click
import httpx

output_path = click.Path(dir_okay=False, writable=True, path_type=Path)


def format_of(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in (".csv", ".xlsx"):
        raise click.UsageError(f"{path} must end in .csv or .xlsx.")
    return suffix[1:]


def save(reply: httpx.Response, path: Path) -> None:
    """The file appears only once it is whole."""
    partial = path.with_name(f"{path.name}.part")
    try:
        with partial.open("wb") as file:
            file.writelines(reply.iter_bytes())
        partial.replace(path)
    except OSError as error:
        raise click.FileError(str(path), error.strerror) from None
    finally:
        partial.unlink(missing_ok=True)
    click.echo(f"Saved {path}.", err=True)
