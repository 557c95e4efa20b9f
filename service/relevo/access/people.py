"""People's accounts. A person sets their own password, through a one-time link."""

from typing import Annotated

import msgspec

from relevo.access.accounts import Account, Grant, insert_account, read_account, rename_account
from relevo.access.audit import audit, differences
from relevo.access.callers import Caller
from relevo.access.changes import changing
from relevo.access.grants import add_grants
from relevo.access.setup_links import SetupLink, issue_link
from relevo.base.documents import Body, patched
from relevo.base.fields import Name
from relevo.base.store import Store


class PersonEdit(Body):
    name: Name


class PersonDraft(PersonEdit):
    grants: Annotated[list[Grant], msgspec.Meta(max_length=100)] = msgspec.field(default_factory=list)


class NewPerson(Account, kw_only=True):
    setup: SetupLink  # Shown this once.


async def create_person(store: Store, caller: Caller, draft: PersonDraft) -> NewPerson:
    caller.require_admin()
    async with changing(store) as conn:
        account_id = await insert_account(conn, "person", draft.name)
        await add_grants(conn, caller, account_id, draft.grants)
        person = await read_account(conn, draft.name)
        await audit(conn, caller, "person.create", person.name, grants=person.grants)
        return NewPerson(**msgspec.structs.asdict(person), setup=await issue_link(conn, account_id))


async def patch_person(store: Store, caller: Caller, name: str, patch: bytes) -> Account:
    caller.require_admin()
    async with changing(store) as conn:
        person = await read_account(conn, name, "person")
        current = PersonEdit(name=person.name)
        edit = patched(current, patch)
        if changes := differences(current, edit):
            await rename_account(conn, person, edit.name)
            await audit(conn, caller, "person.edit", person.name, **changes)
        return await read_account(conn, edit.name)
