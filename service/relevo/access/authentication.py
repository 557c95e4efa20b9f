"""Turns a token into a Caller."""

import hashlib
import secrets
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Literal

from relevo.access.callers import Caller, Permission
from relevo.base.database import Connection, Database
from relevo.base.errors import Unauthenticated
from relevo.base.store import Store

TokenKind = Literal["named", "session", "local", "environment"]

_ACCOUNT = """
    SELECT a.id, a.name, a.kind, a.strategy, t.expires_at, t.kind = 'session' AS in_session,
        EXISTS (
            SELECT FROM grants g JOIN roles r ON r.id = g.role_id
            WHERE g.account_id = a.id AND g.folder_id IS NULL AND r.built_in AND r.name = 'admin'
        ) AS is_admin
    FROM tokens t JOIN accounts a ON a.id = t.account_id
    WHERE t.hash = $1 AND t.revoked_at IS NULL AND a.removed_at IS NULL
"""
_PERMISSIONS = """
    SELECT f.id, array_agg(DISTINCT permission)
    FROM grants g JOIN roles r ON r.id = g.role_id
        LEFT JOIN folders granted ON granted.id = g.folder_id
        JOIN folders f ON granted.id IS NULL OR starts_with(f.path_key || '/', granted.path_key || '/'),
        unnest(r.permissions) AS permission
    WHERE g.account_id = $1 GROUP BY f.id
"""


def hash_token(token: str) -> bytes:
    """Tokens are long and random, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(token.encode()).digest()


def new_token() -> str:
    return f"rlv_{secrets.token_urlsafe(32)}"


async def store_token(
    conn: Connection, account_id: int, name: str, token: str, expires_at: datetime | None, kind: TokenKind = "named"
) -> int:
    token_id: int = await conn.fetchval(
        "INSERT INTO tokens (account_id, name, hash, expires_at, kind) VALUES ($1, $2, $3, $4, $5) RETURNING id",
        account_id,
        name,
        hash_token(token),
        expires_at,
        kind,
    )
    return token_id


async def authenticate(store: Store, token: str | None) -> Caller:
    if not token:
        raise Unauthenticated("unauthenticated", "Send a token, in the header `Authorization: Bearer <token>`.")
    return await _caller_of(store, hash_token(token))


async def _caller_of(store: Store, token_hash: bytes) -> Caller:
    caller = await store.cache.get(token_hash, _load_caller, store, token_hash)
    if caller is None or (caller.expires_at and caller.expires_at <= datetime.now(UTC)):
        raise Unauthenticated("unauthenticated", "The token is unknown, expired or revoked; ask an admin for one.")
    return caller


async def _load_caller(store: Store, token_hash: bytes) -> Caller | None:
    version = store.cache.version
    async with store.db.connection() as conn:
        account = await conn.fetchrow(_ACCOUNT, token_hash)
        if account is None:
            return None
        permissions = await _permissions(conn, account["id"])
    return Caller(
        account_id=account["id"],
        name=account["name"],
        kind=account["kind"],
        strategy=account["strategy"],
        is_admin=account["is_admin"],
        permissions=permissions,
        expires_at=account["expires_at"],
        config_version=version,
        reload=partial(_caller_of, store, token_hash),
        in_session=account["in_session"],
    )


async def refreshed(store: Store, caller: Caller) -> Caller:
    """With the permissions that it holds as `store` sees them, past the cache."""
    return replace(caller, permissions=await _permissions(store.db, caller.account_id))


async def _permissions(source: Connection | Database, account_id: int) -> dict[int, frozenset[Permission]]:
    return {folder_id: frozenset(held) for folder_id, held in await source.fetch(_PERMISSIONS, account_id)}
