"""Limits wrong passwords, across all servers, without letting a stranger keep the owner out.

Each try is poured into leaky buckets before the password is checked, so parallel tries count, and a right password
takes it out again. A refused try adds nothing, so no wait is longer than a minute. The buckets that strangers can
fill from elsewhere, or with other names, do not apply where the account has signed in before.
"""

import ipaddress
import math
from typing import NamedTuple

from relevo.base.errors import Problem
from relevo.base.fields import name_key
from relevo.base.store import Store

KNOWN_DAYS = 90

# No bucket holds over five minutes, so one that seems to was filled before the clock was set back.
_POUR = """
    INSERT INTO sign_in_buckets AS b VALUES ($1, now() + make_interval(secs => $2))
    ON CONFLICT (key) DO UPDATE SET empty_at = make_interval(secs => $2)
        + CASE WHEN b.empty_at BETWEEN now() AND now() + interval '6 minutes' THEN b.empty_at ELSE now() END
    RETURNING date_part('epoch', empty_at - now())
"""
_FORGET = """
    DELETE FROM sign_in_buckets WHERE key = ANY(ARRAY(
        SELECT key FROM sign_in_buckets WHERE empty_at < now() LIMIT 10 FOR UPDATE SKIP LOCKED
    ))
"""


class Throttled(Problem):
    status = 429


class Bucket(NamedTuple):
    key: bytes
    tries: int  # At once; after those, one each `seconds`.
    seconds: int


async def count_try(store: Store, name: str, address: str) -> list[Bucket]:
    """Gives the buckets, to pass to `forgive` if the password is right."""
    name, place = name_key(name), _network(address)

    def key(text: str) -> bytes:
        return store.cipher.digest(text.encode())

    buckets = [Bucket(key(f"both {place} {name}"), tries=5, seconds=60)]
    await store.db.execute(_FORGET)
    async with store.db.transaction() as conn:
        if not await conn.fetchval(
            "SELECT true FROM sign_in_places WHERE key = $1 AND seen_at > now() - make_interval(days => $2)",
            buckets[0].key,
            KNOWN_DAYS,
        ):
            buckets.append(Bucket(key(f"name {name}"), tries=20, seconds=15))
            buckets.append(Bucket(key(f"address {place}"), tries=30, seconds=5))
        overflows = [await conn.fetchval(_POUR, each.key, each.seconds) - each.tries * each.seconds for each in buckets]
        if max(overflows) > 1:  # Not 0: tries that overlap read the clock a moment apart.
            wait = min(math.ceil(max(overflows)), 60)
            raise Throttled("throttled", f"Too many wrong passwords; try again in {wait} seconds.", retry_after=wait)
    return buckets


async def forgive(store: Store, buckets: list[Bucket]) -> None:
    for bucket in buckets:
        await store.db.execute(
            "UPDATE sign_in_buckets SET empty_at = empty_at - make_interval(secs => $2) WHERE key = $1",
            bucket.key,
            bucket.seconds,
        )
    await store.db.execute(
        "INSERT INTO sign_in_places VALUES ($1) ON CONFLICT (key) DO UPDATE SET seen_at = now()", buckets[0].key
    )


def _network(address: str) -> str:
    """One IPv6 user has a whole /64."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
