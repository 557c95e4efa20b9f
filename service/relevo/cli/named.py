"""The subcommands that are the same for everything that is found by its name."""

import click

from relevo.cli.output import json_option, print_done, print_record
from relevo.cli.remote import Remote, segment


def show_command(url: str, help: str) -> click.Command:
    @click.command(help=help)
    @click.argument("name")
    @json_option
    def show(name: str, as_json: bool) -> None:
        print_record(Remote().call("GET", f"{url}/{segment(name)}"), as_json)

    return show


def rename_command(url: str, help: str) -> click.Command:
    @click.command(help=help)
    @click.argument("name")
    @click.argument("new_name")
    @json_option
    def rename(name: str, new_name: str, as_json: bool) -> None:
        renamed = Remote().call("PATCH", f"{url}/{segment(name)}", {"name": new_name})
        print_done(renamed, f"Renamed {name} to {new_name}.", as_json)

    return rename


def delete_command(url: str, help: str, question: str | None = None) -> click.Command:
    @click.command(help=help)
    @click.argument("name")
    @json_option
    def delete(name: str, as_json: bool) -> None:
        reply = Remote().call("DELETE", f"{url}/{segment(name)}")
        print_done(reply, f"Deleted {name}.", as_json)

    return click.confirmation_option(prompt=question)(delete) if question else delete
