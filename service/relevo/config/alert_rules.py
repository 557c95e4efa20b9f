"""The `alert_rules` section."""

from functools import partial

from relevo.access.callers import Caller
from relevo.alerts.definition import RuleDraft
from relevo.alerts.rules import create_rule, list_rules, patch_rule
from relevo.base.documents import encode
from relevo.base.paging import every
from relevo.config.kind import Kind, entry_of
from relevo.items.engine import Engine


async def _export(engine: Engine, caller: Caller) -> list[RuleDraft]:
    return [entry_of(RuleDraft, rule) for rule in await every(partial(list_rules, engine, caller))]


async def _save(engine: Engine, caller: Caller, wanted: RuleDraft, current: RuleDraft | None) -> object:
    if current is None:
        return await create_rule(engine, caller, wanted)
    return await patch_rule(engine, caller, current.name, encode(wanted))


KIND = Kind(section="alert_rules", order=90, entry=RuleDraft, export=_export, save=_save)
