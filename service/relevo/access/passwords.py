"""Argon2id hashes, worked out on one thread of their own: robots never wait for them, and memory stays bounded."""

import asyncio
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import argon2
from msgspec import Meta

from relevo.base.database import Connection
from relevo.base.errors import invalid_field

MIN_LENGTH = 12
MAX_LENGTH = 1_000
Password = Annotated[str, Meta(max_length=MAX_LENGTH)]

_hasher = argon2.PasswordHasher(parallelism=1)
_thread = ThreadPoolExecutor(1, "passwords")


async def hash_password(password: str, field: str = "password") -> str:
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise invalid_field(field, f"must have {MIN_LENGTH} to {MAX_LENGTH:,} characters; a few words will do.")
    return await asyncio.wrap_future(_thread.submit(_hasher.hash, _normal(password)))


async def is_right(password: str, password_hash: str | None) -> bool:
    return await asyncio.wrap_future(_thread.submit(_verify, _normal(password), password_hash))


async def store_password(conn: Connection, account_id: int, password_hash: str) -> None:
    """Ends the account's sessions and one-time links."""
    await conn.execute("DELETE FROM tokens WHERE account_id = $1 AND kind = 'session'", account_id)
    await conn.execute("DELETE FROM setup_links WHERE account_id = $1", account_id)
    await conn.execute("UPDATE accounts SET password_hash = $2 WHERE id = $1", account_id, password_hash)


def _verify(password: str, password_hash: str | None) -> bool:
    if password_hash is None:
        _hasher.hash(password)  # Takes as long, so the time does not tell which names exist.
        return False
    try:
        return _hasher.verify(password_hash, password)
    except argon2.exceptions.VerifyMismatchError:
        return False


def _normal(password: str) -> str:
    """Keyboards differ in how they compose accents."""
    return unicodedata.normalize("NFKC", password)
