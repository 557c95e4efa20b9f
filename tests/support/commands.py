"""Runs the `relevo` command against a service in the test's event loop."""

import asyncio
import json

from click.testing import CliRunner

from relevo.cli.main import main


async def relevo(service, *arguments, input=None, token=None, fails=False):
    """Its output; parsed, when `--json` is among the arguments."""
    env = {"RELEVO_URL": service.url, "RELEVO_TOKEN": token or service.admin.token}
    result = await asyncio.to_thread(
        CliRunner().invoke, main, list(map(str, arguments)), input=input, env=env, catch_exceptions=False
    )
    assert (result.exit_code != 0) == fails, result.output
    return json.loads(result.stdout) if "--json" in arguments and not fails else result.output
