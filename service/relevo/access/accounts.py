"""What people and robots have in common: a name, roles, and removal."""

from datetime import datetime
from typing import Literal

import asyncpg
import msgspec

from relevo.access.audit import audit
from relevo.access.callers import Caller, Permission, Strategy
from relevo.access.changes import changing
from relevo.access.folders import FolderPath
from relevo.base.database import Connection, Database
from relevo.base.documents import Body
from relevo.base.errors import Conflict, NotFound, name_taken
from relevo.base.fields import Name, check_name, name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store

AccountKind = Literal["person", "robot"]

_ACCOUNTS = """
    SELECT id, kind, name, name_key, strategy, created_at, password_hash IS NOT NULL AS has_password, (
        SELECT coalesce(json_agg(json_build_object('role', r.name, 'folder', f.path) ORDER BY f.path_key, r.name), '[]')
        FROM grants g JOIN roles r ON r.id = g.role_id LEFT JOIN folders f ON f.id = g.folder_id
        WHERE g.account_id = accounts.id
    ) AS grants
    FROM accounts WHERE removed_at IS NULL
"""
_FIELDS = {
    "name": Field("name_key", "text", fold=name_key),
    "strategy": Field("strategy::text", "text"),
    "has_password": Field("has_password", "boolean"),
    "created_at": Field("created_at", "instant"),
}


class Grant(Body):
    """A role in a folder and those below it. `folder` must be given; null means the whole service."""

    role: Name
    folder: FolderPath | None


class Account(msgspec.Struct, kw_only=True):
    id: int
    kind: AccountKind
    name: str
    grants: list[Grant]
    folders: list[str]  # Those that its grants name.
    strategy: Strategy | None
    has_password: bool
    created_at: datetime


class Me(Account, kw_only=True):
    is_admin: bool
    permissions: dict[str, list[Permission]]  # By folder, with inherited ones filled in.
    expires_at: datetime | None  # Of the token in use.


async def get_me(store: Store, caller: Caller) -> Me:
    account = await read_account(store.db, caller.name)
    folders = await store.db.fetch(
        "SELECT id, path FROM folders WHERE id = ANY($1) ORDER BY path_key", list(caller.permissions)
    )
    return Me(
        **msgspec.structs.asdict(account),
        is_admin=caller.is_admin,
        permissions={path: sorted(caller.permissions[folder_id]) for folder_id, path in folders},
        expires_at=caller.expires_at,
    )


async def list_accounts(store: Store, caller: Caller, kind: AccountKind, page: PageRequest) -> Page[Account]:
    caller.require_admin()
    query = f"{_ACCOUNTS} AND kind = $1"
    return await fetch_page(store.db, page, _FIELDS, query, kind, order={"name_key": str}, to_entry=_account)


async def get_account(store: Store, caller: Caller, kind: AccountKind, name: str) -> Account:
    caller.require_admin()
    return await read_account(store.db, name, kind)


async def remove_account(store: Store, caller: Caller, kind: AccountKind, name: str) -> None:
    """Its tokens stop working, and its name is free again. History keeps the name."""
    caller.require_admin()
    async with changing(store) as conn:
        account = await read_account(conn, name, kind)
        await conn.execute("DELETE FROM grants WHERE account_id = $1", account.id)
        await keep_an_admin(conn, account)
        await conn.execute("UPDATE accounts SET removed_at = now(), password_hash = NULL WHERE id = $1", account.id)
        await conn.execute(
            "UPDATE tokens SET revoked_at = coalesce(revoked_at, now()) WHERE account_id = $1", account.id
        )
        await conn.execute("DELETE FROM setup_links WHERE account_id = $1", account.id)
        await audit(conn, caller, f"{kind}.remove", account.name)


async def read_account(source: Connection | Database, name: str, kind: AccountKind | None = None) -> Account:
    """With no permission check."""
    row = await source.fetchrow(f"{_ACCOUNTS} AND name_key = $1", name_key(name))
    if row is None or kind not in (None, row["kind"]):
        raise NotFound("account_not_found", f"There is no {kind or 'account'} named `{name[:100]}`.")
    return _account(row)


async def insert_account(conn: Connection, kind: AccountKind, name: str, strategy: Strategy | None = None) -> int:
    check_name(name)
    account_id: int | None = await conn.fetchval(
        "INSERT INTO accounts (kind, name, name_key, strategy) VALUES ($1, $2, $3, $4) "
        "ON CONFLICT DO NOTHING RETURNING id",
        kind,
        name,
        name_key(name),
        strategy,
    )
    if account_id is None:
        raise name_taken(name, "an account")
    return account_id


async def rename_account(conn: Connection, account: Account, name: str) -> None:
    check_name(name)
    try:
        await conn.execute(
            "UPDATE accounts SET name = $2, name_key = $3 WHERE id = $1", account.id, name, name_key(name)
        )
    except asyncpg.UniqueViolationError:
        raise name_taken(name, "an account") from None


async def keep_an_admin(conn: Connection, changed: Account) -> None:
    """Call it inside `changing`, after taking roles away. The machine's tokens pass to an admin who remains."""
    successor = await conn.fetchval("SELECT min(id) FROM admins")
    if successor is None:
        raise Conflict("last_admin", f"{changed.name} is the last admin; make another person an admin first.")
    await conn.execute(
        "UPDATE tokens SET account_id = $1 WHERE account_id = $2 AND kind IN ('local', 'environment') "
        "AND account_id NOT IN (SELECT id FROM admins)",
        successor,
        changed.id,
    )


def _account(row: asyncpg.Record) -> Account:
    grants = msgspec.json.decode(row["grants"], type=list[Grant])
    return Account(
        **{name: row[name] for name in ("id", "kind", "name", "strategy", "has_password", "created_at")},
        grants=grants,
        folders=list(dict.fromkeys(grant.folder for grant in grants if grant.folder)),
    )
