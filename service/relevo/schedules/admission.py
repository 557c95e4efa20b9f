"""What becomes of a slot, given the runs that its schedule already has: `catch_up`, `when_busy` and `max_waiting`."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from relevo.schedules.definition import ScheduleSettings
from relevo.schedules.slots import Slot, Trigger

LATE = timedelta(seconds=10)


class UnstartedRun(NamedTuple):
    slot_id: int
    trigger: Trigger
    held: bool


@dataclass
class Line:
    """One schedule's runs, oldest first, and what must be done to them to let new ones in."""

    running: int = 0
    stoppable: list[int] = field(default_factory=list)  # The items in progress that have not been asked to stop.
    waiting: list[UnstartedRun | Slot] = field(default_factory=list)
    to_stop: list[int] = field(default_factory=list)
    superseded: list[int] = field(default_factory=list)
    replaced: list[int] = field(default_factory=list)

    def admit(self, slot: Slot, now: datetime) -> None:
        settings = slot.schedule.settings
        if slot.trigger == "backlog":  # Its formula has counted the runs already.
            return
        limit = settings.run_limit
        busy = limit is not None and self.running >= limit
        if busy and slot.trigger != "manual":
            if settings.concurrency.when_busy == "skip":
                slot.drop("skipped", "busy")
                return
            if limit and settings.concurrency.when_busy == "replace":
                self._replace_oldest(limit, settings.concurrency.max_waiting)
        elif slot.trigger == "timing" and settings.catch_up == "latest":
            self._supersede()
        if len(self.waiting) >= settings.concurrency.max_waiting:
            in_outage = not busy and now - slot.scheduled_for > LATE
            slot.drop("missed" if in_outage else "skipped", "waiting_line_full")
        else:
            self.waiting.append(slot)

    def _supersede(self) -> None:
        for run in list(self.waiting):
            if isinstance(run, UnstartedRun) and run.trigger == "timing" and not run.held:
                self.waiting.remove(run)
                self.superseded.append(run.slot_id)

    def _replace_oldest(self, limit: int, max_waiting: int) -> None:
        successors = [run for run in self.waiting if run.trigger != "manual"]
        if len(self.waiting) - max(0, len(successors) - limit + 1) >= max_waiting:
            return  # The slot will find no room to wait, so nothing may be stopped for it.
        while len(self.stoppable) + len(successors) >= limit:
            if self.stoppable:
                self.to_stop.append(self.stoppable.pop(0))
                continue
            run = successors.pop(0)
            self.waiting.remove(run)
            if isinstance(run, Slot):
                run.drop("replaced", "replaced")
            else:
                self.replaced.append(run.slot_id)


def catch_up(settings: ScheduleSettings, due: list[Slot], more_are_due: bool, now: datetime) -> None:
    """Drops the timed slots that are too old to become runs."""
    for slot in due:
        if settings.catch_up == "latest" and (more_are_due or slot is not due[-1]):
            slot.drop("missed", "superseded")
        elif settings.catch_up == "none":
            slot.expires_at = slot.scheduled_for + timedelta(seconds=settings.grace_seconds)
            if slot.expires_at <= now:
                slot.drop("missed", "too_late")
