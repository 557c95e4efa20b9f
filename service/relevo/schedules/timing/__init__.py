"""When a schedule fires. Pure code: runs depend on the timing and the calendar data alone."""

from relevo.schedules.timing.calendars import CalendarDay, CalendarYear, calendar_year, check_calendar
from relevo.schedules.timing.description import describe
from relevo.schedules.timing.model import (
    Calendar,
    Calendars,
    Cron,
    Daily,
    Interval,
    Monthly,
    NamedDate,
    NthWeekday,
    Once,
    Timing,
    Weekly,
    Window,
    Yearly,
)
from relevo.schedules.timing.public_holidays import Place, supported_countries, supported_markets
from relevo.schedules.timing.runs import check_timing, runs_after, window_state
from relevo.schedules.timing.zones import timezone_names

__all__ = [
    "Calendar",
    "CalendarDay",
    "CalendarYear",
    "Calendars",
    "Cron",
    "Daily",
    "Interval",
    "Monthly",
    "NamedDate",
    "NthWeekday",
    "Once",
    "Place",
    "Timing",
    "Weekly",
    "Window",
    "Yearly",
    "calendar_year",
    "check_calendar",
    "check_timing",
    "describe",
    "runs_after",
    "supported_countries",
    "supported_markets",
    "timezone_names",
    "window_state",
]
