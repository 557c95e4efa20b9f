import asyncio

from click.testing import CliRunner

from relevo.cli.commands.queues import command


async def test_settings_as_people_type_them_work_or_get_a_message(service, admin, tmp_path):
    await admin.queue()

    async def show(name="q", url=service.url, token=admin.token):
        env = {"RELEVO_URL": url, "RELEVO_TOKEN": token, "RELEVO_DATA_DIR": str(tmp_path)}
        return (await asyncio.to_thread(CliRunner().invoke, command, ["show", name], env=env)).output

    assert "lease_seconds" in await show(url=f"{service.url}\r", token=f"{admin.token}\r")
    assert "is not a name" in await show("")
    assert "check RELEVO_URL" in await show(url="http://127.0.0.1:port")
    refusal = await show(token=f"“{admin.token}”")
    assert "check RELEVO_TOKEN" in refusal and admin.token not in refusal
