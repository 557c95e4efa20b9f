"""The two statements of the hot path, each carrying many requests (see base/group_commit.py)."""

import os
from collections.abc import Container, Sequence
from datetime import datetime
from typing import NamedTuple

import asyncpg
from msgspec import Struct

from relevo.access.callers import Strategy
from relevo.base.database import Connection
from relevo.base.group_commit import Clash
from relevo.items.drafts import NewItem
from relevo.items.idempotency import RequestKey
from relevo.items.reports import Report

REPEATED_CLAIM_SQLSTATE = "RL002"
NONCE_BYTES = 16  # The secret part of a claim's lease tokens.

_ADD = "SELECT add_items($1, $2, $3, $4, $5, $6, $7)"
_EXCHANGE = "SELECT exchange($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"
_ADD_AND_EXCHANGE = f"{_EXCHANGE}, stored FROM add_items($11, $12, $13, $14, $15, $16, $17) AS stored"


class Add(Struct, gc=False):
    config_version: int
    item: NewItem
    request_key: RequestKey | None
    person_id: int | None = None  # What a person adds is audited.


class Added(NamedTuple):
    id: int
    created_at: datetime
    due_at: datetime | None
    risk_at: datetime | None


async def flush_adds(conn: Connection, adds: Sequence[Add]) -> Sequence[Added | tuple[()]]:
    """An empty reply means that the item's reference is taken."""
    return _added(await conn.fetchval(_ADD, *_add_arguments(adds)))


def _add_arguments(adds: Sequence[Add]) -> tuple[object, ...]:
    people = [add.person_id for add in adds]
    return (
        min([add.config_version for add in adds]),
        sorted({add.item.queue_id for add in adds}),
        [add.item for add in adds],
        [add.request_key and add.request_key.key for add in adds],
        [add.request_key and add.request_key.fingerprint for add in adds],
        people if any(people) else None,
        True in [add.item.owns_reference for add in adds],
    )


def _added(stored: list[asyncpg.Record | None]) -> list[Added | tuple[()]]:
    return [Added._make(row) if row else () for row in stored]


class Line(NamedTuple):
    """What a claim asks for. Claims with equal lines are served by one look at the queues."""

    queue_ids: tuple[int, ...]
    strategy: Strategy
    reference: str | None
    reference_prefix: str | None

    @property
    def narrowed(self) -> bool:
        return self.reference is not None or self.reference_prefix is not None


class Claim(Struct, gc=False):
    line: Line
    limit: int
    account_id: int
    lease_limit: int | None
    request_key: RequestKey | None
    wants_facts: bool = False  # SQL's `claim_facts`.


class Exchange(Struct, gc=False):
    config_version: int
    reports: list[Report]
    claim: Claim | None
    add: Add | None = None  # Stored first, so that a claim in the same flush can take it.


class Exchanged(Struct, gc=False):
    unrecorded: Container[int]  # The places, from 0, of the reports that ended no lease.
    claimed: list[asyncpg.Record]  # SQL's `claimed_item`, in claim order.
    line_moved: bool = False
    added: Added | tuple[()] = ()
    added_was_claimed: bool = False


async def flush_exchanges(conn: Connection, exchanges: Sequence[Exchange]) -> Sequence[Exchanged]:
    claims: list[Claim] = []
    claimants: list[list[asyncpg.Record]] = []
    by_line: dict[Line, list[int]] = {}
    reports: list[Report] = []
    replies = []
    for exchange in exchanges:
        reply = Exchanged((), [])
        replies.append(reply)
        reports += exchange.reports
        if claim := exchange.claim:
            claims.append(claim)
            claimants.append(reply.claimed)
            by_line.setdefault(claim.line, []).extend([len(claims)] * claim.limit)
    keys = [claim.request_key and claim.request_key.key for claim in claims]
    given_keys = [key for key in keys if key is not None]
    if len(set(given_keys)) < len(given_keys):
        raise Clash

    lines, seat_claims = [], list[int]()
    for line, seats in by_line.items():
        lines.append((*line, len(seat_claims), len(seats)))
        seat_claims += seats
    adds = [exchange.add for exchange in exchanges if exchange.add]
    row = await conn.fetchrow(
        _ADD_AND_EXCHANGE if adds else _EXCHANGE,
        min([exchange.config_version for exchange in exchanges]),
        reports,
        lines,
        seat_claims,
        [claim.account_id for claim in claims],
        os.urandom(NONCE_BYTES * len(claims)),
        [claim.lease_limit for claim in claims],
        keys,
        [claim.request_key and claim.request_key.fingerprint for claim in claims],
        True in [claim.wants_facts for claim in claims],
        *(_add_arguments(adds) if adds else ()),
    )
    assert row

    recorded, line_moved, claimed = row[0]
    for item in claimed or ():
        claimants[seat_claims[item[0] - 1] - 1].append(item)
    if reports and (line_moved or len(recorded) < len(reports)):
        _note_reports(exchanges, replies, set(recorded), line_moved)
    if adds:
        _note_adds(exchanges, replies, _added(row[1]), {item[1] for item in claimed or ()})
    return replies


def _note_reports(exchanges: Sequence[Exchange], replies: list[Exchanged], recorded: set[int], moved: bool) -> None:
    first = 1
    for exchange, reply in zip(exchanges, replies, strict=True):
        if count := len(exchange.reports):
            reply.unrecorded = {place for place in range(count) if first + place not in recorded}
            reply.line_moved = moved
            first += count


def _note_adds(
    exchanges: Sequence[Exchange], replies: list[Exchanged], stored: list[Added | tuple[()]], claimed_ids: set[int]
) -> None:
    adding = [reply for exchange, reply in zip(exchanges, replies, strict=True) if exchange.add]
    for reply, added in zip(adding, stored, strict=True):
        reply.added, reply.added_was_claimed = added, not claimed_ids.isdisjoint(added[:1])
