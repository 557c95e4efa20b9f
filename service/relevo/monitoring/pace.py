"""How fast a queue's robots really work, measured on its latest attempts."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from statistics import fmean, median
from typing import NamedTuple

from relevo.base.database import Connection

SAMPLE = 1_000
LATELY_SECONDS = 90  # A robot that rests for longer between items was away, not slow.


class Attempt(NamedTuple):
    """Times are in seconds from now."""

    account_id: int
    available: float
    started: float
    finished: float
    is_retry: bool
    retryable: bool  # It failed in a way that the policy retries, while retries are left.


@dataclass
class Pace:
    seconds: list[float]  # What each attempt cost its robot, shortest first.
    failures: tuple[tuple[float, int], ...]  # Retryable failures and attempts: of first attempts, then of retries.
    delays: list[float]  # The wait before each retry that the policy allows.

    @cached_property
    def mean(self) -> float:
        return max(fmean(self.seconds), 1e-6) if self.seconds else 0

    @cached_property
    def deviation(self) -> float:
        return math.sqrt(sum((each - self.mean) ** 2 for each in self.seconds) / max(1, len(self.seconds) - 1))

    @cached_property
    def doubt(self) -> float:
        """The mean's standard error, as a share of it."""
        return self.deviation / self.mean / math.sqrt(len(self.seconds))

    @cached_property
    def attempts_left(self) -> list[float]:
        """How many attempts a chain can expect, by its retry number. The last entry holds from there on."""
        first, later = (failed / max(1, attempts) for failed, attempts in self.failures)
        expected = [1.0]
        for number in reversed(range(len(self.delays))):
            expected.insert(0, 1 + (later if number else first) * expected[0])
        return expected

    @cached_property
    def _sums(self) -> list[float]:
        return [0, *accumulate(self.seconds)]

    def remaining(self, elapsed: float) -> float:
        """What a running item can expect, going by the attempts that lasted longer."""
        shorter = bisect_right(self.seconds, elapsed)
        longer = len(self.seconds) - shorter
        return (self._sums[-1] - self._sums[shorter]) / longer - elapsed if longer else self.mean


def measure_pace(attempts: Sequence[Attempt], delays: list[float]) -> Pace:
    rests = [rest for own in _by_account(attempts).values() for rest in _rests(own) if rest < LATELY_SECONDS]
    rest = median(rests) if rests else 0
    retries = [attempt for attempt in attempts if attempt.is_retry]
    firsts = [attempt for attempt in attempts if not attempt.is_retry] or attempts
    failed_firsts, failed_retries = (sum(attempt.retryable for attempt in kind) for kind in (firsts, retries))
    # Retries may not have come up yet. Two made-up ones stand in: one like a first attempt, and one a toss-up.
    made_up = failed_firsts / max(1, len(firsts)) + 0.5
    return Pace(
        sorted(attempt.finished - attempt.started + rest for attempt in attempts),
        ((failed_firsts, len(firsts)), (failed_retries + made_up, len(retries) + 2)),
        delays,
    )


def count_robots(held_by_account: dict[int, int], attempts: Sequence[Attempt]) -> int:
    """Several programs may share an account, so each counts for as many items as it has lately held at once."""
    lately = _by_account(attempt for attempt in attempts if attempt.finished > -LATELY_SECONDS)
    return sum(
        max(1, held, *accumulate(1 if starts else -1 for _, starts, _ in _events(lately[account_id])))
        for account_id, held in held_by_account.items()
    )


def _by_account(attempts: Iterable[Attempt]) -> defaultdict[int, list[Attempt]]:
    grouped = defaultdict(list)
    for attempt in attempts:
        grouped[attempt.account_id].append(attempt)
    return grouped


def _events(attempts: list[Attempt]) -> list[tuple[float, bool, float]]:
    starts = [(attempt.started, True, attempt.available) for attempt in attempts]
    return sorted([*starts, *((attempt.finished, False, 0.0) for attempt in attempts)])


def _rests(attempts: list[Attempt]) -> Iterable[float]:
    """The time from one result to the next claim, when that next item was already waiting."""
    free_since: list[float] = []
    for at, starts, available in _events(attempts):
        if not starts:
            free_since.append(at)
        elif free_since and available <= (since := free_since.pop()):
            yield at - since


# A lease that ran out says nothing of how long the work takes.
_ATTEMPTS = """
    SELECT r.account_id, date_part('epoch', greatest(i.created_at, i.defer_until) - now()),
        date_part('epoch', r.started_at - now()), date_part('epoch', r.finished_at - now()), i.retry_number > 0,
        r.outcome = 'application' AND NOT r.outcome_unknown AND r.error_code IS DISTINCT FROM 'stopped'
            AND retry_delay(coalesce(i.retry, q.retry), 0, false, r.error_code) IS NOT NULL AS retryable,
        r.item_id
    FROM (
            SELECT * FROM results WHERE queue_id = $1 AND outcome <> 'expired' AND finished_at < 'infinity'
            ORDER BY finished_at DESC LIMIT $2
        ) AS r,
        LATERAL (SELECT * FROM items WHERE id = r.item_id OFFSET 0) AS i, queues q
    WHERE q.id = $1 ORDER BY r.finished_at DESC
"""
_DELAYS = """
    SELECT delay FROM items i JOIN queues q ON q.id = i.queue_id JOIN results r USING (queue_id),
        generate_series(0, 49) AS number, retry_delay(coalesce(i.retry, q.retry), number, false, r.error_code) AS delay
    WHERE i.id = $1 AND r.item_id = $1 AND delay IS NOT NULL ORDER BY number
"""


async def read_attempts(conn: Connection, queue_id: int) -> tuple[list[Attempt], list[float]]:
    """The latest attempts, and the delays of the policy that applies to the latest failure among them."""
    rows = await conn.fetch(_ATTEMPTS, queue_id, SAMPLE)
    failed_id = next((row["item_id"] for row in rows if row["retryable"]), None)
    delays = [row[0] for row in await conn.fetch(_DELAYS, failed_id)] if failed_id else []
    return [Attempt(*row[:-1]) for row in rows], delays
