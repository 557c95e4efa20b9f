"""The planner as people look at it: a day, week or month, with one of its days in detail."""

import datetime as dt
from calendar import monthrange
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from msgspec import Meta, Struct

from relevo.access.callers import Caller
from relevo.base.errors import invalid_field
from relevo.base.store import Store
from relevo.planner.model import Plan, PlanQuery
from relevo.planner.planning import make_plan


class View(Struct):
    date: dt.date
    timezone: str
    view: Literal["day", "week", "month"] = "week"
    history_days: int = 30
    margin_minutes: Annotated[int, Meta(ge=0, le=1_440)] = 60

    def __post_init__(self) -> None:
        if not 2000 <= self.date.year <= 2999:
            raise invalid_field("date", "must lie between the years 2000 and 2999.")

    @property
    def first(self) -> dt.date:
        return self.date - dt.timedelta({"day": 0, "week": self.date.weekday(), "month": self.date.day - 1}[self.view])

    @property
    def last(self) -> dt.date:
        days = {"day": 1, "week": 7, "month": monthrange(self.date.year, self.date.month)[1]}[self.view]
        return self.first + dt.timedelta(days - 1)

    @property
    def neighbours(self) -> tuple[dt.date, dt.date]:
        """A day of the period before, and of the one after."""
        if self.view == "week":
            return self.date - dt.timedelta(7), self.date + dt.timedelta(7)
        return self.first - dt.timedelta(1), self.last + dt.timedelta(1)

    @property
    def day_title(self) -> str:
        return f"{self.date:%A} {self.date.day} {self.date:%B %Y}"

    @property
    def title(self) -> str:
        week = f"{self.first.day} {self.first:%b} to {self.last.day} {self.last:%b %Y}"
        return {"day": self.day_title, "week": week, "month": f"{self.date:%B %Y}"}[self.view]

    @property
    def file_name(self) -> str:
        return f"planner-{self.view}-{self.date}.pdf"

    def query(self, *, day_only: bool = False) -> PlanQuery:
        first, last = (self.date, self.date) if day_only else (self.first, self.last)
        return PlanQuery(str(first), str(last), None, self.timezone, self.history_days, self.margin_minutes * 60)


@dataclass(frozen=True)
class Plans:
    view: View
    period: Plan
    day: Plan

    @property
    def cautions(self) -> list[str]:
        """Why there may be more collisions than are shown."""
        reasons = {each.name: each.reason.replace("`", "") for each in self.period.unplanned}
        unknown = {each.name for each in self.period.schedules if each.duration_source == "unknown"}
        reasons |= dict.fromkeys(unknown, "It has no past runs and no expected length.")
        otherwise = "It runs too often, or its steps could not be read."
        return [f"{name} is not checked. {reasons.get(name, otherwise)}" for name in self.period.unchecked]

    @property
    def limits(self) -> list[str]:
        return list(dict.fromkeys(self.period.truncated + self.day.truncated))


async def make_plans(store: Store, caller: Caller, view: View) -> Plans:
    plan = partial(make_plan, store, caller, with_hot_spots=False, histories={})
    day = await plan(view.query(day_only=True))
    if view.view == "day":
        return Plans(view, day, day)
    return Plans(view, await plan(view.query(), with_runs=False), day)
