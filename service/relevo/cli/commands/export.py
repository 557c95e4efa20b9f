"""Print the configuration as a YAML file."""

import click

from relevo.cli.remote import Remote


@click.command("export")
@click.option("--no-properties", is_flag=True, help="Leave out the queues' properties.")
def command(no_properties: bool) -> None:
    """Print the folders, roles, queues and other objects that you see, in the form that `relevo apply` reads."""
    with Remote().stream("GET", f"/configuration?properties={str(not no_properties).lower()}") as reply:
        click.echo(reply.read(), nl=False)
