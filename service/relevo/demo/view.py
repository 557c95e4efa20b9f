"""The demo in a terminal: a line for each thing worth telling, above live counts. All of it is read from the API."""

from collections import Counter
from typing import Any

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from relevo_client import AsyncClient

COLUMNS = {"new": "waiting", "in_progress": "running", "successful": "done", "retried": "retried", "failed": "failed"}
WORTH_TELLING = (
    "queue in ('invoices', 'refunds') "
    "and (status in ('failed', 'retried') or (status eq 'successful' and retry_number gt 0))"
)
RECENT = 50


class View:
    def __init__(self, console: Console, live: Live, client: AsyncClient, batch_id: int) -> None:
        self._console, self._live, self._client, self._batch_id = console, live, client, batch_id
        self._told: set[int] = set()
        self._tenths = 0
        self._progress: list[Text | ProgressBar] = []
        self.upload_is_done = False

    async def refresh(self) -> None:
        batch = None if self.upload_is_done else await self._items(f"batch_id eq {self._batch_id}", 1_000)
        recent = await self._items(WORTH_TELLING, RECENT)
        for item in sorted(recent, key=lambda item: item["finished_at"]):
            if item["id"] not in self._told:
                await self._tell(item)
        self._told = {item["id"] for item in recent}
        if batch is not None:
            self._show_upload(batch)
        if self._console.is_terminal:
            self._live.update(Group("", *self._progress, await self._counts()), refresh=True)

    async def _items(self, filter: str, limit: int) -> list[dict[str, Any]]:
        return list((await self._client.get("/items", filter=filter, limit=limit))["items"])

    async def _tell(self, item: dict[str, Any]) -> None:
        error = item["error"]
        if item["status"] == "successful":
            chain = (await self._client.get(f"/items/{item['id']}/chain"))["items"]
            links = [f"#{link['id']} {(link['error'] or {}).get('code') or link['status']}" for link in chain]
            label, style, text = "retry chain", "green", " -> ".join(links)
        elif item["status"] == "retried":
            label, style, text = "will retry", "yellow", error["reason"]
        elif item["outcome_unknown"]:
            label, style, text = "unknown outcome", "red", f"{error['reason']}; a person must check"
        else:
            label, style, text = f"{error['kind']} failure", "magenta", error["reason"]
        self._say(label, style, f"{item['reference'] or item['id']:<9} {text}")

    def _say(self, label: str, style: str, text: str) -> None:
        printable = "".join(filter(str.isprintable, text))
        self._console.print(Text.assemble((f"{label:<19}", style), " ", printable), soft_wrap=True)

    def _show_upload(self, batch: list[dict[str, Any]]) -> None:
        rows = Counter(item["status"] for item in batch if item["status"] != "retried")
        total = rows.total() or 1
        finished = total - rows["new"] - rows["in_progress"]
        text = f"{finished} of {total} invoices: {rows['successful']} posted, {rows['failed']} for a person to review"
        self._progress = [Text(f"invoices.csv  {text}"), ProgressBar(total, finished, width=60), Text(), Text()]
        self.upload_is_done = finished == total
        if self.upload_is_done:
            self._say("upload done", "bold green", text)
        elif not self._console.is_terminal and finished * 10 // total > self._tenths:
            self._tenths = finished * 10 // total
            self._say("progress", "", text)

    async def _counts(self) -> Table:
        table = Table("queue", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for title in COLUMNS.values():
            table.add_column(title, justify="right")
        for counts in (await self._client.get("/counts", limit=10))["items"]:
            table.add_row(Text(counts["queue"]), *(f"{counts[status]:,}" for status in COLUMNS))
        return table
