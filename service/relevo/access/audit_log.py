"""Reads the audit log."""

import csv
import io
from collections.abc import AsyncIterator, Iterable
from datetime import datetime

import msgspec

from relevo.access.callers import Caller
from relevo.base.fields import name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.formulas import guarded
from relevo.base.paging import MAX_LIMIT, Page, PageRequest
from relevo.base.store import Store

_ENTRIES = """
    SELECT e.id, e.at, a.name AS account, e.action, e.target, convert_to(e.detail::text, 'UTF8') AS detail, a.name_key
    FROM audit e JOIN accounts a ON a.id = e.account_id
"""
_FIELDS = {
    "id": Field("id", "number"),
    "at": Field("at", "instant"),
    "account": Field("name_key", "text", fold=name_key),
    "action": Field("action", "text"),
    "target": Field("target", "text"),
    "detail": Field("detail", "json"),
}


class AuditEntry(msgspec.Struct):
    id: int
    at: datetime
    account: str
    action: str
    target: str
    detail: msgspec.Raw


async def list_audit(store: Store, caller: Caller, page: PageRequest) -> Page[AuditEntry]:
    """Newest first."""
    caller.require_admin()
    return await fetch_page(
        store.db,
        page,
        _FIELDS,
        _ENTRIES,
        order={"id": int},
        descending=True,
        to_entry=lambda row: AuditEntry(
            row["id"], row["at"], row["account"], row["action"], row["target"], msgspec.Raw(row["detail"])
        ),
    )


async def export_audit(store: Store, caller: Caller, filter: str | None) -> AsyncIterator[bytes]:
    """As CSV. A refusal comes from this call, before the first byte."""
    first = await list_audit(store, caller, PageRequest(MAX_LIMIT, None, filter))

    async def chunks(page: Page[AuditEntry]) -> AsyncIterator[bytes]:
        yield b"\xef\xbb\xbf" + _csv([AuditEntry.__struct_fields__])
        while True:
            yield _csv(
                [str(each.id), each.at.isoformat(), each.account, each.action, each.target, bytes(each.detail).decode()]
                for each in page.items
            )
            if page.next_cursor is None:
                return
            page = await list_audit(store, caller, PageRequest(MAX_LIMIT, page.next_cursor, filter))

    return chunks(first)


def _csv(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(guarded, row) for row in rows)
    return text.getvalue().encode()
