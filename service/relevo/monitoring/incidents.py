"""A final failure or a missed run opens an incident on its schedule (see the trigger in migrations/0062)."""

from datetime import datetime
from functools import partial
from typing import Annotated

import asyncpg
from msgspec import Meta, Struct

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.base.documents import Body
from relevo.base.errors import Conflict, NotFound
from relevo.base.fields import MAX_ID, Id, name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.monitoring.scope import schedule_folder_ids, watched_schedule
from relevo.schedules.slots import open_note, seal_note

_FIELDS = {
    "schedule": Field("name_key", "text", fold=name_key),
    "open": Field("open", "boolean"),
    "last_reason": Field("last_reason", "text"),
    **{name: Field(name, "number") for name in ("id", "failed", "missed")},
    **{name: Field(name, "instant") for name in ("opened_at", "last_at", "resolved_at")},
}
_INCIDENTS = """
    SELECT i.*, i.resolved_at IS NULL AS open, s.name AS schedule, s.name_key, s.key, s.folder_id,
        (SELECT name FROM accounts WHERE id = i.resolver_id) AS resolved_by
    FROM incidents i JOIN schedules s ON s.id = i.schedule_id
"""


class Incident(Struct):
    id: int
    schedule: str
    open: bool
    opened_at: datetime
    failed: int  # Runs that failed for good while it was open.
    missed: int
    last_at: datetime
    last_reason: str | None  # The error's code, or why the run was missed.
    last_item_id: int | None
    resolved_at: datetime | None
    resolved_by: str | None  # None when a success resolved it.
    note: str | None


class IncidentResolution(Body):
    note: Annotated[str, Meta(max_length=2_000)] | None = None


async def list_incidents(
    store: Store, caller: Caller, page: PageRequest, schedule: str | None = None, is_open: bool | None = None
) -> Page[Incident]:
    """Newest first."""
    return await fetch_page(
        store.db,
        page,
        _FIELDS,
        f"{_INCIDENTS} WHERE s.folder_id = ANY($1) AND ($2::int IS NULL OR s.id = $2) "
        "AND ($3::boolean IS NULL OR (resolved_at IS NULL) = $3)",
        schedule_folder_ids(caller),
        None if schedule is None else (await watched_schedule(store, caller, schedule)).id,
        is_open,
        order={"id": Id},
        descending=True,
        to_entry=partial(_to_incident, store),
    )


async def resolve_incident(store: Store, caller: Caller, incident_id: int, resolution: IncidentResolution) -> Incident:
    one = f"{_INCIDENTS} WHERE i.id = $1 FOR UPDATE OF i"
    async with store.db.transaction() as conn:
        row = 0 < incident_id <= MAX_ID and await conn.fetchrow(one, incident_id)
        if not row or row["folder_id"] not in schedule_folder_ids(caller):
            raise NotFound("incident_not_found", f"There is no incident {incident_id} in your folders.")
        caller.require("monitoring.edit", [row["folder_id"]], f"schedule `{row['schedule']}`")
        if not row["open"]:
            resolver = row["resolved_by"] or "a successful run"
            raise Conflict("already_resolved", f"Incident {incident_id} has already been resolved, by {resolver}.")
        await conn.execute(
            "UPDATE incidents SET resolved_at = now(), resolver_id = $2, note = $3 WHERE id = $1",
            incident_id,
            caller.account_id,
            seal_note(store, row["key"], resolution.note),
        )
        await audit(conn, caller, "incident.resolve", row["schedule"], incident_id=incident_id)
        (resolved,) = await conn.fetch(one, incident_id)
    return _to_incident(store, resolved)


def _to_incident(store: Store, row: asyncpg.Record) -> Incident:
    fields = {name: row[name] for name in Incident.__struct_fields__ if name != "note"}
    return Incident(**fields, note=open_note(store, row["key"], row["note"]))
