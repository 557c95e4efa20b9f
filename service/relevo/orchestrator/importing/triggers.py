"""A row of exported triggers. Each becomes a schedule, and its process a queue of that schedule's runs."""

from datetime import UTC, datetime

from msgspec import Raw
from tzlocal.windows_tz import win_tz

from relevo.base.documents import checked_document, convert, decode
from relevo.base.errors import Invalid, Problem, invalid_field
from relevo.base.fields import name_key
from relevo.orchestrator.importing.exports import Row
from relevo.orchestrator.importing.plan import Entry, Plan, folder_of, free_name, name_in
from relevo.schedules.definition import ScheduleDraft
from relevo.schedules.timing import Cron, check_timing

_ZONES = {name.lower(): zone for name, zone in win_tz.items()}
# Orchestrator fills these in whether or not they apply.
_BACKLOG = {
    "threshold": "ItemsActivationThreshold",
    "items_per_run": "ItemsPerJobActivationTarget",
    "max_runs": "MaxJobsForActivation",
}
_TIMING = ("StartProcessCron", "StartProcessCronDetails", "TimeZoneId")
# The highest job priority, out of 100, that each of our priorities stands for.
_PRIORITIES = ((20, "very_low"), (40, "low"), (50, "normal"), (80, "high"), (100, "critical"))


def import_trigger(plan: Plan, row: Row) -> None:
    folder, old_name, process = folder_of(row), name_in(row, "Name"), name_in(row, "ReleaseName")
    place = name_key(folder), name_key(process)
    queue = plan.process_queues.get(place) or free_name(process, folder, plan.queues)
    name = free_name(old_name, folder, plan.schedules)
    entry: Entry = {"name": name, "folder": folder, "queue": queue}
    entry |= _backlog(plan, row, folder) if row.text("QueueDefinitionName") else _timing(row)
    for column in (*_BACKLOG.values(), *_TIMING):
        row.text(column)
    if description := row.text("Description"):
        entry["description"] = description
    if arguments := row.text("InputArguments"):
        entry["data"] = _arguments(arguments)
    if priority := row.number("SpecificPriorityValue"):
        entry["priority"] = next((ours for most, ours in _PRIORITIES if priority <= most), "critical")
    if seconds := row.number("StopProcessExpression"):
        entry["timeout_seconds"] = seconds
        row.text("StopStrategy")
    calendar, jobs = row.text("CalendarName"), row.number("StartStrategy")
    entry["paused"] = row.flag("Enabled") is False or bool(calendar)
    convert(entry, ScheduleDraft)

    plan.schedules[name_key(name)] = entry
    plan.process_queues[place] = queue
    plan.queues.setdefault(name_key(queue), {"name": queue, "folder": folder, "description": f"Runs of {process}"})
    if name != old_name:
        plan.note(row, f"named `{name}`, as another trigger has this name.")
    if queue != process:
        plan.note(row, f"its runs go to `{queue}`, as a queue named `{process}` is already there.")
    if calendar:
        plan.note(row, f"paused, as the days off of calendar `{calendar}` are not in the export. Add them, and resume.")
    if jobs not in (None, 0, 1):
        plan.note(row, f"each slot starts one run, though `StartStrategy` is {jobs}.")
    if row.text("RuntimeType").lower() not in ("", "unattended"):
        plan.note(row, "any robot of the queue may take its runs, whatever its `RuntimeType`.")


def _timing(row: Row) -> Entry:
    expression, zone = row.text("StartProcessCron"), row.text("TimeZoneId")
    if not expression or not zone:
        raise invalid_field("TimeZoneId" if expression else "StartProcessCron", "is empty; a time trigger needs it.")
    zone, end = _ZONES.get(zone.lower(), zone), row.text("StopProcessDate") or None
    timing = Cron(expression=expression, dialect="quartz", timezone=zone, end=end)
    return {"timing": check_timing(timing, datetime.now(UTC), {})}


def _backlog(plan: Plan, row: Row, folder: str) -> Entry:
    watched = row.text("QueueDefinitionName")
    queue = plan.queue_names.get((name_key(folder), name_key(watched)))
    if queue is None:
        raise Invalid(
            "queue_missing", f"Its queue `{watched}` in `{folder}` was not imported; give the queues' file too."
        )
    row.text("ActivateOnJobComplete")  # A backlog is always checked again.
    return {"backlog": {"queue": queue, **{ours: row.number(theirs) or 1 for ours, theirs in _BACKLOG.items()}}}


def _arguments(text: str) -> Raw:
    try:
        return Raw(checked_document(decode(text, Raw), "InputArguments"))
    except Problem:
        raise invalid_field("InputArguments", "must be a JSON object.") from None
