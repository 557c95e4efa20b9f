"""Averages the steps that past runs reported."""

from dataclasses import dataclass

from relevo.items.working.heartbeats import Step
from relevo.planner.model import PlannedStep

LONGEST_OVERRUN_SECONDS = 86_400  # Past this a step's time is a slip, such as a date that was never set.


@dataclass(slots=True)
class _Totals:
    count: int = 0
    seconds: float = 0
    runs: int = 0
    first_starts: float = 0
    last_ends: float = 0


class StepTally:
    def __init__(self) -> None:
        self.runs = 0
        self.unplaced: dict[tuple[str, str | None], None] = {}  # Services and accounts used at an unknown time.
        self._run_seconds = 0.0
        self._overrun_seconds = 0.0
        self._totals: dict[tuple[str, str | None, str | None], _Totals] = {}

    def add_unplaced(self, steps: list[Step]) -> None:
        self.unplaced |= dict.fromkeys((step.service, step.account) for step in steps if step.service)

    def add_run(self, started_at: float, seconds: float, steps: list[Step]) -> None:
        times = [(step.started_at.timestamp(), step.finished_at.timestamp()) for step in steps]
        first, last = min(times)[0], max(end for _, end in times)
        length = max(seconds, last - first)
        if length - seconds > LONGEST_OVERRUN_SECONDS:
            self.add_unplaced(steps)
            return
        # Steps carry the robot's clock. Where that is off, they slide until they lie inside the run.
        origin = min(max(started_at, last - length), first)
        extents: dict[tuple[str, str | None, str | None], tuple[float, float]] = {}
        for step, (start, end) in zip(steps, times, strict=True):
            key = step.name, step.service, step.account
            totals = self._totals.get(key) or self._totals.setdefault(key, _Totals())
            totals.count += 1
            totals.seconds += end - start
            earliest, latest = extents.get(key, (start, end))
            extents[key] = min(earliest, start), max(latest, end)
        for key, (start, end) in extents.items():
            totals = self._totals[key]
            totals.runs += 1
            totals.first_starts += start - origin
            totals.last_ends += end - origin
        self.runs += 1
        self._run_seconds += length
        self._overrun_seconds += length - seconds

    def overrun(self) -> float:
        """By how much the steps outlast the run as the service timed it, on average."""
        return self._overrun_seconds / self.runs if self.runs else 0

    def steps(self, duration: float) -> list[PlannedStep]:
        """In order, placed in proportion within a run of this duration."""
        whole = self._run_seconds or 1
        scale = duration * self.runs / whole
        steps = [
            PlannedStep(
                *key,
                count=totals.count,
                average_seconds=round(totals.seconds / totals.count, 3),
                share=round(min(totals.seconds / whole, 1), 4),
                start_seconds=min(round(totals.first_starts / totals.runs * scale, 3), duration),
                end_seconds=min(round(totals.last_ends / totals.runs * scale, 3), duration),
            )
            for key, totals in self._totals.items()
        ]
        return sorted(steps, key=lambda step: (step.start_seconds, step.name))
