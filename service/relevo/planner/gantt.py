"""Lays out one day of a plan, for the page and the PDF alike. Places are shares of the day, and of a row's height."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import inf
from zlib import crc32
from zoneinfo import ZoneInfo

from relevo.base.durations import rough_duration
from relevo.planner.model import Collision, Plan, PlannedSchedule

HOUR = 3600
THINNEST_SECONDS = 300  # Runs closer than this cannot be told apart, and are drawn as one band.
NO_HISTORY, NO_SERVICE, OVERLAP, NEAR, FREE = "#a6aebc", "#9db4f5", "#dc4b53", "#e5a12c", "#7fcba4"
SERVICE_COLOURS = (
    "#f08ab8", "#8b5cf6", "#c2571a", "#2f6fe4", "#d6409f", "#b565d9", "#0e7490", "#5b4bc4",
    "#a16207", "#1f8a4c", "#ee8434", "#22b8d9", "#6b9b1f", "#8a5a44", "#0f9b8e", "#b5b82a",
)  # fmt: skip

Colours = dict[str | None, str]  # By service.


@dataclass(frozen=True, slots=True)
class Box:
    left: float
    width: float
    colour: str
    title: str = ""
    top: float = 0.2
    height: float = 0.56


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    note: str
    boxes: list[Box]
    marks: list[Box]  # Collisions, drawn as outlines: solid for an overlap, dashed for a near one.


@dataclass(frozen=True, slots=True)
class Gantt:
    hours: list[tuple[float, str]]
    rows: list[Row]
    gaps: Row
    legend: list[tuple[str, str]]  # Each meaning with its colour.


def service_colours(services: Iterable[str]) -> Colours:
    """A name decides its colour, so that it lasts. Where names clash, the later ones take the next that is free."""
    wishes = {name: crc32(name.encode()) % len(SERVICE_COLOURS) for name in sorted(services)}
    owners = {place: name for name, place in reversed(wishes.items())}
    taken = {SERVICE_COLOURS[place] for place in owners}
    colours: Colours = {None: NO_SERVICE}
    for name, place in wishes.items():
        choices = SERVICE_COLOURS[place:] + SERVICE_COLOURS[:place]
        free = (colour for colour in choices if colour not in taken)
        colours[name] = choices[0] if owners[place] == name else next(free, choices[0])
        taken.add(colours[name])
    return colours


def colours_of(plan: Plan) -> Colours:
    """Counts the schedules that do not run in it too, so that every day has the same colours."""
    return service_colours({hold.service for each in plan.schedules for hold in each.holds})


def service_label(collision: Collision) -> str:
    return f"{collision.service} ({collision.account})" if collision.account else collision.service


def times_label(collision: Collision, timezone: str) -> str:
    start, end = (instant.astimezone(ZoneInfo(timezone)) for instant in (collision.from_, collision.to))
    clock = "%H:%M" if collision.to - collision.from_ >= timedelta(minutes=1) else "%H:%M:%S"
    return f"{start:{clock}}\N{EN DASH}{end:{clock}}"


def length_in_words(schedule: PlannedSchedule) -> str:
    if schedule.duration_seconds is None:
        return "No history, so not checked"
    length = rough_duration(schedule.duration_seconds)
    return f"{length} on average" if schedule.duration_source == "history" else f"No history; expected {length}"


def schedules_of_the_day(plan: Plan) -> list[PlannedSchedule]:
    """In the order of their first runs."""
    running = [each for each in plan.schedules if each.runs or each.running_at_start]
    return sorted(running, key=lambda each: each.running_at_start or each.runs[0])


def lay_out_day(plan: Plan, schedules: list[PlannedSchedule]) -> Gantt:
    """`schedules` are those of the plan to give a row."""
    day = _Day(plan)
    collisions: dict[str, list[Collision]] = defaultdict(list)
    for collision in plan.collisions:
        for name in collision.schedules:
            collisions[name].append(collision)
    gaps = [day.box(day.at(gap.from_), day.at(gap.to), FREE, "Free") for gap in plan.gaps]
    free = rough_duration(sum(gap.seconds for gap in plan.gaps))
    services = sorted({hold.service for each in schedules for hold in each.holds})
    colours = colours_of(plan)
    return Gantt(
        hours=[(second / day.length, day.clock(second)[:2]) for second in range(0, int(day.length), HOUR)],
        rows=[
            Row(each.name, _note(each), list(_runs(day, each, colours)), list(_marks(day, collisions[each.name])))
            for each in schedules
        ],
        gaps=Row("Free gaps", f"{free} in all" if gaps else "None of 5 min or more", gaps, []),
        legend=[(name, colours[name]) for name in services] + [("No service", NO_SERVICE), ("No history", NO_HISTORY)],
    )


def _note(schedule: PlannedSchedule) -> str:
    counted = schedule.run_count > 1 and schedule.duration_source == "history"
    return f"{schedule.run_count:,} runs, " * counted + length_in_words(schedule)


class _Day:
    """Works in seconds since its start. A day on which the clocks change is 23 or 25 hours long."""

    def __init__(self, plan: Plan) -> None:
        self._start, self._zone = plan.from_, ZoneInfo(plan.timezone)
        self.length = self.at(plan.to)

    def at(self, instant: datetime) -> float:
        return (instant - self._start).total_seconds()

    def clock(self, second: float) -> str:
        return f"{(self._start + timedelta(seconds=second)).astimezone(self._zone):%H:%M}"

    def span(self, start: float, end: float) -> str:
        return f"{self.clock(start)}\N{EN DASH}{self.clock(end)}"

    def place(self, start: float, end: float) -> tuple[float, float]:
        left, right = (min(max(second / self.length, 0), 1) for second in (start, end))
        return left, right - left

    def box(self, start: float, end: float, colour: str, what: str) -> Box:
        return Box(*self.place(start, end), colour, f"{what}, {self.span(start, end)}")


def _runs(day: _Day, schedule: PlannedSchedule, colours: Colours) -> Iterator[Box]:
    duration = schedule.duration_seconds or 0
    starts = [day.at(run) for run in filter(None, [schedule.running_at_start, *schedule.runs])]
    bands = _joined([(start, start + duration) for start in starts])
    edges = [-inf, *(start for start, _, _ in bands), inf]
    for (start, end, runs), previous, following in zip(bands, edges, edges[2:], strict=False):
        # Widening only the last of a close series would make it look longer than the others.
        has_room = runs == 1 and start >= 0 and min(start - previous, following - start) >= HOUR
        widest = min(HOUR - 60, day.length - start)  # A minute short, so that hourly runs stay apart.
        width = max(end - start, widest if has_room else THINNEST_SECONDS * 0.8)
        when = day.span(start, end) if end > start else day.clock(start)
        title = f"{f'{runs:,} runs, ' * (runs > 1)}{when}. {length_in_words(schedule)}"
        for low, high, colour, what, top, height in _pieces(schedule, colours, in_steps=runs == 1):
            yield Box(*day.place(start + low * width, start + high * width), colour, what + title, top, height)
        if has_room and 0 < duration < widest:
            yield Box(*day.place(start, start + max(duration, 60)), "#697386", f"True length: {when}", 0.8, 0.06)


def _pieces(
    schedule: PlannedSchedule, colours: Colours, in_steps: bool
) -> Iterator[tuple[float, float, str, str, float, float]]:
    """Of one run: (from, to, colour, what, top, height). A service that no step shows is a stripe along its foot."""
    yield 0, 1, NO_SERVICE if schedule.duration_source == "history" else NO_HISTORY, "", 0.2, 0.56
    duration = schedule.duration_seconds
    steps = schedule.steps if in_steps and duration else []
    for step in steps:
        assert duration
        what = f"{step.name}{f' on {step.service}' if step.service else ''}: {step.share:.0%} of the run. "
        yield step.start_seconds / duration, step.end_seconds / duration, colours[step.service], what, 0.2, 0.56
    stripes = sorted({hold.service for hold in schedule.holds} - {step.service for step in steps})
    depth = 0.56 if schedule.duration_source == "history" and not steps else min(0.1 * len(stripes), 0.3)
    for nth, service in enumerate(stripes):
        height = depth / len(stripes)
        yield 0, 1, colours[service], f"Uses {service}. ", 0.76 - depth + nth * height, height


def _marks(day: _Day, collisions: list[Collision]) -> Iterator[Box]:
    for near, colour, word in ((True, NEAR, "Near"), (False, OVERLAP, "Overlap")):
        alike = [each for each in collisions if each.near == near]
        for start, end, _ in _joined([(day.at(each.from_), day.at(each.to)) for each in alike]):
            place = day.place(start, max(end, start + THINNEST_SECONDS))
            yield Box(*place, colour, f"{word}, {day.span(start, end)}", 0.08, 0.84)


def _joined(spans: list[tuple[float, float]]) -> list[tuple[float, float, int]]:
    """Makes one of the spans that overlap or start too close to tell apart, and counts them."""
    joined: list[tuple[float, float, int]] = []
    previous = -inf
    for start, end in spans:
        if joined and (start < joined[-1][1] or start - previous < THINNEST_SECONDS):
            joined[-1] = joined[-1][0], max(end, joined[-1][1]), joined[-1][2] + 1
        else:
            joined.append((start, end, 1))
        previous = start
    return joined
