"""Heartbeats: renew a lease, and store what the robot has to say while it works."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct, field

from relevo.access.callers import Caller
from relevo.base.database import Connection
from relevo.base.documents import OR_NULL, Body, encode
from relevo.base.errors import Conflict, invalid_field
from relevo.base.fields import Instant, ShortText, in_utc
from relevo.items.engine import Engine
from relevo.items.reading import queue_of_item
from relevo.items.reports import Lease, fit_text, lease_lost, parse_lease, sealed_checkpoint
from relevo.queues.catalog import OpenQueue

MAX_PROGRESS = 10_000
MAX_LOG_LINE = 10_000


class LogLine(Body):
    message: str
    level: Literal["debug", "info", "warning", "error"] = "info"
    at: Instant | None = None


class Step(Body):
    name: ShortText
    started_at: Instant
    finished_at: Instant
    service: ShortText | None = None
    account: ShortText | None = None


class Heartbeat(Body):
    lease: str
    progress: str | None = None
    checkpoint: Raw = OR_NULL
    no_return: bool = False
    logs: Annotated[list[LogLine | str], Meta(max_length=1_000)] = field(default_factory=list)
    steps: Annotated[list[Step], Meta(max_length=1_000)] = field(default_factory=list)


class HeartbeatReply(Struct):
    lease_until: datetime
    stop_requested: bool
    stop_reason: Literal["timeout", "stopped"] | None


async def heartbeat(engine: Engine, caller: Caller, item_id: int, beat: Heartbeat) -> HeartbeatReply:
    queue, _ = await queue_of_item(engine, caller, item_id, "work")
    lease = parse_lease(beat.lease)
    if lease is None:
        raise lease_lost(item_id, "it is not one that a claim gave")
    checkpoint = sealed_checkpoint(queue, lease, beat.checkpoint)
    progress = None
    if beat.progress is not None:
        progress = queue.cipher.seal(fit_text(beat.progress, MAX_PROGRESS).encode(), lease.chain, b"progress")
    engine.sightings.add((caller.account_id, (queue.id,)))

    async with engine.db.transaction() as conn:
        held = await conn.fetchrow(
            "UPDATE leases SET until = now() + make_interval(secs => seconds), "
            "no_return = no_return OR ($4 AND stop_code IS NULL) "
            "WHERE (queue_id, item_id, token) = ($1, $2, $3) RETURNING until, stop_code, no_return",
            queue.id,
            item_id,
            lease.token,
            beat.no_return,
        )
        if held is None:
            raise lease_lost(item_id)
        if checkpoint is not None or progress is not None:
            await conn.execute(
                "UPDATE items SET checkpoint = coalesce($2, checkpoint), progress = coalesce($3, progress) "
                "WHERE id = $1",
                item_id,
                checkpoint,
                progress,
            )
        await _store_logs(conn, queue, item_id, lease, beat.logs)
        await _store_steps(conn, queue, item_id, lease, beat.steps)
    if beat.no_return and not held["no_return"]:
        raise Conflict(
            "stop_requested",
            f"Item {item_id} was asked to stop, so it may not pass its point of no return; report it as failed.",
            stop_reason=held["stop_code"],
        )
    return HeartbeatReply(held["until"], held["stop_code"] is not None, held["stop_code"])


async def _store_logs(
    conn: Connection, queue: OpenQueue, item_id: int, lease: Lease, logs: list[LogLine | str]
) -> None:
    """A line that brings its own time is stored once, however often it is sent."""
    rows = []
    for line in (LogLine(message=entry) if isinstance(entry, str) else entry for entry in logs):
        message = queue.cipher.seal(fit_text(line.message, MAX_LOG_LINE).encode(), lease.chain, b"log")
        digest = queue.cipher.digest(encode(line))[:16] if line.at else None
        rows.append((queue.id, item_id, in_utc(line.at, "logs.at"), line.level, digest, message))
    if rows:
        await conn.executemany(
            "INSERT INTO item_logs (queue_id, item_id, at, level, digest, message) "
            "VALUES ($1, $2, coalesce($3, now()), $4, $5, $6) ON CONFLICT DO NOTHING",
            rows,
        )


async def _store_steps(conn: Connection, queue: OpenQueue, item_id: int, lease: Lease, steps: list[Step]) -> None:
    rows = []
    for step in steps:
        if step.finished_at < step.started_at:
            raise invalid_field("steps.finished_at", "may not be before `started_at`.")
        text = encode(step)
        times = in_utc(step.started_at, "steps.started_at"), in_utc(step.finished_at, "steps.finished_at")
        rows.append(
            (queue.id, item_id, *times, queue.cipher.digest(text)[:16], queue.cipher.seal(text, lease.chain, b"step"))
        )
    if rows:
        await conn.executemany("INSERT INTO item_steps VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING", rows)
