"""Print the configuration as a YAML file."""

import click

from relevo.cli.remote import Remote


@click.command("export")
def command() -> None:
    """Print the folders, roles, queues and other objects that you see, in the form that `relevo apply` reads."""
    with Remote().stream("GET", "/configuration") as reply:
        click.echo(reply.read(), nl=False)
