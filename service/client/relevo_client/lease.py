"""A robot's hold on the item that it is working, shared by the handler and the heartbeat thread.

A stop interrupts the handler once, and never inside one of the library's own calls. Past the point of no return the
handler is left to finish, because its success still counts: only a stop whose grace has also run out interrupts it.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from relevo_client.connection import Connection, GiveUp, log
from relevo_client.errors import Interrupted, RelevoError
from relevo_client.wire import Claimed, decode_heartbeat, encode

BEAT_SECONDS = 3  # Also how long a person's stop may take to reach the handler.
NOTES_SECONDS = 0.5
ANSWER_SECONDS = 10
NOTES_PER_BEAT = 1_000
GONE = frozenset({401, 403, 404})
STOP_REASONS = {
    "timeout": "The item ran past its timeout.",
    "stopped": "The item was stopped.",
    "shutdown": "The robot was told to stop at once.",
    "lease_lost": "The robot's lease on the item was lost.",
}


class Lease:
    def __init__(self, claimed: Claimed, asked_at: float) -> None:
        self.claimed = claimed
        self.lock = threading.RLock()
        self.stop_code: str | None = None
        self.lost = False
        self.past_no_return = False
        self.progress: str | None = None
        self.notes: list[tuple[str, dict[str, Any]]] = []  # Logs and steps that the service has not confirmed.
        self._sent_progress: str | None = None
        self._confirmed_notes = 0
        self._beat_at = asked_at
        self._timeout_at = time.monotonic() + (claimed.timeout_seconds or math.inf)
        self._shields = 0
        self._interrupted = False

    @property
    def reason(self) -> str:
        return STOP_REASONS[self.stop_code or "lease_lost"]

    def must_stop(self) -> bool:
        if self.stop_code is None and time.monotonic() >= self._timeout_at:
            self.stop_code = "timeout"
        stopped = self.stop_code is not None
        return (stopped and self.lost) if self.past_no_return else (stopped or self.lost)

    def interrupt_is_due(self) -> bool:
        return not self._interrupted and not self._shields and self.must_stop()

    def take_interrupt(self) -> bool:
        due = self.interrupt_is_due()
        self._interrupted |= due
        return due

    def interruption(self) -> Interrupted:
        self._interrupted = True
        return Interrupted(self.reason)

    @contextmanager
    def shielded(self) -> Iterator[None]:
        with self.lock:
            self._shields += 1
        try:
            yield
        finally:
            with self.lock:
                self._shields -= 1

    @property
    def has_news(self) -> bool:
        return not self.lost and (bool(self.notes) or self.progress != self._sent_progress)

    def beat_is_due(self) -> bool:
        period = min(NOTES_SECONDS if self.has_news else BEAT_SECONDS, self.claimed.lease_seconds / 4)
        return not self.lost and time.monotonic() - self._beat_at >= period

    async def beat(self, connection: Connection, give_up: GiveUp, **fields: object) -> None:
        self._beat_at = time.monotonic()
        body = encode({"lease": self.claimed.lease, **fields})
        path = f"/items/{self.claimed.id}/heartbeat"
        try:
            reply = await connection.call("POST", path, body, give_up=give_up, seconds=ANSWER_SECONDS)
        except RelevoError as refusal:
            self.lost |= refusal.code == "lease_lost" or refusal.status in GONE
            self.stop_code = refusal.problem.get("stop_reason") or self.stop_code
            raise
        self.stop_code = decode_heartbeat(reply).stop_reason or self.stop_code

    async def send_news(self, connection: Connection, give_up: GiveUp) -> None:
        """Both threads may send the same notes: they carry their own times, so the service keeps each once."""
        with self.lock:
            progress, first, notes = self.progress, self._confirmed_notes, self.notes[:NOTES_PER_BEAT]
        fields = {name: [note for kind, note in notes if kind == name] for name in ("logs", "steps")}
        try:
            await self.beat(
                connection, give_up, progress=None if progress == self._sent_progress else progress, **fields
            )
        except RelevoError as refusal:
            if not self.lost:
                log.warning("Item %d: a heartbeat was refused: %s", self.claimed.id, refusal)
        with self.lock:
            newly_confirmed = max(first + len(notes) - self._confirmed_notes, 0)
            del self.notes[:newly_confirmed]
            self._confirmed_notes += newly_confirmed
            self._sent_progress = progress
