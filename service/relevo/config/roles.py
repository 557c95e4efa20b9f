"""The `roles` section: those that are not built in."""

from functools import partial

from relevo.access.callers import Caller
from relevo.access.roles import RoleDraft, create_role, list_roles, patch_role
from relevo.base.documents import encode
from relevo.base.paging import every
from relevo.config.kind import Kind, entry_of
from relevo.items.engine import Engine


async def _export(engine: Engine, caller: Caller) -> list[RoleDraft]:
    return [entry_of(RoleDraft, role) for role in await every(partial(list_roles, engine, caller)) if not role.built_in]


async def _save(engine: Engine, caller: Caller, wanted: RoleDraft, current: RoleDraft | None) -> None:
    if current:
        await patch_role(engine, caller, current.name, encode(wanted))
    else:
        await create_role(engine, caller, wanted)


KIND = Kind(section="roles", order=20, entry=RoleDraft, export=_export, save=_save)
