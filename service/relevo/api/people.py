"""Routes for people's accounts."""

from typing import Any

from litestar import delete, get, patch, post
from litestar.params import FromPath, JSONBody

from relevo.access import accounts, people, setup_links
from relevo.access.accounts import Account
from relevo.access.people import NewPerson, PersonDraft
from relevo.access.setup_links import SetupLink
from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page


@post("/people")
async def create_person(call: ApiCall, data: JSONBody[PersonDraft]) -> NewPerson:
    """Invite a person. The one-time link that sets their password is shown this once."""
    return await people.create_person(call.engine, call.caller, data)


@get("/people")
async def list_people(call: ApiCall, page: Paging) -> Page[Account]:
    return await accounts.list_accounts(call.engine, call.caller, "person", page)


@get("/people/{name:str}")
async def get_person(call: ApiCall, name: FromPath[str]) -> Account:
    return await accounts.get_account(call.engine, call.caller, "person", name)


@patch("/people/{name:str}")
async def edit_person(call: ApiCall, name: FromPath[str], data: JSONBody[dict[str, Any]]) -> Account:
    """Change a person's `name`."""
    return await people.patch_person(call.engine, call.caller, name, call.body or b"{}")


@delete("/people/{name:str}")
async def remove_person(call: ApiCall, name: FromPath[str]) -> None:
    """Remove anyone but the last admin. Their sessions and tokens stop working."""
    await accounts.remove_account(call.engine, call.caller, "person", name)


@post("/people/{name:str}/setup-link")
async def create_setup_link(call: ApiCall, name: FromPath[str]) -> SetupLink:
    """A one-time link that sets the person's password. It replaces their earlier links."""
    return await setup_links.create_setup_link(call.engine, call.caller, name)


ROUTES = [create_person, list_people, get_person, edit_person, remove_person, create_setup_link]
