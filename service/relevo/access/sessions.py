"""Signing in with a password. A session is a token that expires."""

import asyncio
from datetime import UTC, datetime, timedelta
from weakref import WeakValueDictionary

from relevo.access import throttle
from relevo.access.audit import audit, audit_as
from relevo.access.authentication import hash_token, new_token, store_token
from relevo.access.callers import Caller
from relevo.access.changes import changing
from relevo.access.passwords import Password, hash_password, is_right, store_password
from relevo.base.database import Connection
from relevo.base.documents import Body
from relevo.base.errors import Problem, Unauthenticated, invalid_field
from relevo.base.fields import Name, name_key
from relevo.base.store import Store

SESSION_SECONDS = 12 * 3_600
_EXPIRED = "FROM tokens WHERE account_id = $1 AND kind = 'session' AND expires_at < now()"

# A try counts as wrong until it is checked, so scripts that sign in together take turns rather than fill the bucket.
_turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()


class Credentials(Body):
    name: Name
    password: Password


class PasswordChange(Body):
    current_password: Password
    new_password: Password


async def sign_in(store: Store, name: str, password: str, address: str) -> str:
    """Gives a token that lasts SESSION_SECONDS. `address` is the client's IP address."""
    refusal = Unauthenticated("wrong_password", "The name or the password is wrong.")
    password_hash = await _checked(store, name.strip(), password, address, refusal)
    async with changing(store) as conn:
        account = await conn.fetchrow("SELECT id, name FROM accounts WHERE password_hash = $1", password_hash)
        if account is None:  # It was changed while it was being checked.
            raise refusal
        await audit_as(conn, account["id"], "session.start", account["name"], {"address": address})
        return await start_session(conn, account["id"])


async def sign_out(store: Store, token: str) -> None:
    """Does nothing for a token that is not a session's."""
    session = "FROM tokens WHERE hash = $1 AND kind = 'session'"
    if await store.db.fetchval(f"SELECT true {session}", hash_token(token)):  # Any DELETE would empty all caches.
        async with changing(store) as conn:
            await conn.execute(f"DELETE {session}", hash_token(token))


async def change_password(store: Store, caller: Caller, change: PasswordChange, address: str) -> str:
    """Ends all the caller's sessions, and gives a new one."""
    refusal = invalid_field("current_password", "is wrong. If it is lost, ask an admin for a one-time link.")
    old_hash = await _checked(store, caller.name, change.current_password, address, refusal)
    new_hash = await hash_password(change.new_password, "new_password")
    async with changing(store) as conn:
        if old_hash != await conn.fetchval("SELECT password_hash FROM accounts WHERE id = $1", caller.account_id):
            raise refusal
        await store_password(conn, caller.account_id, new_hash)
        await audit(conn, caller, "password.change", caller.name)
        return await start_session(conn, caller.account_id)


async def start_session(conn: Connection, account_id: int) -> str:
    if await conn.fetchval(f"SELECT true {_EXPIRED}", account_id):
        await conn.execute(f"DELETE {_EXPIRED}", account_id)
    token, expires_at = new_token(), datetime.now(UTC) + timedelta(seconds=SESSION_SECONDS)
    await store_token(conn, account_id, "session", token, expires_at, "session")
    return token


async def _checked(store: Store, name: str, password: str, address: str, refusal: Problem) -> str:
    """The hash that the password matches."""
    async with _turns.setdefault((name_key(name), address), asyncio.Lock()):
        buckets = await throttle.count_try(store, name, address)
        password_hash: str | None = await store.db.fetchval(
            "SELECT password_hash FROM accounts WHERE name_key = $1 AND removed_at IS NULL", name_key(name)
        )
        if not await is_right(password, password_hash) or password_hash is None:
            raise refusal
        await throttle.forgive(store, buckets)
    return password_hash
