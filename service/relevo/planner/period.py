"""The stretch of time that a plan covers."""

import re
from dataclasses import dataclass
from datetime import date

from relevo.planner.model import PlanQuery
from relevo.schedules.timing.refusals import check_between, refusal
from relevo.schedules.timing.texts import read_moment
from relevo.schedules.timing.zones import DAY, LAST_INSTANT, Zone, day_of, zone_named

HISTORY_DAYS = (7, 14, 30, 60, 90)
DEFAULT_DAYS = 7
MAX_DAYS = 93


@dataclass(frozen=True, slots=True)
class Period:
    """In instants; `end` is outside."""

    zone: Zone
    start: int
    end: int
    now: int
    history_start: int
    margin: int

    def days(self) -> list[tuple[int, int, int]]:
        """Each local day, with the part of the period that it holds."""
        first, last = (self.zone.wall(instant) // DAY for instant in (self.start, self.end - 1))
        edges = [self.start, *(self.zone.resolve(day * DAY) for day in range(first + 1, last + 1)), self.end]
        return list(zip(range(first, last + 1), edges, edges[1:], strict=False))


def read_period(query: PlanQuery, now: int, around: int) -> Period:
    """With no dates, the week that starts on the day of `around`."""
    zone = zone_named(query.timezone, "timezone")
    if query.history_days not in HISTORY_DAYS:
        raise refusal("history_days", query.history_days, "is not offered; use 7, 14, 30, 60 or 90.")
    check_between("margin_seconds", query.margin_seconds, 0, DAY)
    check_between("min_gap_seconds", query.min_gap_seconds, 1, MAX_DAYS * DAY)
    start, end = _dates(query, zone, around) if query.month is None else _month(query, zone)
    return Period(zone, start, end, now, now - query.history_days * DAY, query.margin_seconds)


def _month(query: PlanQuery, zone: Zone) -> tuple[int, int]:
    if query.from_ is not None or query.to is not None:
        raise refusal("month", query.month, "clashes with `from` and `to`; give one or the other.")
    found = re.fullmatch(r"(2[0-9]{3})-(0[1-9]|1[0-2])", query.month or "")
    if not found:
        raise refusal("month", query.month, "is not a month; write YYYY-MM.")
    year, month = int(found[1]), int(found[2])
    first, following = date(year, month, 1), date(year + month // 12, month % 12 + 1, 1)
    return zone.resolve(day_of(first) * DAY), zone.resolve(day_of(following) * DAY)


def _dates(query: PlanQuery, zone: Zone, around: int) -> tuple[int, int]:
    if query.from_ is None:
        start = zone.resolve(zone.wall(around) // DAY * DAY)
    else:
        start = read_moment(query.from_, zone, "from").first
    if not 0 <= start < LAST_INSTANT - MAX_DAYS * DAY:
        raise refusal("from", query.from_, "is out of range; use a year from 1970 to 9995.")
    if query.to is None:
        return start, zone.resolve(zone.wall(start) + DEFAULT_DAYS * DAY)
    to = read_moment(query.to, zone, "to")
    end = max(to.first, to.last + (to.last > to.first))
    if not 0 < end - start <= MAX_DAYS * DAY:
        raise refusal("to", query.to, f"must be after `from` (by default today), by {MAX_DAYS} days at most.")
    return start, end
