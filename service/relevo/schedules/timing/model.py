"""A timing as users write it.

Fields are plain strings and numbers, so that `check_timing` and not the decoder refuses a bad value: it can quote the
value and name the mend.
"""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, field

from relevo.base.documents import Body

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
CHOICES = {
    "dialect": ("unix", "quartz"),
    "missing_day": ("clamp", "skip"),
    "on_holiday": ("skip", "previous", "next", "run"),
    "outside_window": ("delay", "skip"),
}


def _one_of(choices: tuple[str, ...]) -> Meta:
    return Meta(extra_json_schema={"enum": list(choices)})


Weekday = Annotated[str, _one_of(WEEKDAYS)]
Clock = Annotated[str, Meta(description="A local clock time, HH:MM.", examples=["08:30"])]
Moment = Annotated[
    str, Meta(description="A local date or date-time, or an instant with an offset.", examples=["2030-01-31T08:30"])
]
DateText = Annotated[str, Meta(description="YYYY-MM-DD, or MM-DD for every year.", examples=["05-15"])]


class _Part(Body, kw_only=True, omit_defaults=True):
    pass


class NamedDate(_Part, kw_only=True):
    date: DateText
    name: str = ""


class Calendar(_Part, kw_only=True):
    """Which days are working days. With no field set, Monday to Friday."""

    country: str | None = None
    subdivision: str | None = None
    market: str | None = None
    extra_holidays: list[DateText | NamedDate] = field(default_factory=list)
    extra_working_days: list[DateText | NamedDate] = field(default_factory=list)
    working_weekdays: list[Weekday] | None = None
    bridge_days: bool = False


Calendars = Mapping[str, Calendar]


class Window(_Part, kw_only=True):
    """`from` is inside and `to` is outside. An earlier `to` crosses midnight; `weekdays` names the day it opens."""

    name: str = ""
    weekdays: list[Weekday] | None = None
    from_: Clock = field(name="from")
    to: Clock


class NthWeekday(_Part, kw_only=True):
    weekday: Weekday
    nth: int


class _Timing(_Part, kw_only=True, tag_field="kind"):
    timezone: str
    start: Moment | None = None
    end: Moment | None = None
    calendar: Calendar | str | None = None
    on_holiday: Annotated[str, _one_of(CHOICES["on_holiday"])] | None = None
    allowed_windows: list[Window] | None = None
    forbidden_windows: list[Window] = field(default_factory=list)
    outside_window: Annotated[str, _one_of(CHOICES["outside_window"])] | None = None

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Cron(_Timing, kw_only=True, tag="cron"):
    expression: str
    dialect: Annotated[str, _one_of(CHOICES["dialect"])] | None = None


class Once(_Timing, kw_only=True, tag="once"):
    at: Moment | None = None
    in_seconds: int | None = None


class Interval(_Timing, kw_only=True, tag="interval"):
    every_seconds: int
    weekdays: list[Weekday] | None = None
    from_: Clock | None = field(default=None, name="from")
    to: Clock | None = None


class Daily(_Timing, kw_only=True, tag="daily"):
    times: list[Clock]
    every: int = 1
    weekdays: list[Weekday] | None = None


class Weekly(_Timing, kw_only=True, tag="weekly"):
    weekdays: list[Weekday] | None = None
    times: list[Clock] | None = None
    times_by_weekday: dict[str, list[Clock]] | None = None
    every: int = 1


class _ByMonth(_Timing, kw_only=True):
    times: list[Clock]
    every: int = 1
    missing_day: Annotated[str, _one_of(CHOICES["missing_day"])] | None = None
    days: list[int] = field(default_factory=list)
    nth_weekdays: list[NthWeekday] = field(default_factory=list)
    working_days: list[int] = field(default_factory=list)


class Monthly(_ByMonth, kw_only=True, tag="monthly"):
    pass


class Yearly(_ByMonth, kw_only=True, tag="yearly"):
    month: int


Timing = Cron | Once | Interval | Daily | Weekly | Monthly | Yearly
