"""The `destinations` section, for admins. A file may give secrets; an export never does."""

from functools import partial

from relevo.access.callers import Caller
from relevo.alerts.channels import SECRETS, DestinationDraft
from relevo.alerts.destinations import changed_secrets, create_destination, list_destinations, patch_destination
from relevo.base.documents import encode
from relevo.base.paging import every
from relevo.config.kind import Kind, entry_of
from relevo.items.engine import Engine


async def _export(engine: Engine, caller: Caller) -> list[DestinationDraft]:
    shown = await every(partial(list_destinations, engine, caller)) if caller.is_admin else []
    return [entry_of(DestinationDraft, destination) for destination in shown]


async def _save(engine: Engine, caller: Caller, wanted: DestinationDraft, current: DestinationDraft | None) -> object:
    if current is None:
        return await create_destination(engine, caller, wanted)
    patch = {field: getattr(wanted, field) for field in wanted.__struct_fields__}
    kept = [field for field in SECRETS if patch[field] is None and (field != "password" or wanted.username)]
    changes = {field: value for field, value in patch.items() if field not in kept}
    return await patch_destination(engine, caller, current.name, encode(changes))


KIND = Kind(
    section="destinations",
    order=80,
    entry=DestinationDraft,
    export=_export,
    save=_save,
    changed_secrets=changed_secrets,
)
