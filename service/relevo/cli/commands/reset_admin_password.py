"""Set a new password for an admin who has lost theirs."""

import click

from relevo.cli.remote import Remote, segment


@click.command("reset-admin-password")
@click.argument("name", required=False)
@click.password_option(prompt="New password", help="Asked for unless given.")
def command(name: str | None, password: str) -> None:
    """Set NAME's password and end their sessions.

    On the server's machine it needs no token, and NAME is the first admin unless given.
    """
    remote = Remote()
    name = name or remote.call("GET", "/me")["name"]
    link = remote.call("POST", f"/people/{segment(name)}/setup-link")
    session = remote.call("POST", "/setup", {"token": link["token"], "password": password})
    with remote.stream("DELETE", "/sessions/current", headers={"Authorization": f"Bearer {session['token']}"}):
        click.echo(f"{name} can now sign in with the new password.")
