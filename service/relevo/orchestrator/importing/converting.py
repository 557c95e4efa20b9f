"""Goes through the rows: queues first, since triggers refer to them."""

from collections.abc import Sequence

from relevo.base.errors import Problem
from relevo.orchestrator.importing.exports import Row
from relevo.orchestrator.importing.plan import Plan
from relevo.orchestrator.importing.queues import import_queue
from relevo.orchestrator.importing.triggers import import_trigger


def convert_rows(rows: Sequence[Row]) -> tuple[Plan, list[str]]:
    """Also gives the reason for each row that is left out altogether."""
    plan, refused = Plan(), []
    for row in sorted(rows, key=lambda row: row.is_trigger):
        try:
            (import_trigger if row.is_trigger else import_queue)(plan, row)
        except Problem as problem:
            refused.append(f"{row.place} ({row.text('Name')}): {problem.detail}")
            continue
        for header, text in row.unused():
            plan.note(row, f"`{header}` ({text[:100]}) has no counterpart.")
    return plan, refused
