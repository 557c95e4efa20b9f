"""The two statements of the hot path, each carrying many requests (see base/group_commit.py)."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import asyncpg
from msgspec import Struct

from relevo.access.callers import Strategy
from relevo.base.database import Connection
from relevo.base.group_commit import Clash
from relevo.items.drafts import NewItem
from relevo.items.idempotency import RequestKey
from relevo.items.reports import Report

REPEATED_CLAIM_SQLSTATE = "RL002"

_EXCHANGE = "SELECT * FROM exchange($1, $2, $3, $4, $5, $6, $7, $8, $9)"
_EXCHANGE_WITH_FACTS = _EXCHANGE.replace("*", "*, claim_facts(claimed) AS facts")

Facts = dict[int, asyncpg.Record]  # SQL's `claim_fact`, by item id.


class Add(Struct, gc=False):
    config_version: int
    item: NewItem
    request_key: RequestKey | None


class Added(NamedTuple):
    id: int
    created_at: datetime
    due_at: datetime | None
    risk_at: datetime | None


async def flush_adds(conn: Connection, adds: Sequence[Add]) -> Sequence[Added | tuple[()]]:
    """An empty reply means that the item's reference is taken."""
    stored = await conn.fetchval(
        "SELECT add_items($1, $2, $3, $4, $5)",
        min(add.config_version for add in adds),
        sorted({add.item.queue_id for add in adds}),
        [add.item for add in adds],
        [add.request_key and add.request_key.key for add in adds],
        [add.request_key and add.request_key.fingerprint for add in adds],
    )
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
    nonce: UUID
    lease_limit: int | None
    request_key: RequestKey | None
    facts: Facts | None = None  # If given, the flush fills it in.


class Exchange(Struct, gc=False):
    config_version: int
    reports: list[Report]
    claim: Claim | None


class Exchanged(Struct, gc=False):
    recorded: list[bool]  # For each report: did it end its lease?
    claimed: list[asyncpg.Record]  # SQL's `claimed_item`, in claim order.
    line_moved: bool


async def flush_exchanges(conn: Connection, exchanges: Sequence[Exchange]) -> Sequence[Exchanged]:
    claims: list[Claim] = []
    claimants: list[list[asyncpg.Record]] = []
    by_line: dict[Line, list[int]] = {}
    reports: list[Report] = []
    replies = []
    for exchange in exchanges:
        reply = Exchanged([], [], False)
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
    wants_facts = any(claim.facts is not None for claim in claims)
    row = await conn.fetchrow(
        _EXCHANGE_WITH_FACTS if wants_facts else _EXCHANGE,
        min(exchange.config_version for exchange in exchanges),
        reports,
        lines,
        seat_claims,
        [claim.account_id for claim in claims],
        [claim.nonce for claim in claims],
        [claim.lease_limit for claim in claims],
        keys,
        [claim.request_key and claim.request_key.fingerprint for claim in claims],
    )
    assert row

    facts = {fact[0]: fact for fact in row.get("facts") or ()}
    for item in row["claimed"] or ():
        nth = seat_claims[item[0] - 1] - 1
        claimants[nth].append(item)
        if item[1] in facts and (wanted := claims[nth].facts) is not None:
            wanted[item[1]] = facts[item[1]]
    recorded, place = set(row["recorded"] or ()), 1
    for exchange, reply in zip(exchanges, replies, strict=True):
        if count := len(exchange.reports):
            reply.recorded = [nth in recorded for nth in range(place, place + count)]
            reply.line_moved = row["line_moved"]
            place += count
    return replies
