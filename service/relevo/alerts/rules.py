"""Keeping rules. A rule lives where its queue or schedule does, and the monitoring permissions there govern it."""

from typing import NamedTuple

import asyncpg
import msgspec

from relevo.access.audit import audit, differences
from relevo.access.callers import PERMISSIONS, Caller, Permission
from relevo.access.changes import changing
from relevo.alerts.channels import check_recipients
from relevo.alerts.definition import FAILURE_KINDS, KINDS, Rule, RuleDraft, RuleSettings, check_rule
from relevo.alerts.destinations import find_destination, forget_rules_of_deleted_queues
from relevo.alerts.occurrences import pass_over_missed_runs
from relevo.alerts.watches import SELECT_WATCHES, to_watch
from relevo.base.database import Connection, Database
from relevo.base.documents import encode, patched
from relevo.base.errors import NotFound, invalid_field, name_taken
from relevo.base.fields import name_key
from relevo.base.filters import Field, enum_field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store

_VISIBLE = (
    f"{SELECT_WATCHES} AND (s.folder_id = ANY($1) "
    "OR EXISTS (SELECT FROM queue_links WHERE queue_id = r.queue_id AND folder_id = ANY($1)))"
)
_FIELDS = {
    "name": Field("name_key", "text", fold=name_key),
    "queue": Field("(SELECT name_key FROM queues WHERE id = listed.queue_id)", "text", fold=name_key),
    "schedule": Field("(SELECT name_key FROM schedules WHERE id = listed.schedule_id)", "text", fold=name_key),
    "when": enum_field("kind", KINDS),
    "enabled": Field("enabled", "boolean"),
    "firing_since": Field("firing_since", "instant"),
}
_SUBJECTS = {
    "queue": "SELECT id, name, encrypted, ARRAY(SELECT folder_id FROM queue_links WHERE queue_id = q.id) "
    "FROM queues q WHERE name_key = $1 AND deleted_at IS NULL",
    "schedule": "SELECT s.id, s.name, q.encrypted, ARRAY[s.folder_id] "
    "FROM schedules s JOIN queues q ON q.id = s.target_queue_id WHERE s.name_key = $1",
}


class _Subject(NamedTuple):
    id: int
    name: str
    encrypted: bool
    folder_ids: list[int]


async def create_rule(store: Store, caller: Caller, draft: RuleDraft) -> Rule:
    async with changing(store) as conn:
        saved = await _save(conn, caller, None, draft)
        await pass_over_missed_runs(conn, to_watch(saved))
        await audit(conn, caller, "alert_rule.create", draft.name, rule=draft)
    return _shown(saved)


async def get_rule(store: Store, caller: Caller, name: str) -> Rule:
    return _shown(await find_rule(store.db, caller, name, "monitoring.view"))


async def rights_over(store: Store, caller: Caller, rule: RuleDraft) -> set[Permission]:
    folder_ids = (await _subject(store.db, caller, rule)).folder_ids
    return {permission for permission in PERMISSIONS if caller.can(permission, folder_ids)}


async def list_rules(store: Store, caller: Caller, page: PageRequest) -> Page[Rule]:
    folder_ids = caller.folders_with("monitoring.view")
    return await fetch_page(store.db, page, _FIELDS, _VISIBLE, folder_ids, order={"name_key": str}, to_entry=_shown)


async def patch_rule(store: Store, caller: Caller, name: str, patch: bytes) -> Rule:
    async with changing(store) as conn:
        row = await find_rule(conn, caller, name, "monitoring.edit")
        old = _draft(_shown(row))
        saved = await _save(conn, caller, row["id"], patched(old, patch))
        new = _draft(rule := _shown(saved))
        watches_another = (old.when, old.queue, old.schedule) != (new.when, new.queue, new.schedule)
        if watches_another:
            await _subject(conn, caller, new, "monitoring.create")
            await conn.execute("DELETE FROM alert_marks WHERE rule_id = $1", row["id"])
            rule.firing_since = None
        if watches_another or old.enabled != new.enabled:
            await conn.execute("UPDATE alert_rules SET since = now() WHERE id = $1", row["id"])
            await conn.execute("DELETE FROM alert_news WHERE rule_id = $1", row["id"])
            await pass_over_missed_runs(conn, to_watch(saved))
        elif old.digest_seconds != new.digest_seconds:
            await conn.execute("UPDATE alert_news SET due_at = now() WHERE rule_id = $1 AND n > 0", row["id"])
        if changes := differences(old, new):
            await audit(conn, caller, "alert_rule.edit", old.name, **changes)
    return rule


