"""Roles, and what each may do."""

from litestar import Response, get, post
from litestar.params import FromPath

from relevo.access import roles
from relevo.access.roles import RoleDraft
from relevo.base.documents import convert, encode
from relevo.console.door import SignedIn, Visit, done


@get("/admin/roles")
async def roles_page(visit: SignedIn) -> Response[str]:
    visit.caller.require_admin()
    return visit.page("admin/roles.html", page=await roles.list_roles(visit.engine, visit.caller, visit.paging()))


@post("/admin/roles")
async def create_role(visit: SignedIn) -> Response[str]:
    role = await roles.create_role(visit.engine, visit.caller, await _draft(visit))
    return done(f"The role {role.name} is created.")


@post("/admin/roles/{name:str}")
async def edit_role(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await roles.patch_role(visit.engine, visit.caller, name, encode(await _draft(visit)))
    return done("Saved.")


@post("/admin/roles/{name:str}/delete")
async def delete_role(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await roles.delete_role(visit.engine, visit.caller, name)
    return done(f"The role {name} is deleted.")


async def _draft(visit: Visit) -> RoleDraft:
    return convert({"permissions": []} | await visit.form(), RoleDraft)


ROUTES = [roles_page, create_role, edit_role, delete_role]
