"""One-time links that set a password: for the first admin, for someone invited, and for a lost password."""

import secrets
from datetime import datetime

import asyncpg
import msgspec

from relevo.access.accounts import read_account
from relevo.access.audit import audit, audit_as
from relevo.access.authentication import hash_token
from relevo.access.callers import Caller
from relevo.access.changes import changing
from relevo.access.passwords import Password, hash_password, store_password
from relevo.access.sessions import start_session
from relevo.base.database import Connection, Database
from relevo.base.documents import Body
from relevo.base.errors import NotFound
from relevo.base.fields import ShortText
from relevo.base.store import Store

LINK_HOURS = 72


class SetupLink(msgspec.Struct):
    token: str
    path: str  # To put after the service's address.
    expires_at: datetime


class Setup(Body):
    token: ShortText
    password: Password


async def first_start_link(db: Database) -> SetupLink | None:
    """For the first admin, as long as no admin has a password."""
    async with db.transaction() as conn:
        await conn.execute("SELECT FROM config_version FOR UPDATE")
        admin_id = await conn.fetchval("SELECT min(id) FROM admins HAVING count(password_hash) = 0")
        return None if admin_id is None else await issue_link(conn, admin_id)


async def create_setup_link(store: Store, caller: Caller, name: str) -> SetupLink:
    """Replaces the person's earlier links. Their password works until the link is used."""
    caller.require_admin()
    async with changing(store) as conn:
        person = await read_account(conn, name, "person")
        await conn.execute("DELETE FROM setup_links WHERE account_id = $1", person.id)
        await audit(conn, caller, "person.setup_link", person.name)
        return await issue_link(conn, person.id)


async def issue_link(conn: Connection, account_id: int) -> SetupLink:
    token = secrets.token_urlsafe(32)
    expires_at = await conn.fetchval(
        "INSERT INTO setup_links VALUES ($1, $2, now() + make_interval(hours => $3)) RETURNING expires_at",
        hash_token(token),
        account_id,
        LINK_HOURS,
    )
    return SetupLink(token, f"/setup?token={token}", expires_at)


async def link_owner(store: Store, token: str) -> str:
    """The name of the person whose link this is. Looking does not use it up."""
    return str((await _owner(store.db, token))["name"])


async def use_setup_link(store: Store, token: str, password: str) -> str:
    """Sets the password, and gives a session's token."""
    await _owner(store.db, token)  # Before the costly hash.
    password_hash = await hash_password(password)
    async with changing(store) as conn:
        account_id, name = await _owner(conn, token)
        await store_password(conn, account_id, password_hash)
        await audit_as(conn, account_id, "password.set", name, {})
        return await start_session(conn, account_id)


async def _owner(source: Connection | Database, token: str) -> asyncpg.Record:
    row = await source.fetchrow(
        "SELECT a.id, a.name FROM setup_links l JOIN accounts a ON a.id = l.account_id "
        "WHERE l.hash = $1 AND l.expires_at > now()",
        hash_token(token),
    )
    if row is None:
        raise NotFound("link_not_found", "This link has been used or has expired; ask an admin for a new one.")
    return row
