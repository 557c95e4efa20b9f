"""Lays out a plan's days as weeks, for the page and the PDF alike."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from math import ceil
from zoneinfo import ZoneInfo

from relevo.planner.model import Plan

LEVELS = 4


@dataclass(frozen=True, slots=True)
class Cell:
    date: date
    planned: str
    runs: int
    level: int  # 0 with no work, up to LEVELS for the busiest day.
    overlaps: int
    near: int
    runs_by_hour: list[int]


def lay_out_weeks(plan: Plan) -> list[list[Cell | None]]:
    """Monday first. None is a day outside the plan."""
    zone = ZoneInfo(plan.timezone)
    marks = Counter((max(each.from_, plan.from_).astimezone(zone).date(), each.near) for each in plan.collisions)
    busiest = max(day.work_seconds for day in plan.load) or 1
    quietest = min(busiest * 0.6, *(day.work_seconds for day in plan.load))  # Like days must look alike.
    cells: list[Cell | None] = [None] * plan.load[0].date.weekday()
    cells += [
        Cell(
            date=day.date,
            planned=_hours(day.work_seconds),
            runs=day.runs,
            level=bool(day.work_seconds) + round((day.work_seconds - quietest) / (busiest - quietest) * (LEVELS - 1)),
            overlaps=marks[day.date, False],
            near=marks[day.date, True],
            runs_by_hour=day.runs_by_hour,
        )
        for day in plan.load
    ]
    cells += [None] * (-len(cells) % 7)
    return [cells[first : first + 7] for first in range(0, len(cells), 7)]


def _hours(seconds: float) -> str:
    return f"{ceil(seconds / 60)} min" if 0 < seconds < 3540 else f"{round(seconds / 3600, 1):,g} h"
