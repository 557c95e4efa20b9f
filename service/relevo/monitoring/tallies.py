"""Rolls the feed up by the minute, and folds the minutes into wider spans as they age."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import asyncpg
import msgspec

from relevo.base.database import Connection
from relevo.base.documents import encode
from relevo.base.duties import take_turn
from relevo.items.engine import Engine
from relevo.items.feed import Change

MINUTE, HOUR, DAY, FOR_EVER = 60, 3_600, 86_400, 2**31 - 1
FOLDS = ((MINUTE, 2 * HOUR, HOUR), (HOUR, 2 * DAY, 6 * HOUR), (6 * HOUR, 31 * DAY, FOR_EVER))  # Width, age, wider.
FOLD_STEP = 200
BAND = 1.02  # Handling times are counted in bands this wide, so a percentile is within 1%.
SHORTEST_SECONDS = 0.001

EVENTS = ("new", "in_progress", "successful", "failed", "abandoned", "retried", "deleted", "postponed")
COUNTS = (*EVENTS, "application_errors", "business_errors", "handled")

_times = msgspec.json.Decoder(dict[int, int])
_ADD = f"""
    INSERT INTO tallies AS t (queue_id, width, start, seconds, most_retries, times, {", ".join(COUNTS)})
    VALUES ($1, $2, to_timestamp($3), $4, $5, $6, {", ".join(f"${7 + place}" for place in range(len(COUNTS)))})
    ON CONFLICT (queue_id, width, start) DO UPDATE
    SET most_retries = greatest(t.most_retries, excluded.most_retries), times = add_counts(t.times, excluded.times),
        {", ".join(f"{name} = t.{name} + excluded.{name}" for name in (*COUNTS, "seconds"))}
"""
_TOTALS = f"""
    SELECT queue_id, sum(seconds) AS seconds, max(most_retries) AS most_retries, '{{}}' AS times,
        {", ".join(f"sum({name})::bigint AS {name}" for name in COUNTS)}
    FROM tallies WHERE queue_id = ANY($1) GROUP BY queue_id
"""
_TAKE_OLD = """
    DELETE FROM tallies WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM tallies WHERE width = $1 AND start < now() - make_interval(secs => $2) ORDER BY start LIMIT $3
    )) RETURNING *
"""


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    seconds: float = 0
    most_retries: int = 0
    times: Counter[int] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.times.update(other.times)
        self.seconds += other.seconds
        self.most_retries = max(self.most_retries, other.most_retries)

    def mean_seconds(self) -> float | None:
        return self.seconds / self.counts["handled"] if self.counts["handled"] else None

    def percentile(self, percent: int) -> float | None:
        wanted = self.times.total() * percent / 100
        for band in sorted(self.times):
            if (wanted := wanted - self.times[band]) <= 0:
                return BAND**band
        return None


def tally_changes(changes: Iterable[Change]) -> dict[tuple[int, int], Tally]:
    """By queue and the start of the minute, in seconds since 1970."""
    tallies: defaultdict[tuple[int, int], Tally] = defaultdict(Tally)
    handled: defaultdict[tuple[int, int], list[float]] = defaultdict(list)
    for change in changes:
        if change.became is None:
            continue
        key = change.queue_id, int(change.at.timestamp()) // MINUTE * MINUTE
        tally = tallies[key]
        event = "postponed" if (change.was, change.became) == ("in_progress", "new") else change.became
        tally.counts[event] += change.n
        if change.error_kind:
            tally.counts[f"{change.error_kind}_errors"] += change.n
        if change.retry_number:
            tally.most_retries = max(tally.most_retries, change.retry_number)
        if change.seconds and event not in ("postponed", "abandoned"):
            handled[key] += change.seconds
    per_band = 1 / math.log2(BAND)
    for key, seconds in handled.items():
        tally = tallies[key]
        tally.counts["handled"], tally.seconds = len(seconds), sum(seconds)
        tally.times.update([round(math.log2(max(each, SHORTEST_SECONDS)) * per_band) for each in seconds])
    return tallies


async def record_tallies(engine: Engine, conn: Connection, changes: Sequence[Change]) -> None:
    await _store(conn, MINUTE, tally_changes(changes))


async def fold_tallies(engine: Engine) -> bool:
    more = False
    async with engine.db.transaction() as conn:
        if not await take_turn(conn, "tallies"):
            return False
        for width, age, wider in FOLDS:
            rows = await conn.fetch(_TAKE_OLD, width, age, FOLD_STEP)
            more |= len(rows) == FOLD_STEP
            folded: defaultdict[tuple[int, int], Tally] = defaultdict(Tally)
            for row in rows:
                folded[row["queue_id"], int(row["start"].timestamp()) // wider * wider].add(_to_tally(row))
            await _store(conn, wider, folded)
    return more


async def read_tallies(conn: Connection, queue_id: int, since: int) -> list[tuple[int, Tally]]:
    """With their starts, and including what is still in the feed. `conn` must be reading one snapshot."""
    rows = await conn.fetch("SELECT * FROM tallies WHERE queue_id = $1 AND start >= to_timestamp($2)", queue_id, since)
    unread = [(start, tally) for (_, start), tally in (await _unread(conn, [queue_id])).items() if start >= since]
    return [(int(row["start"].timestamp()), _to_tally(row)) for row in rows] + unread


async def read_totals(conn: Connection, queue_ids: list[int]) -> defaultdict[int, Tally]:
    """Counts and seconds since each queue was made. `conn` must be reading one snapshot."""
    totals = defaultdict(Tally, {row["queue_id"]: _to_tally(row) for row in await conn.fetch(_TOTALS, queue_ids)})
    for (queue_id, _), tally in (await _unread(conn, queue_ids)).items():
        totals[queue_id].add(tally)
    return totals


async def _unread(conn: Connection, queue_ids: list[int]) -> dict[tuple[int, int], Tally]:
    rows = await conn.fetch("SELECT * FROM feed WHERE queue_id = ANY($1)", queue_ids)
    return tally_changes(Change(*row) for row in rows)


def _to_tally(row: asyncpg.Record) -> Tally:
    counts = Counter({name: row[name] for name in COUNTS})
    return Tally(counts, row["seconds"], row["most_retries"], Counter(_times.decode(row["times"])))


async def _store(conn: Connection, width: int, tallies: Mapping[tuple[int, int], Tally]) -> None:
    rows = [
        (
            queue_id,
            width,
            start,
            tally.seconds,
            tally.most_retries,
            encode(tally.times).decode(),
            *(tally.counts[name] for name in COUNTS),
        )
        for (queue_id, start), tally in tallies.items()
    ]
    if rows:
        await conn.executemany(_ADD, rows)
