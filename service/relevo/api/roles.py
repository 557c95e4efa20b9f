"""Routes for roles, and for granting them."""

from typing import Any

from litestar import delete, get, patch, post
from litestar.params import FromPath, FromQuery, JSONBody

from relevo.access import grants, roles
from relevo.access.accounts import Account, Grant
from relevo.access.roles import Role, RoleDraft
from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page


@post("/roles")
async def create_role(call: ApiCall, data: JSONBody[RoleDraft]) -> Role:
    return await roles.create_role(call.engine, call.caller, data)


@get("/roles")
async def list_roles(call: ApiCall, page: Paging) -> Page[Role]:
    return await roles.list_roles(call.engine, call.caller, page)


@patch("/roles/{name:str}")
async def edit_role(call: ApiCall, name: FromPath[str], data: JSONBody[dict[str, Any]]) -> Role:
    """Edit the `name` or `permissions` of a role that is not built in."""
    return await roles.patch_role(call.engine, call.caller, name, call.body or b"{}")


@delete("/roles/{name:str}")
async def delete_role(call: ApiCall, name: FromPath[str]) -> None:
    """Delete a role that nobody has."""
    await roles.delete_role(call.engine, call.caller, name)


@post("/accounts/{name:str}/grants", status_code=200)
async def grant_role(call: ApiCall, name: FromPath[str], data: JSONBody[Grant]) -> Account:
    """Give a person or a robot a role in a folder and those below it, or everywhere if `folder` is null."""
    return await grants.grant_role(call.engine, call.caller, name, data)


@delete("/accounts/{name:str}/grants")
async def revoke_role(
    call: ApiCall, name: FromPath[str], role: FromQuery[str], folder: FromQuery[str | None] = None
) -> None:
    """Take a role away. Leave `folder` out for a role granted on the whole service."""
    await grants.revoke_role(call.engine, call.caller, name, Grant(role=role, folder=folder))


ROUTES = [create_role, list_roles, edit_role, delete_role, grant_role, revoke_role]
