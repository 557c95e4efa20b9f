"""Roles: named sets of permissions. The built-in ones cannot be changed."""

import asyncpg
import msgspec

from relevo.access.audit import audit, differences
from relevo.access.callers import PERMISSIONS, Caller, Permission
from relevo.access.changes import changing
from relevo.base.database import Connection, Database
from relevo.base.documents import Body, patched
from relevo.base.errors import Conflict, NotFound, name_taken
from relevo.base.fields import Name, check_name, name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store

_FIELDS = {"name": Field("name_key", "text", fold=name_key), "built_in": Field("built_in", "boolean")}


class RoleDraft(Body):
    name: Name
    permissions: list[Permission]

    def __post_init__(self) -> None:
        self.permissions = [permission for permission in PERMISSIONS if permission in self.permissions]


class Role(msgspec.Struct):
    id: int
    name: str
    built_in: bool
    permissions: list[Permission]


async def list_roles(store: Store, caller: Caller, page: PageRequest) -> Page[Role]:
    """Anyone may see what a role means."""
    return await fetch_page(store.db, page, _FIELDS, "SELECT * FROM roles", order={"name_key": str}, to_entry=_role)


async def read_role(source: Connection | Database, name: str) -> Role:
    row = await source.fetchrow("SELECT * FROM roles WHERE name_key = $1", name_key(name))
    if row is None:
        raise NotFound("role_not_found", f"There is no role `{name[:100]}`.")
    return _role(row)


async def create_role(store: Store, caller: Caller, draft: RoleDraft) -> Role:
    caller.require_admin()
    async with changing(store) as conn:
        role = await _save(conn, "INSERT INTO roles (name, name_key, permissions) VALUES ($1, $2, $3)", draft)
        await audit(conn, caller, "role.create", role.name, permissions=role.permissions)
    return role


async def patch_role(store: Store, caller: Caller, name: str, patch: bytes) -> Role:
    caller.require_admin()
    async with changing(store) as conn:
        role = await _custom_role(conn, name)
        current = RoleDraft(name=role.name, permissions=role.permissions)
        draft = patched(current, patch)
        if changes := differences(current, draft):
            statement = "UPDATE roles SET name = $1, name_key = $2, permissions = $3 WHERE id = $4"
            role = await _save(conn, statement, draft, role.id)
            await audit(conn, caller, "role.edit", current.name, **changes)
    return role


async def delete_role(store: Store, caller: Caller, name: str) -> None:
    caller.require_admin()
    async with changing(store) as conn:
        role = await _custom_role(conn, name)
        if holder := await conn.fetchval(
            "SELECT name FROM accounts a JOIN grants g ON g.account_id = a.id WHERE role_id = $1", role.id
        ):
            raise Conflict("role_in_use", f"{holder} has the role `{role.name}`; take it away first.")
        await conn.execute("DELETE FROM roles WHERE id = $1", role.id)
        await audit(conn, caller, "role.delete", role.name)


async def _custom_role(conn: Connection, name: str) -> Role:
    role = await read_role(conn, name)
    if role.built_in:
        raise Conflict("built_in_role", f"`{role.name}` is built in and cannot be changed; create a role of your own.")
    return role


async def _save(conn: Connection, statement: str, draft: RoleDraft, *more: object) -> Role:
    check_name(draft.name)
    try:
        await conn.execute(statement, draft.name, name_key(draft.name), draft.permissions, *more)
    except asyncpg.UniqueViolationError:
        raise name_taken(draft.name, "a role") from None
    return await read_role(conn, draft.name)


def _role(row: asyncpg.Record) -> Role:
    return Role(*(row[name] for name in Role.__struct_fields__))
