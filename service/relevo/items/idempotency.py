"""Idempotency keys: a repeated request gets the first one's answer."""

import hashlib
from typing import NamedTuple
from uuid import UUID

import asyncpg
from asyncpg.pgproto.pgproto import UUID as FastUUID

from relevo.base.database import Connection, Database
from relevo.base.errors import Invalid, invalid_field
from relevo.base.store import Store

MAX_KEY_LENGTH = 256
PRUNE_STEP = 5_000


class RequestKey(NamedTuple):
    key: UUID  # A hash of the account, the route and the caller's key.
    fingerprint: int  # A hash of the body.

    def in_queue(self, queue_id: int) -> "RequestKey":
        """The route has only the queue's name, which a new queue may have taken since the first request."""
        return RequestKey(FastUUID((self.key.int ^ queue_id).to_bytes(16)), self.fingerprint)


def request_key(account_id: int, route: str, key: bytes | None, body: bytes) -> RequestKey | None:
    """`body` may be a digest of a body too large to hold. The caller's key salts the fingerprint."""
    if key is None:
        return None
    if not 1 <= len(key) <= MAX_KEY_LENGTH:
        raise invalid_field("Idempotency-Key", f"must have 1 to {MAX_KEY_LENGTH} characters.")
    identity = hashlib.sha256(b"%d %b %b" % (account_id, key.hex().encode(), route.encode())).digest()
    fingerprint = hashlib.sha256(identity[16:])
    fingerprint.update(body)
    return RequestKey(FastUUID(identity[:16]), int.from_bytes(fingerprint.digest()[:8], signed=True))


def check_same_body(request: RequestKey, first_fingerprint: int) -> None:
    if request.fingerprint != first_fingerprint:
        raise Invalid(
            "idempotency_key_reused", "This `Idempotency-Key` was used with another body; send a new key with new work."
        )


async def first_answer(source: Database | Connection, request: RequestKey) -> asyncpg.Record | None:
    """The `item_id` or `report` that the first request with this key got."""
    row = await source.fetchrow("SELECT fingerprint, item_id, report FROM request_keys WHERE key = $1", request.key)
    if row:
        check_same_body(request, row["fingerprint"])
    return row


async def await_first_answer(conn: Connection, request: RequestKey) -> asyncpg.Record | None:
    """Waits for an overlapping request with this key, and holds off later ones until the transaction ends."""
    await conn.execute("SELECT pg_advisory_xact_lock(uuid_hash_extended($1, 0))", request.key)
    return await first_answer(conn, request)


async def prune_request_keys(store: Store) -> bool:
    outcome = await store.db.execute(
        "DELETE FROM request_keys WHERE ctid = ANY(ARRAY(SELECT ctid FROM request_keys "
        "WHERE created_at < now() - interval '24 hours' LIMIT $1 FOR UPDATE SKIP LOCKED))",
        PRUNE_STEP,
    )
    return outcome == f"DELETE {PRUNE_STEP}"
