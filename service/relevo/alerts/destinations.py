"""Keeping destinations. Only admins change them, and nobody reads their secrets back."""

import asyncio
from uuid import uuid4

import asyncpg
import msgspec

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.access.changes import changing
from relevo.alerts.channels import SECRETS, Destination, DestinationDraft, check_destination, url_host
from relevo.alerts.plugins import check_plugin
from relevo.base.database import Connection, Database
from relevo.base.documents import encode, patched
from relevo.base.errors import Conflict, Forbidden, NotFound, invalid_field, name_taken
from relevo.base.fields import name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store

_SEALED = b"destination"
_FIELDS = {"name": Field("name_key", "text", fold=name_key), "channel": Field("channel", "text")}


async def create_destination(store: Store, caller: Caller, draft: DestinationDraft) -> Destination:
    caller.require_admin()
    await _check(draft)
    key = uuid4()
    async with changing(store) as conn:
        await _require_free_name(conn, draft.name, 0)
        await conn.execute(
            "INSERT INTO destinations (key, name, name_key, channel, sealed) VALUES ($1, $2, $3, $4, $5)",
            *(key, draft.name, name_key(draft.name), draft.channel),
            store.cipher.seal(encode(draft), key.bytes, _SEALED),
        )
        await audit(conn, caller, "destination.create", draft.name, channel=draft.channel)
    return _shown(draft, caller)


async def get_destination(store: Store, caller: Caller, name: str) -> Destination:
    _require_viewer(caller)
    return _shown(unsealed(store, await find_destination(store.db, name)), caller)


async def list_destinations(store: Store, caller: Caller, page: PageRequest) -> Page[Destination]:
    _require_viewer(caller)
    return await fetch_page(
        store.db,
        page,
        _FIELDS,
        "SELECT * FROM destinations",
        order={"name_key": str},
        to_entry=lambda row: _shown(unsealed(store, row), caller),
    )


async def patch_destination(store: Store, caller: Caller, name: str, patch: bytes) -> Destination:
    """A secret that the patch leaves out is kept. What waits in the outbox is tried again with the new settings."""
    caller.require_admin()
    async with changing(store) as conn:
        row = await find_destination(conn, name)
        old = unsealed(store, row)
        new = patched(old, patch)
        if new.channel != old.channel:
            raise invalid_field("channel", "cannot be changed; create another destination.")
        await _check(new)
        await _require_free_name(conn, new.name, row["id"])
        await conn.execute(
            "UPDATE destinations SET name = $2, name_key = $3, sealed = $4 WHERE id = $1",
            *(row["id"], new.name, name_key(new.name)),
            store.cipher.seal(encode(new), row["key"].bytes, _SEALED),
        )
        if changed := [field for field in old.__struct_fields__ if getattr(old, field) != getattr(new, field)]:
            await conn.execute(
                "UPDATE deliveries SET next_attempt_at = now() "
                "WHERE destination_id = $1 AND status = 'pending' AND error IS NOT NULL",
                row["id"],
            )
            await audit(conn, caller, "destination.edit", old.name, changed=changed)
    return _shown(new, caller)


async def changed_secrets(store: Store, caller: Caller, draft: DestinationDraft) -> list[str]:
    """Those that the draft gives, and that differ from the stored ones."""
    caller.require_admin()
    stored = unsealed(store, await find_destination(store.db, draft.name))
    return [field for field in SECRETS if getattr(draft, field) not in (None, getattr(stored, field))]


async def delete_destination(store: Store, caller: Caller, name: str) -> None:
    caller.require_admin()
    async with changing(store) as conn:
        row = await find_destination(conn, name)
        await forget_rules_of_deleted_queues(conn)
        user = await conn.fetchval(
            "SELECT min(name) FROM alert_rules JOIN alert_routes ON rule_id = id WHERE destination_id = $1", row["id"]
        )
        if user:
            raise Conflict("destination_in_use", f"The rule `{user}` sends to `{row['name']}`; change it first.")
        await conn.execute("SELECT FROM destinations WHERE id = $1 FOR UPDATE", row["id"])  # No delivery joins it now.
        await conn.execute(
            "UPDATE deliveries SET status = 'failed', next_attempt_at = NULL, error = 'The destination was deleted.' "
            "WHERE destination_id = $1 AND status = 'pending'",
            row["id"],
        )
        await conn.execute("DELETE FROM destinations WHERE id = $1", row["id"])
        await audit(conn, caller, "destination.delete", row["name"])


async def find_destination(source: Database | Connection, name: str) -> asyncpg.Record:
    row = await source.fetchrow("SELECT * FROM destinations WHERE name_key = $1", name_key(name))
    if row is None:
        raise NotFound("destination_not_found", f"There is no destination `{name[:100]}`; an admin can add it.")
    return row


async def forget_rules_of_deleted_queues(conn: Connection) -> None:
    """Ahead of the duty that clears such queues, so that their rules hold on to no name or destination."""
    await conn.execute("DELETE FROM alert_rules WHERE queue_id IN (SELECT id FROM queues WHERE deleted_at IS NOT NULL)")


def unsealed(store: Store, row: asyncpg.Record) -> DestinationDraft:
    return msgspec.json.decode(store.cipher.open(row["sealed"], row["key"].bytes, _SEALED), type=DestinationDraft)


async def _check(draft: DestinationDraft) -> None:
    check_destination(draft)
    await asyncio.to_thread(check_plugin, draft)


async def _require_free_name(conn: Connection, name: str, own_id: int) -> None:
    if await conn.fetchval("SELECT true FROM destinations WHERE name_key = $1 AND id <> $2", name_key(name), own_id):
        raise name_taken(name, "a destination")


def _require_viewer(caller: Caller) -> None:
    if not caller.folders_with("monitoring.view"):
        raise Forbidden("forbidden", f"{caller.name} lacks the permission `monitoring.view`; ask an admin for it.")


def _shown(draft: DestinationDraft, caller: Caller) -> Destination:
    if not caller.is_admin:
        return Destination(name=draft.name, channel=draft.channel)
    settings = msgspec.structs.asdict(draft)
    secrets_set = [field for field in SECRETS if settings.pop(field)]
    return Destination(**settings, url_host=url_host(draft), secrets_set=secrets_set)
