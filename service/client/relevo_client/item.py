"""The item that a handler gets."""

import mimetypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar

import msgspec

from relevo_client.blocking import blocking
from relevo_client.connection import Connection
from relevo_client.errors import Postponed, RelevoError, Unreachable
from relevo_client.lease import Lease
from relevo_client.wire import sendable

T = TypeVar("T")
MAX_NOTE = 10_000
MAX_STEP_TEXT = 256
LEVELS = ("debug", "info", "warning", "error")


class BaseItem:
    """What never waits for the service. Progress, logs and steps go with the next heartbeat."""

    def __init__(self, connection: Connection, lease: Lease) -> None:
        self._connection, self._lease = connection, lease
        self._logged_at = datetime.min.replace(tzinfo=UTC)
        claimed = lease.claimed
        self.id, self.queue, self.reference = claimed.id, claimed.queue, claimed.reference
        self.key, self.retry_number = claimed.key, claimed.retry_number
        self.schedule, self.scheduled_for = claimed.schedule, claimed.scheduled_for
        self.analytics: dict[str, Any] = {}

    def __repr__(self) -> str:
        return f"<item {self.id} of {self.queue}>"

    @cached_property
    def data(self) -> dict[str, Any]:
        return self.data_as(dict[str, Any])

    def data_as(self, shape: type[T]) -> T:
        """The data as a dataclass or msgspec struct. A `Decimal` field gets the number exactly as it was sent."""
        return msgspec.json.decode(self._lease.claimed.data, type=shape)

    @cached_property
    def checkpoint(self) -> Any:
        """What this or an earlier attempt last saved, or None."""
        return msgspec.json.decode(self._lease.claimed.checkpoint)

    def as_json(self) -> bytes:
        """The item with its data exactly as it was added."""
        names: tuple[str, ...] = ("id", "queue", "reference", "data", "key", "retry_number", "checkpoint")
        if self.schedule:
            names += ("schedule", "scheduled_for")
        return msgspec.json.encode({name: getattr(self._lease.claimed, name) for name in names})

    @property
    def stop_requested(self) -> bool:
        return self._lease.stop_code is not None or self._lease.lost

    def progress(self, text: str) -> None:
        self._lease.progress = sendable(text, MAX_NOTE)

    def log(self, message: str, level: Literal["debug", "info", "warning", "error"] = "info") -> None:
        if level not in LEVELS:
            raise ValueError(f"`level` must be one of {', '.join(LEVELS)}.")
        # Two equal lines with one time would be taken for a repeat.
        self._logged_at = max(datetime.now(UTC), self._logged_at + timedelta(microseconds=1))
        line = {"message": sendable(message, MAX_NOTE), "level": level, "at": self._logged_at}
        self._lease.notes.append(("logs", line))

    @contextmanager
    def step(self, name: str, *, service: str | None = None, account: str | None = None) -> Iterator[None]:
        """Times a part of the work. The planner uses `service` and `account` to find schedules that collide."""
        if not name:
            raise ValueError("A step needs a name.")
        names = {"name": name, "service": service, "account": account}
        texts = {field: sendable(text, MAX_STEP_TEXT) for field, text in names.items() if text}
        started = datetime.now(UTC)
        try:
            yield
        finally:
            times = {"started_at": started, "finished_at": max(started, datetime.now(UTC))}
            self._lease.notes.append(("steps", {**texts, **times}))

    def postpone(self, when: datetime | timedelta | float, *, checkpoint: object = None) -> NoReturn:
        """Ends the handler and puts the item back until a time, or for a while (seconds). It costs no retry."""
        if not isinstance(when, datetime):
            when = datetime.now(UTC) + (when if isinstance(when, timedelta) else timedelta(seconds=when))
        raise Postponed(when.astimezone(UTC), checkpoint)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """A call waits through an outage for as long as the handler may go on."""
        with self._lease.shielded():
            try:
                yield
            except (RelevoError, Unreachable):
                if self._lease.must_stop():
                    raise self._lease.interruption() from None
                if not self._lease.lost:  # Past the point of no return, a lost note must not break off the work.
                    raise


class AsyncItem(BaseItem):
    async def save_checkpoint(self, checkpoint: object) -> None:
        """Returns once it is stored. A retry, or this item after a postponement, finds it in `checkpoint`."""
        with self._calling():
            await self._lease.beat(self._connection, self._lease.must_stop, checkpoint=checkpoint)
        self.checkpoint = checkpoint

    async def no_return(self) -> None:
        """Call just before the step that must not happen twice. Returns only once that is committed."""
        lease = self._lease
        with self._calling():
            if lease.past_no_return:
                return
            if lease.must_stop():
                raise lease.interruption()
            await lease.beat(self._connection, lease.must_stop, no_return=True)
            lease.past_no_return = True

    async def attach(
        self,
        content: bytes | str | os.PathLike[str],
        name: str | None = None,
        *,
        content_type: str | None = None,
        kind: Literal["recording"] | None = None,
    ) -> None:
        """Attaches bytes, or the file at a path."""
        body = content if isinstance(content, bytes) else Path(content)
        if not (name := name or (body.name if isinstance(body, Path) else None)):
            raise ValueError("Bytes need a `name` to be attached under.")
        headers = {
            "Content-Type": content_type or mimetypes.guess_type(name)[0] or "application/octet-stream",
            "Relevo-Lease": self._lease.claimed.lease,
        }
        with self._calling():
            await self._connection.call(
                "POST",
                f"/items/{self.id}/attachments",
                body,
                give_up=self._lease.must_stop,
                query={"name": name, "kind": kind},
                headers=headers,
            )


class Item(BaseItem):
    save_checkpoint = blocking(AsyncItem.save_checkpoint)
    no_return = blocking(AsyncItem.no_return)
    attach = blocking(AsyncItem.attach)
