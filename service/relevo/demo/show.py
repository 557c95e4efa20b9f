"""Sets the demo's queues up, uploads its file, and runs its robots until it is stopped."""

import asyncio
import shlex
import shutil
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.resources import as_file, files
from pathlib import Path

import httpx
from rich.console import Console
from rich.live import Live

from relevo.base.errors import StartupError
from relevo.demo import robots
from relevo.demo.arrivals import keep_adding
from relevo.demo.server import Server
from relevo.demo.view import View
from relevo_client import AsyncClient, AsyncItem, RelevoError, Unreachable

Handler = Callable[[AsyncItem], Awaitable[object]]

REFRESH_SECONDS = 0.5
CONFIGURATION = ("queues.yaml", "schedules.yaml", "night_shift.yaml")
ROBOTS: dict[str, tuple[list[str], Handler]] = {
    "invoice-robot-1": (["invoices"], robots.post_invoice),
    "invoice-robot-2": (["invoices"], robots.post_invoice),
    "invoice-robot-3": (["invoices"], robots.post_invoice),
    "refund-robot": (["refunds"], robots.pay_refund),
    "job-robot-1": (list(robots.PROCESSES), robots.run_process),
    "job-robot-2": (list(robots.PROCESSES), robots.run_process),
}


def set_up(server: Server) -> dict[str, str]:
    """Gives each robot's token."""
    headers = {"Authorization": f"Bearer {server.admin_token}"}
    with httpx.Client(base_url=f"{server.url}/api/v1", headers=headers, timeout=120, trust_env=False) as admin:
        try:
            for name in CONFIGURATION:
                admin.post("/configuration", content=(files(__package__) / name).read_bytes()).raise_for_status()
            link = admin.post("/people/admin/setup-link").raise_for_status().json()
            admin.post("/setup", json={"token": link["token"], "password": server.admin_password}).raise_for_status()
            admin.post("/schedules/express-orders/run").raise_for_status()
            return {
                name: admin.post("/robots", json={"name": name}).raise_for_status().json()["token"] for name in ROBOTS
            }
        except httpx.HTTPStatusError as error:
            raise StartupError(f"The demo could not be set up: {error.response.text}") from None


def ways_in(server: Server) -> str:
    beside_python = Path(sys.executable).with_name("relevo")
    relevo = "relevo" if shutil.which("relevo") == str(beside_python) else shlex.quote(str(beside_python))
    return f"""
Relevo is at {server.url}, on data that goes when you press Ctrl-C.

Open the console: {server.url}/sign-in#admin:{server.admin_password}

The API reference is at {server.url}/docs. To try it from another terminal:

  export RELEVO_URL={server.url} RELEVO_TOKEN={server.admin_token}
  {relevo} queues list
  curl -H "Authorization: Bearer $RELEVO_TOKEN" "$RELEVO_URL/api/v1/queues/invoices/items?status=failed"
"""


async def perform(server: Server, tokens: dict[str, str], console: Console, once: bool) -> None:
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    async with AsyncClient(server.url, server.admin_token, patience=1) as admin:
        with as_file(files(__package__) / "invoices.csv") as path:
            report = await admin.upload("invoices", path)
        console.out(f"Uploaded invoices.csv: {report['added']} invoices. {len(tokens)} robots are at work.\n")
        cast = [asyncio.create_task(_robot(server.url, tokens[name], *ROBOTS[name], console)) for name in tokens]
        cast.append(asyncio.create_task(keep_adding(admin)))
        try:
            with Live(console=console, auto_refresh=False) as live:
                view = View(console, live, admin, report["batch_id"])
                while not stopped.is_set() and not (once and view.upload_is_done):
                    server.check()
                    with suppress(Unreachable):
                        await view.refresh()
                    await asyncio.sleep(REFRESH_SECONDS)
        finally:
            for task in cast:
                task.cancel()
            await asyncio.gather(*cast, return_exceptions=True)


async def _robot(url: str, token: str, queues: list[str], handler: Handler, console: Console) -> None:
    async with AsyncClient(url, token) as client:
        try:
            await client.work(queues, handler, signals=False)
        except RelevoError as refusal:
            console.out(f"A robot of {', '.join(queues)} stopped: {refusal}")
