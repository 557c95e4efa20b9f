"""How producers and robots call the service, and the record that each keeps of its replies."""

import asyncio
import json
import random
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx

PATIENCE_SECONDS = 4  # Then it asks another server, while the first may still be at work on the call.


class Client:
    def __init__(self, ports: list[int], token: str, journal: Path, seed: str) -> None:
        self.random = random.Random(seed)
        self._ports = ports
        self._journal = journal.open("ab", buffering=0)  # Each line is one write, so `kill -9` tears none.
        self._http = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {token}"}, timeout=PATIENCE_SECONDS, trust_env=False
        )

    def note(self, kind: str, **facts: Any) -> None:
        self._journal.write(json.dumps({"kind": kind, **facts}).encode() + b"\n")

    async def post(self, path: str, body: object, refusals: tuple[int, ...] = ()) -> httpx.Response:
        """Repeats the call, with the same key and at any server, until it has an answer."""
        headers = {"Idempotency-Key": secrets.token_hex(16)}
        while True:
            url = f"http://127.0.0.1:{self.random.choice(self._ports)}/api/v1{path}"
            try:
                reply = await self._http.post(url, json=body, headers=headers)
            except httpx.TransportError:
                self.note("no_reply")
            else:
                if reply.is_success or reply.status_code in refusals:
                    return reply
                if reply.status_code == 503 and "retry-after" in reply.headers:
                    self.note("unavailable")
                else:
                    self.note("odd_reply", path=path, status=reply.status_code, text=reply.text[:300])
            await asyncio.sleep(self.random.uniform(0.05, 0.3))

    async def aclose(self) -> None:
        await self._http.aclose()
        self._journal.close()


def read_journals(folder: Path) -> Iterator[dict[str, Any]]:
    for path in sorted(folder.glob("*.journal")):
        for line in path.read_text().splitlines():
            yield {**json.loads(line), "journal": path.stem}