async def delete_rule(store: Store, caller: Caller, name: str) -> None:
    async with changing(store) as conn:
        row = await find_rule(conn, caller, name, "monitoring.delete")
        await conn.execute("DELETE FROM alert_rules WHERE id = $1", row["id"])
        await audit(conn, caller, "alert_rule.delete", row["name"])


async def find_rule(source: Database | Connection, caller: Caller, name: str, permission: Permission) -> asyncpg.Record:
    row = await source.fetchrow(
        f"{_VISIBLE} AND r.name_key = $2", caller.folders_with("monitoring.view"), name_key(name)
    )
    if row is None:
        raise NotFound("alert_rule_not_found", f"There is no alert rule `{name[:100]}` in your folders.")
    await _subject(source, caller, _shown(row), permission)
    return row


async def _subject(source: Database | Connection, caller: Caller, rule: RuleDraft, *needed: Permission) -> _Subject:
    noun, name = ("queue", rule.queue) if rule.queue else ("schedule", rule.schedule or "")
    row = await source.fetchrow(_SUBJECTS[noun], name_key(name))
    if row is None or not caller.sees(row[-1]):
        raise NotFound(f"{noun}_not_found", f"There is no {noun} `{name}` in your folders.")
    subject = _Subject(*row)
    for permission in needed:
        caller.require(permission, subject.folder_ids, f"{noun} `{subject.name}`")
    return subject


async def _save(conn: Connection, caller: Caller, rule_id: int | None, draft: RuleDraft) -> asyncpg.Record:
    check_rule(draft)
    # Alerts quote items, so a rule must not show its author more than they could read.
    subject = await _subject(conn, caller, draft, "monitoring.edit" if rule_id else "monitoring.create", "items.view")
    if draft.include and subject.encrypted:
        raise invalid_field("include", "must be empty, since alerts carry nothing that an encrypted queue seals.")
    routes = {row["id"]: row["channel"] for row in [await find_destination(conn, name) for name in draft.destinations]}
    check_recipients(list(routes.values()), draft.recipients)
    await forget_rules_of_deleted_queues(conn)
    key = name_key(draft.name)
    if await conn.fetchval("SELECT id FROM alert_rules WHERE name_key = $1", key) not in (None, rule_id):
        raise name_taken(draft.name, "an alert rule")

    settings = RuleSettings(**{field: getattr(draft, field) for field in RuleSettings.__struct_fields__})
    is_checked = KINDS[draft.when].source != "feed" or (draft.when in FAILURE_KINDS and draft.queue is not None)
    columns = "(name, name_key, queue_id, schedule_id, settings, check_at)"
    values = "($1, $2, $3, $4, $5, CASE WHEN $6 THEN now() END)"
    subject_ids = (subject.id, None) if draft.queue else (None, subject.id)
    given = (draft.name, key, *subject_ids, encode(settings).decode(), is_checked and draft.enabled)
    if rule_id is None:
        rule_id = await conn.fetchval(f"INSERT INTO alert_rules {columns} VALUES {values} RETURNING id", *given)
    else:
        await conn.execute("SELECT FROM alert_rules WHERE id = $1 FOR UPDATE", rule_id)  # Waits out its readers.
        await conn.execute(f"UPDATE alert_rules SET {columns} = {values} WHERE id = $7", *given, rule_id)
        await conn.execute("DELETE FROM alert_routes WHERE rule_id = $1", rule_id)
    await conn.execute(
        "INSERT INTO alert_routes SELECT $1, * FROM unnest($2::int[]) WITH ORDINALITY", rule_id, [*routes]
    )
    (row,) = await conn.fetch(f"{SELECT_WATCHES} AND r.id = $1", rule_id)
    return row


def _shown(row: asyncpg.Record) -> Rule:
    watch = to_watch(row)
    return Rule(
        **msgspec.structs.asdict(watch.rule),
        name=watch.name,
        queue=None if watch.schedule else watch.queue,
        schedule=watch.schedule,
        destinations=row["destinations"],
        firing_since=row["firing_since"],
    )


def _draft(rule: Rule) -> RuleDraft:
    return RuleDraft(**{field: getattr(rule, field) for field in RuleDraft.__struct_fields__})
