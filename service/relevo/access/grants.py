"""Gives accounts roles in folders, and takes them away."""

from collections.abc import Iterable

from relevo.access.accounts import Account, Grant, keep_an_admin, read_account
from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.access.changes import changing
from relevo.access.folders import read_folder
from relevo.access.roles import read_role
from relevo.base.database import Connection
from relevo.base.errors import NotFound
from relevo.base.store import Store


async def grant_role(store: Store, caller: Caller, name: str, grant: Grant) -> Account:
    caller.require_admin()
    async with changing(store) as conn:
        account = await read_account(conn, name)
        if await add_grants(conn, caller, account.id, [grant]):
            await audit(conn, caller, "grant.add", account.name, role=grant.role, folder=grant.folder)
        return await read_account(conn, name)


async def revoke_role(store: Store, caller: Caller, name: str, grant: Grant) -> None:
    caller.require_admin()
    async with changing(store) as conn:
        account = await read_account(conn, name)
        if not await conn.fetchval(
            "DELETE FROM grants WHERE (account_id, role_id) = ($1, $2) AND folder_id IS NOT DISTINCT FROM $3 "
            "RETURNING true",
            account.id,
            *await _ids(conn, caller, grant),
        ):
            where = f"`{grant.folder}`" if grant.folder else "the whole service"
            raise NotFound("grant_not_found", f"{account.name} was not granted `{grant.role}` on {where}.")
        await keep_an_admin(conn, account)
        await audit(conn, caller, "grant.remove", account.name, role=grant.role, folder=grant.folder)


async def add_grants(conn: Connection, caller: Caller, account_id: int, grants: Iterable[Grant]) -> bool:
    """True if any was new."""
    statement = "INSERT INTO grants VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING true"
    return any([await conn.fetchval(statement, account_id, *await _ids(conn, caller, grant)) for grant in grants])


async def _ids(conn: Connection, caller: Caller, grant: Grant) -> tuple[int, int | None]:
    role = await read_role(conn, grant.role)
    return role.id, None if grant.folder is None else (await read_folder(conn, caller, grant.folder)).id
