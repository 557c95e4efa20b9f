"""How the admin commands reach the service."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click
import httpx
import msgspec

from relevo.base.settings import read_settings

DEFAULT_URL = "http://127.0.0.1:8420"
PAGE = 1_000

# Decimals are kept as their text, so that 1.10 is printed and sent on as 1.10.
_decoder = msgspec.json.Decoder(float_hook=lambda text: msgspec.Raw(text.encode()))


def segment(name: str) -> str:
    """A name as one part of a URL's path."""
    if name in ("", ".", ".."):  # Each would lead to another route.
        raise click.UsageError(f"{name!r} is not a name.")
    return quote(name, safe="")


def parse_json(text: str | bytes, what: str) -> Any:
    try:
        return _decoder.decode(text)
    except msgspec.DecodeError as error:
        raise click.UsageError(f"{what} is not valid JSON: {error}") from None


class Remote:
    def __init__(self) -> None:
        settings = read_settings()
        local_url = _read(settings.url_path)
        self.url = (settings.url or local_url or DEFAULT_URL).strip().rstrip("/")
        self.is_local = self.url == local_url
        # The data folder's token goes only to the data folder's own service.
        token = settings.token or settings.admin_token or (self.is_local and _read(settings.admin_token_path))
        if not token:
            raise click.ClickException(
                f"No token for {self.url}. Start the service here with `relevo serve`, "
                "or set RELEVO_URL and RELEVO_TOKEN."
            )
        token = token.strip()
        if not (token.isascii() and token.isprintable()):
            raise click.ClickException("The token holds a character that no token has; check RELEVO_TOKEN.")
        try:
            base_url = httpx.URL(f"{self.url}/api/v1")
        except httpx.InvalidURL as error:
            raise click.ClickException(f"{self.url} is not an address ({error}); check RELEVO_URL.") from None
        self._http = httpx.Client(
            base_url=base_url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(None, connect=10),
            trust_env=not self.is_local,
        )

    @contextmanager
    def stream(self, method: str, path: str, accept: int = 200, **options: Any) -> Iterator[httpx.Response]:
        """`accept` is a failure status whose body is a report rather than a problem."""
        try:
            with self._http.stream(method, path, **options) as reply:
                is_report = reply.status_code == accept and "problem" not in reply.headers.get("content-type", "")
                if not (reply.is_success or is_report):
                    raise click.ClickException(_detail(reply))
                yield reply
        except httpx.TransportError as error:
            raise click.ClickException(f"Cannot reach Relevo at {self.url}: {error}") from None

    def call(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        content = None if body is None else msgspec.json.encode(body)
        params = {name: value for name, value in query.items() if value is not None}
        with self.stream(
            method, path, content=content, params=params, headers={"Content-Type": "application/json"}
        ) as reply:
            return _decoder.decode(reply.read()) if reply.status_code != 204 else None

    def each(self, path: str, at_most: int | None = None, **query: Any) -> list[Any]:
        """The entries of a list, through as many pages as it takes."""
        return list(islice(self._entries(path, min(at_most or PAGE, PAGE), query), at_most))

    def _entries(self, path: str, limit: int, query: dict[str, Any]) -> Iterator[Any]:
        cursor = None
        while True:
            page = self.call("GET", path, limit=limit, cursor=cursor, **query)
            yield from page["items"]
            if not (cursor := page["next_cursor"]):
                return


def _read(path: Path) -> str | None:
    try:
        return path.read_text().strip()
    except OSError:
        return None


def _detail(reply: httpx.Response) -> str:
    try:
        return str(json.loads(reply.read())["detail"])
    except (ValueError, LookupError, TypeError):
        return f"{reply.url} answered {reply.status_code} {reply.reason_phrase}. Is RELEVO_URL right?"
