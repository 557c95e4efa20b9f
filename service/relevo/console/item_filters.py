"""The controls above a list of items, as conditions in the filter language."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta

from relevo.base.errors import invalid_field
from relevo.base.filters import quoted
from relevo.console.door import Visit

_EXACT = {"priority": "priority", "error": "error/kind"}


def conditions_of(visit: Visit) -> Iterator[str]:
    """All but the status, which is a tab."""
    asked = {name: text.strip() for name, text in visit.request.query_params.items() if text.strip()}
    yield from (asked[name] for name in ("filter", "cause") if name in asked)
    yield from (f"{field} eq {quoted(asked[name])}" for name, field in _EXACT.items() if name in asked)
    if reference := asked.get("reference"):
        is_start = reference.endswith("*")
        yield f"startswith(reference, {quoted(reference[:-1])})" if is_start else f"reference eq {quoted(reference)}"
    if batch := asked.get("batch"):
        if not batch.isdecimal():
            raise invalid_field("batch", "must be a batch's number.")
        yield f"batch_id eq {batch}"
    for name, operator, days_on in ("from", "ge", 0), ("to", "lt", 1):
        if name in asked:
            try:
                day = date.fromisoformat(asked[name]) + timedelta(days_on)
                midnight = datetime.combine(day, time(), visit.timezone).astimezone(UTC)
            except (ValueError, OverflowError):
                raise invalid_field(name, "must be a date, such as 2027-03-04.") from None
            yield f"created_at {operator} {midnight.isoformat()}"


def whole_filter(visit: Visit) -> str:
    """What the list shows, for an export or a bulk action."""
    conditions = [f"({condition})" for condition in conditions_of(visit)]
    if status := visit.request.query_params.get("status"):
        conditions.append(f"status eq {quoted(status)}")
    return " and ".join(conditions) or "true"
