"""The audit log, filtered by a form, and its export."""

from datetime import date, datetime, time

import msgspec
from litestar import Response, get
from litestar.response import Stream

from relevo.access import audit_log
from relevo.base.documents import convert
from relevo.base.filters import quoted
from relevo.console.door import SignedIn, Visit
from relevo.web.files import saved_as


class AuditSearch(msgspec.Struct):
    account: str = ""
    action: str = ""
    target: str = ""
    first_day: date | None = None
    last_day: date | None = None


@get("/admin/audit")
async def audit_page(visit: SignedIn) -> Response[str]:
    page = await audit_log.list_audit(visit.engine, visit.caller, visit.paging(_filter(visit)))
    details = {entry.id: msgspec.json.decode(entry.detail) for entry in page.items}
    return visit.page("admin/audit.html", page=page, details=details)


@get("/admin/audit/export")
async def export_audit(visit: SignedIn) -> Stream:
    rows = await audit_log.export_audit(visit.engine, visit.caller, _filter(visit))
    return Stream(rows, media_type="text/csv", headers=saved_as("audit.csv"))


def _filter(visit: Visit) -> str | None:
    search = convert({name: text.strip() for name, text in visit.request.query_params.items() if text}, AuditSearch)

    def instant(day: date, clock: time) -> str:
        return datetime.combine(day, clock, visit.timezone).isoformat()

    clauses = [
        search.account and f"account eq {quoted(search.account)}",
        search.action and f"contains(action, {quoted(search.action.lower().replace(' ', '_'))})",
        search.target and f"contains(target, {quoted(search.target)})",
        f"at ge {instant(search.first_day, time.min)}" if search.first_day else "",
        f"at le {instant(search.last_day, time.max)}" if search.last_day else "",
    ]
    return " and ".join(filter(None, clauses)) or None


ROUTES = [audit_page, export_audit]
