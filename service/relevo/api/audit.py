"""Routes for the audit log."""

from litestar import get
from litestar.params import FromQuery
from litestar.response import Stream

from relevo.access import audit_log
from relevo.access.audit_log import AuditEntry
from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page
from relevo.web.files import saved_as


@get("/audit")
async def list_audit(call: ApiCall, page: Paging) -> Page[AuditEntry]:
    """Who changed what, newest first."""
    return await audit_log.list_audit(call.engine, call.caller, page)


@get("/audit/export", media_type="text/csv")
async def export_audit(call: ApiCall, filter: FromQuery[str | None] = None) -> Stream:
    """The entries that match, as a CSV file."""
    rows = await audit_log.export_audit(call.engine, call.caller, filter)
    return Stream(rows, media_type="text/csv", headers=saved_as("audit.csv"))


ROUTES = [list_audit, export_audit]
