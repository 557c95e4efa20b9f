"""People and robots: their accounts, roles and one-time links."""

from typing import Any

from litestar import Response, get, post
from litestar.params import FromPath

from relevo.access import accounts, grants, people, robots, setup_links
from relevo.access.accounts import AccountKind, Grant
from relevo.access.people import PersonDraft
from relevo.access.robots import RobotDraft
from relevo.access.roles import list_roles
from relevo.access.setup_links import SetupLink
from relevo.access.tokens import list_tokens
from relevo.base.documents import convert, encode
from relevo.base.fields import name_key
from relevo.console.choices import all_pages, folder_rights
from relevo.console.door import SignedIn, Visit, done
from relevo.console.examples import site_address
from relevo.console.rendering import segment
from relevo.console.shown_once import shown_once
from relevo.monitoring.robots import list_robots


@get(["/admin", "/admin/people"])
async def people_page(visit: SignedIn) -> Response[str]:
    page = await accounts.list_accounts(visit.engine, visit.caller, "person", visit.paging())
    return await _page_with_choices(visit, "admin/people.html", page=page)


@post("/admin/people")
async def invite_person(visit: SignedIn) -> Response[str]:
    form = await visit.form()
    draft = convert({"name": form.pop("name", ""), "grants": [_grant(form)]}, PersonDraft)
    person = await people.create_person(visit.engine, visit.caller, draft)
    return _link_dialog(visit, person.name, person.setup)


@get("/admin/people/{name:str}")
async def person_page(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    return await _account_page(visit, "person", name)


@post("/admin/people/{name:str}")
async def rename_person(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    person = await people.patch_person(visit.engine, visit.caller, name, encode(await visit.form()))
    return done("Saved.", f"/admin/people/{segment(person.name)}")


@post("/admin/people/{name:str}/link")
async def create_link(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    return _link_dialog(visit, name, await setup_links.create_setup_link(visit.engine, visit.caller, name))


@post("/admin/people/{name:str}/remove")
async def remove_person(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await accounts.remove_account(visit.engine, visit.caller, "person", name)
    return done(f"{name} is removed.", "/admin/people")


@get("/admin/robots")
async def robots_page(visit: SignedIn) -> Response[str]:
    page = await accounts.list_accounts(visit.engine, visit.caller, "robot", visit.paging())
    statuses = {robot.name: robot for robot in await all_pages(visit, list_robots)}
    return await _page_with_choices(visit, "admin/robots.html", page=page, statuses=statuses)


@post("/admin/robots")
async def create_robot(visit: SignedIn) -> Response[str]:
    draft = convert({"folders": []} | await visit.form(), RobotDraft)
    robot = await robots.create_robot(visit.engine, visit.caller, draft)
    return shown_once(visit, "admin/new_token.html", name=robot.name, token=robot.token, url=site_address(visit))


@get("/admin/robots/{name:str}")
async def robot_page(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    statuses = {name_key(robot.name): robot for robot in await all_pages(visit, list_robots)}
    return await _account_page(visit, "robot", name, status=statuses.get(name_key(name)))


@post("/admin/robots/{name:str}")
async def edit_robot(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    robot = await robots.patch_robot(visit.engine, visit.caller, name, encode({"strategy": None} | await visit.form()))
    return done("Saved.", f"/admin/robots/{segment(robot.name)}")


@post("/admin/robots/{name:str}/remove")
async def remove_robot(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await accounts.remove_account(visit.engine, visit.caller, "robot", name)
    return done(f"{name} is removed.", "/admin/robots")


@post("/accounts/{name:str}/grants")
async def grant_role(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await grants.grant_role(visit.engine, visit.caller, name, _grant(await visit.form()))
    return done("The role is given.")


@post("/accounts/{name:str}/grants/revoke")
async def revoke_role(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await grants.revoke_role(visit.engine, visit.caller, name, _grant(await visit.form()))
    return done("The role is taken away.")


def _grant(form: dict[str, Any]) -> Grant:
    """The choice of the whole service has an empty value, which forms leave out."""
    return convert({"folder": None} | form, Grant)


def _link_dialog(visit: Visit, name: str, link: SetupLink) -> Response[str]:
    return shown_once(visit, "admin/new_link.html", name=name, link=link, url=site_address(visit))


async def _account_page(visit: Visit, kind: AccountKind, name: str, **context: Any) -> Response[str]:
    account = await accounts.get_account(visit.engine, visit.caller, kind, name)
    tokens = await list_tokens(visit.engine, visit.caller, name, visit.paging())
    return await _page_with_choices(visit, "admin/account.html", account=account, tokens=tokens, **context)


async def _page_with_choices(visit: Visit, template: str, **context: Any) -> Response[str]:
    roles = [role.name for role in await all_pages(visit, list_roles)]
    return visit.page(template, roles=roles, folders=list(await folder_rights(visit)), **context)


ROUTES = [
    *(people_page, invite_person, person_page, rename_person, create_link, remove_person),
    *(robots_page, create_robot, robot_page, edit_robot, remove_robot, grant_role, revoke_role),
]
