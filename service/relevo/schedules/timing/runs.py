"""What the scheduler asks of a timing."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from relevo.base.errors import Invalid
from relevo.schedules.timing.kinds import MAX_SECONDS
from relevo.schedules.timing.model import Calendars, Cron, Once, Timing
from relevo.schedules.timing.refusals import check_between, refusal
from relevo.schedules.timing.timetable import HORIZON, Timetable
from relevo.schedules.timing.windows import read_windows
from relevo.schedules.timing.zones import DAY, LAST_INSTANT, datetime_of, instant_of, zone_named

# Windows repeat weekly, and a daylight-saving gap can swallow one week's.
_LONGEST_STATE = 15 * DAY


def check_timing(timing: Timing, now: datetime, calendars: Calendars) -> Timing:
    """The timing as it is stored, or a refusal."""
    saved_at = instant_of(now)
    if isinstance(timing, Once) and timing.in_seconds is not None:
        if timing.at is not None:
            raise refusal("timing.in_seconds", timing.in_seconds, "clashes with `at`; give only one of them.")
        check_between("timing.in_seconds", timing.in_seconds, 1, MAX_SECONDS)
        at = datetime_of(min(saved_at + bool(now.microsecond) + timing.in_seconds, LAST_INSTANT))
        timing = replace(timing, at=at.isoformat().replace("+00:00", "Z"), in_seconds=None)
    if next(Timetable(timing, calendars).runs(saved_at, saved_at + HORIZON), None) is None:
        raise _never_fires(timing)
    return timing


def _never_fires(timing: Timing) -> Invalid:
    if isinstance(timing, Cron):
        suspects = [f"`expression` ({timing.expression}) names a date that exists and is still to come"]
    elif isinstance(timing, Once):
        suspects = [f"`at` ({timing.at}) lies between now and then"]
    else:
        suspects = ["the rule names a day that exists"]
    if timing.start is not None:
        suspects.append(f"`start` ({timing.start}) is not too late")
    if timing.end is not None:
        suspects.append(f"`end` ({timing.end}) is not too early")
    if timing.calendar is not None and timing.on_holiday != "run":
        suspects.append("the `calendar` has a working day for it (`on_holiday` covers weekends too)")
    if timing.allowed_windows or timing.forbidden_windows:
        suspects.append("`allowed_windows` and `forbidden_windows` leave it an open time")
    detail = f"`timing` never fires in the next 40 years. Check that {', and that '.join(suspects)}."
    return Invalid("invalid_field", detail, field="timing")


def runs_after(timing: Timing, after: datetime, calendars: Calendars) -> Iterator[datetime]:
    """The runs strictly later than `after`, in UTC. Each is worked out only when it is asked for."""
    return map(datetime_of, Timetable(timing, calendars).runs(instant_of(after)))


def window_state(timing: Timing, instant: datetime, calendars: Calendars) -> tuple[bool, datetime | None]:
    """Whether the windows are open, and when that next changes. A holiday moves runs; it closes no window."""
    windows = read_windows(timing, zone_named(timing.timezone))
    if windows is None:
        return True, None
    now = instant_of(instant)
    is_open, until = windows.stretch(now)
    change = windows.first(not is_open, until, min(now + _LONGEST_STATE, LAST_INSTANT))
    return is_open, None if change is None else datetime_of(change)
